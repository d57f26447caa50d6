// c = alpha * a @ b + beta * c_in, a tile for each workgroup, in f32 throughout.
//
// Slices of a and b, TILE_K deep, pass through shared memory, both stored with k as the slow axis.
// An invocation keeps THREAD_M x THREAD_N sums in registers, as 4 x 4 blocks that are spread so
// that 32 neighbouring invocations read shared memory without conflicts. While one slice is
// multiplied, the next is on its way from global memory, and the next k from shared memory.
//
//   TILE_M, TILE_N  outputs for each workgroup
//   TILE_K          depth of a slice: a multiple of 4
//   THREAD_M        rows for each invocation: a multiple of 4. The columns follow from the rest
//   LANES_N         of 32 neighbouring invocations, how many lie side by side
//   STAGES          slices held in shared memory: with 2, a slice costs one barrier and not two
//   BAND            rows of tiles that run together, to share b in the cache
//   WIDE_A, _B, _C  the operand's alignment allows 16-byte accesses
#version 450
#include "common.glsl"

layout(constant_id = 1) const uint TILE_M = 32;
layout(constant_id = 2) const uint TILE_N = 16;
layout(constant_id = 3) const uint TILE_K = 4;
layout(constant_id = 4) const uint THREAD_M = 4;
layout(constant_id = 5) const uint THREAD_N = 4;
layout(constant_id = 6) const uint LANES_N = 4;
layout(constant_id = 7) const uint STAGES = 1;
layout(constant_id = 8) const uint BAND = 1;
layout(constant_id = 9) const bool WIDE_A = false;
layout(constant_id = 10) const bool WIDE_B = false;
layout(constant_id = 11) const bool WIDE_C = false;
layout(constant_id = 12) const bool A_RUNS_ALONG_K = true;
layout(constant_id = 13) const bool B_RUNS_ALONG_K = false;
layout(constant_id = 14) const bool WHOLE_SLICES = false;  // k is a multiple of TILE_K

layout(push_constant) uniform Push {
    uvec2 a, b, c_in, c;
    uint groups;
    uint m, n, k;
    int a_leading, b_leading, c_leading;
    int a_batch_stride, b_batch_stride, c_batch_stride;
    float alpha, beta;
} push;

const uint LANES_M = 32 / LANES_N;
const uint BLOCKS_M = THREAD_M / 4, BLOCKS_N = THREAD_N / 4;

// Shared memory counts in quads of four floats. One more on each row spreads the scattered
// stores of an operand that runs along k over the banks.
const uint A_PITCH = TILE_M / 4 + (A_RUNS_ALONG_K ? 1 : 0);
const uint B_PITCH = TILE_N / 4 + (B_RUNS_ALONG_K ? 1 : 0);
const uint B_START = TILE_K * A_PITCH;
const uint STAGE_QUADS = B_START + TILE_K * B_PITCH;
shared vec4 slices[STAGES * STAGE_QUADS];

const uint A_LOADS = (TILE_M * TILE_K / 4 + WORKGROUP - 1) / WORKGROUP;
const uint B_LOADS = (TILE_N * TILE_K / 4 + WORKGROUP - 1) / WORKGROUP;

// How a or b is read. "Across" is its axis that is not k.
struct Source {
    uvec2 base;
    int leading;
    uint extent, tile_start, tile_size;  // across
    uint shared_start, pitch;
    bool along_k, wide;
};

// Where this invocation's load number `load` starts within a slice: (across, k).
uvec2 quad_position(Source source, uint load) {
    const uint quad = (load * WORKGROUP + gl_LocalInvocationID.x) % (source.tile_size * TILE_K / 4);
    const uint per_line = (source.along_k ? TILE_K : source.tile_size) / 4;
    return source.along_k ? uvec2(quad / per_line, quad % per_line * 4)
                          : uvec2(quad % per_line * 4, quad / per_line);
}

// Past the edge across, the last element stands in: it only feeds sums that are never stored.
// Past the end of k there are zeros.
float fetch_one(Source source, uint across, uint k) {
    across = min(across, source.extent - 1);
    const int word = source.along_k ? int(across) * source.leading + int(k)
                                    : int(k) * source.leading + int(across);
    return WHOLE_SLICES || k < push.k ? uintBitsToFloat(load_word(source.base, word)) : 0.0;
}

vec4 fetch_quad(Source source, uint load, uint slice_start) {
    const uvec2 position = quad_position(source, load);
    const uint across = source.tile_start + position.x, k = slice_start + position.y;
    vec4 quad = vec4(0);
    if (!source.wide) {
        [[unroll]] for (uint i = 0; i < 4; i++)
            quad[i] = source.along_k ? fetch_one(source, across, k + i)
                                     : fetch_one(source, across + i, k);
    } else if (WHOLE_SLICES || k < push.k) {
        const int word = source.along_k
                             ? int(min(across, source.extent - 1)) * source.leading + int(k)
                             : int(k) * source.leading + int(min(across, source.extent - 4));
        quad = uintBitsToFloat(load_words(source.base, word, 4));
    }
    return quad;
}

void share_quad(Source source, uint load, uint stage_start, vec4 quad) {
    const uint quads = source.tile_size * TILE_K / 4;
    if (quads % WORKGROUP != 0 && load * WORKGROUP + gl_LocalInvocationID.x >= quads) return;
    const uvec2 position = quad_position(source, load);
    const uint at = stage_start + source.shared_start + position.y * source.pitch + position.x / 4;
    if (source.along_k) {
        [[unroll]] for (uint i = 0; i < 4; i++) slices[at + i * source.pitch][position.x % 4] = quad[i];
    } else {
        slices[at] = quad;
    }
}

vec4 a_fetched[A_LOADS], b_fetched[B_LOADS];
vec4 a_fragments[2 * BLOCKS_M], b_fragments[2 * BLOCKS_N];  // for even and odd k
vec4 sums[THREAD_M * BLOCKS_N];

void fetch_slice(Source a, Source b, uint slice_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) a_fetched[i] = fetch_quad(a, i, slice_start);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) b_fetched[i] = fetch_quad(b, i, slice_start);
}

void share_slice(Source a, Source b, uint stage_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) share_quad(a, i, stage_start, a_fetched[i]);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) share_quad(b, i, stage_start, b_fetched[i]);
}

// `own` is this invocation's first block within the tile, in quads: (down, across).
void load_fragments(uvec2 own, uint stage_start, uint k) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++)
        a_fragments[k % 2 * BLOCKS_M + i] = slices[stage_start + own.x + (k * A_PITCH + i * LANES_M)];
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
        b_fragments[k % 2 * BLOCKS_N + j] =
            slices[stage_start + own.y + (B_START + k * B_PITCH + j * LANES_N)];
}

void multiply_fragments(uint k) {
    [[unroll]] for (uint i = 0; i < THREAD_M; i++)
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
            sums[i * BLOCKS_N + j] = fma(vec4(a_fragments[k % 2 * BLOCKS_M + i / 4][i % 4]),
                                         b_fragments[k % 2 * BLOCKS_N + j], sums[i * BLOCKS_N + j]);
}

void store_quad(int batch_start, uint row, uint column, vec4 sum) {
    if (row >= push.m) return;
    const int word = batch_start + int(row) * push.c_leading + int(column);
    const uint width = WIDE_C ? 4 : 1;
    [[unroll]] for (uint i = 0; i < 4; i += width) {
        if (column + i < push.n) {
            vec4 result = push.alpha * (WIDE_C ? sum : vec4(sum[i]));
            if (push.beta != 0)
                result += push.beta * uintBitsToFloat(load_words(push.c_in, word + int(i), width));
            store_words(push.c, word + int(i), width, floatBitsToUint(result));
        }
    }
}

// (batch, row, column) of this workgroup's tile. Tiles run down a band before they run across.
uvec3 locate_tile(uint group) {
    const uint down = (push.m + TILE_M - 1) / TILE_M, across = (push.n + TILE_N - 1) / TILE_N;
    const uint batch = group / (down * across), tile = group % (down * across);
    const uint band = tile / (BAND * across), in_band = tile % (BAND * across);
    const uint band_rows = min(BAND, down - band * BAND);
    return uvec3(batch, (band * BAND + in_band % band_rows) * TILE_M, in_band / band_rows * TILE_N);
}

void main() {
    if (group_index() >= push.groups) return;
    const uvec3 tile = locate_tile(group_index());
    const Source a = Source(word_address(push.a, int(tile.x) * push.a_batch_stride), push.a_leading,
                            push.m, tile.y, TILE_M, 0, A_PITCH, A_RUNS_ALONG_K, WIDE_A);
    const Source b = Source(word_address(push.b, int(tile.x) * push.b_batch_stride), push.b_leading,
                            push.n, tile.z, TILE_N, B_START, B_PITCH, B_RUNS_ALONG_K, WIDE_B);
    const uint team = gl_LocalInvocationID.x / 32, lane = gl_LocalInvocationID.x % 32;
    const uint teams_across = TILE_N / (LANES_N * THREAD_N);
    const uvec2 own = uvec2(team / teams_across * (LANES_M * BLOCKS_M) + lane / LANES_N,
                            team % teams_across * (LANES_N * BLOCKS_N) + lane % LANES_N);

    [[unroll]] for (uint i = 0; i < THREAD_M * BLOCKS_N; i++) sums[i] = vec4(0);
    uint stage_start = 0;
    fetch_slice(a, b, 0);
    share_slice(a, b, stage_start);
    barrier();
    load_fragments(own, stage_start, 0);

    for (uint next_slice = TILE_K; next_slice < push.k + TILE_K; next_slice += TILE_K) {
        if (next_slice < push.k) fetch_slice(a, b, next_slice);
        [[unroll]] for (uint k = 0; k + 1 < TILE_K; k++) {
            load_fragments(own, stage_start, k + 1);
            multiply_fragments(k);
        }
        // The last k is in registers, so its products can hide the wait for the next slice.
        if (STAGES == 2) stage_start = STAGE_QUADS - stage_start;
        else barrier();
        share_slice(a, b, stage_start);
        barrier();
        load_fragments(own, stage_start, 0);
        multiply_fragments(TILE_K - 1);
    }

    [[unroll]] for (uint i = 0; i < THREAD_M; i++)
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
            store_quad(int(tile.x) * push.c_batch_stride,
                       tile.y + 4 * (own.x + i / 4 * LANES_M) + i % 4,
                       tile.z + 4 * (own.y + j * LANES_N), sums[i * BLOCKS_N + j]);
}
