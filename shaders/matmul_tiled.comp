// Matmul by tiles in shared memory, a tile for each workgroup.
//
// Slices of a and b pass through shared memory as reals, both stored with k as the slow axis.
// An invocation keeps THREAD_M x THREAD_N sums in registers, as 4 x 4 blocks that are spread so
// that 32 neighbouring invocations read shared memory without conflicts. While one slice is
// multiplied, the next is on its way from global memory, and the next k from shared memory.
//
//   THREAD_M, THREAD_N  rows and columns for each invocation: multiples of 4, as TILE_K is
//   LANES_N             of 32 neighbouring invocations, how many lie side by side
//   STAGES              slices held in shared memory: with 2, a slice costs one barrier and not two
//
// Builds: 16 32 64
#version 450
#include "matmul.glsl"

layout(constant_id = 21) const uint THREAD_M = 4;
layout(constant_id = 22) const uint THREAD_N = 4;
layout(constant_id = 23) const uint LANES_N = 4;
layout(constant_id = 24) const uint STAGES = 1;

const uint LANES_M = 32 / LANES_N;
const uint BLOCKS_M = THREAD_M / 4, BLOCKS_N = THREAD_N / 4;

// Shared memory counts in quads. One more on each row spreads the scattered stores of an operand
// that runs along k over the banks.
const uint A_PITCH = TILE_M / 4 + (A_RUNS_ALONG_K ? 1 : 0);
const uint B_PITCH = TILE_N / 4 + (B_RUNS_ALONG_K ? 1 : 0);
const uint B_START = TILE_K * A_PITCH;
const uint STAGE_QUADS = B_START + TILE_K * B_PITCH;
shared real4 slices[STAGES * STAGE_QUADS];

const uint A_LOADS = (TILE_M * TILE_K / 4 + WORKGROUP - 1) / WORKGROUP;
const uint B_LOADS = (TILE_N * TILE_K / 4 + WORKGROUP - 1) / WORKGROUP;

raw4 a_fetched[A_LOADS], b_fetched[B_LOADS];
real4 a_fragments[2 * BLOCKS_M], b_fragments[2 * BLOCKS_N];  // for even and odd k
real4 sums[THREAD_M * BLOCKS_N];

// Where this invocation's load number `load` starts within a slice: (across, k).
uvec2 quad_position(Source source, uint load) {
    if (!has_turn(load, source.size * TILE_K / 4)) return uvec2(0);
    const uvec2 run = own_run(load, (source.along_k ? TILE_K : source.size) / 4);
    return source.along_k ? uvec2(run.x, 4 * run.y) : uvec2(4 * run.y, run.x);
}

raw4 fetch_own_quad(Source source, uint load, uint slice_start) {
    const uvec2 position = quad_position(source, load);
    return fetch_quad(source, position.x, slice_start + position.y);
}

void share_quad(Source source, uint load, uint start, uint pitch, raw4 raw) {
    if (!has_turn(load, source.size * TILE_K / 4)) return;
    const real4 quad = widen(raw, TYPE, source.wide);
    const uvec2 position = quad_position(source, load);
    const uint at = start + position.y * pitch + position.x / 4;
    if (source.along_k) {
        [[unroll]] for (uint i = 0; i < 4; i++) slices[at + i * pitch][position.x % 4] = quad[i];
    } else {
        slices[at] = quad;
    }
}

void fetch_slice(Source a, Source b, uint slice_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) a_fetched[i] = fetch_own_quad(a, i, slice_start);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) b_fetched[i] = fetch_own_quad(b, i, slice_start);
}

void share_slice(Source a, Source b, uint stage_start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        share_quad(a, i, stage_start, A_PITCH, a_fetched[i]);
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        share_quad(b, i, stage_start + B_START, B_PITCH, b_fetched[i]);
}

// `own` is this invocation's first block within the tile, in quads: (down, across).
void load_fragments(uvec2 own, uint stage_start, uint k) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; i++)
        a_fragments[k % 2 * BLOCKS_M + i] =
            slices[stage_start + own.x + (k * A_PITCH + i * LANES_M)];
    [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
        b_fragments[k % 2 * BLOCKS_N + j] =
            slices[stage_start + own.y + (B_START + k * B_PITCH + j * LANES_N)];
}

void multiply_fragments(uint k) {
    [[unroll]] for (uint i = 0; i < THREAD_M; i++)
        [[unroll]] for (uint j = 0; j < BLOCKS_N; j++)
            sums[i * BLOCKS_N + j] = fma(real4(a_fragments[k % 2 * BLOCKS_M + i / 4][i % 4]),
                                         b_fragments[k % 2 * BLOCKS_N + j], sums[i * BLOCKS_N + j]);
}

void main() {
    if (group_index() >= push.groups || gate_is_shut()) return;
    const Tile tile = locate(group_index());
    const Source a = source_a(tile), b = source_b(tile);
    const uint team = gl_LocalInvocationID.x / 32, lane = gl_LocalInvocationID.x % 32;
    const uint teams_across = TILE_N / (LANES_N * THREAD_N);
    const uvec2 own = uvec2(team / teams_across * (LANES_M * BLOCKS_M) + lane / LANES_N,
                            team % teams_across * (LANES_N * BLOCKS_N) + lane % LANES_N);

    [[unroll]] for (uint i = 0; i < THREAD_M * BLOCKS_N; i++) sums[i] = real4(0);
    uint stage_start = 0;
    fetch_slice(a, b, 0);
    share_slice(a, b, stage_start);
    barrier();
    load_fragments(own, stage_start, 0);

    for (uint next_slice = TILE_K; next_slice < tile.depth + TILE_K; next_slice += TILE_K) {
        if (next_slice < tile.depth) fetch_slice(a, b, next_slice);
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
            store_quad(tile, tile.row + 4 * (own.x + i / 4 * LANES_M) + i % 4,
                       tile.column + 4 * (own.y + j * LANES_N), sums[i * BLOCKS_N + j], 4);
}
