// A few rows times quantized weights, whose time is that of reading those once. matmul_lanes.glsl has the
// method. A lane multiplies the codes of a run as they are, and then scales their sum.
//
//   RUN     the codes in one load, which share a scale
//   TILE_K  a multiple of RUN * LANES_K: each lane has that many runs of each row in flight
//
// Builds: 16 32
#version 450
#include "matmul_lanes.glsl"

layout(constant_id = 22) const uint RUN = 32;

const uint RUNS = TILE_K / (RUN * LANES_K), RUN_WORDS = RUN * BITS_OF(B_TYPE) / 32;
const uint UNIT_QUADS = ELEMENT_BITS == 16 ? 2 : 1, RUN_UNITS = RUN / 4 / UNIT_QUADS;

uvec4 codes[RUNS * TILE_N], a_units[RUNS * TILE_M * RUN_UNITS];
uvec2 scales[RUNS * TILE_N];

void fetch_run(Source a, Source b, uint run, uint k) {
    [[unroll]] for (uint j = 0; j < TILE_N; j++) {
        const Run own = locate_run(b, j, k, RUN);
        const uint index = uint(b.first) / RUN + own.index, at = run * TILE_N + j;
        codes[at] = uvec4(0);
        scales[at] = uvec2(0);
        if (own.count == 0) continue;
        codes[at] = RUN_WORDS == 4   ? WordQuads(push.b).quads[index]
                    : RUN_WORDS == 2 ? WordPairs(push.b).pairs[index].xyxy
                                     : uvec4(Words(push.b).words[index]);
        scales[at] = fetch_scale(push.gate, index / (BLOCK / RUN));
    }
    [[unroll]] for (uint i = 0; i < TILE_M; i++) {
        const Run own = locate_run(a, i, k, 4 * UNIT_QUADS);
        [[unroll]] for (uint unit = 0; unit < RUN_UNITS; unit++)
            a_units[(run * TILE_M + i) * RUN_UNITS + unit] = own.count > 0 ? WordQuads(a.base).quads[own.index + unit] : uvec4(0);
    }
}

// Compilers move a load down to where it is first needed, and each would then be waited for by itself. So
// all decoding waits for a zero that follows from them.
uint zero_after_loads(uint run) {
    uint bits = 0;
    [[unroll]] for (uint j = 0; j < TILE_N; j++) bits |= scales[run * TILE_N + j].x;
    [[unroll]] for (uint i = 0; i < TILE_M * RUN_UNITS; i++) bits |= a_units[run * TILE_M * RUN_UNITS + i].x;
    return bits & UNKNOWN_ZERO;
}

void multiply_run(uint run, uint zero) {
    float parts[TILE_M * TILE_N];
    [[unroll]] for (uint i = 0; i < TILE_M * TILE_N; i++) parts[i] = 0;
    [[unroll]] for (uint quad = 0; quad < RUN / 4; quad++)
        [[unroll]] for (uint j = 0; j < TILE_N; j++) {
            const vec4 b = decoded_quad(codes[run * TILE_N + j], quad, B_TYPE, zero);
            [[unroll]] for (uint i = 0; i < TILE_M; i++) {
                const uvec4 unit = a_units[(run * TILE_M + i) * RUN_UNITS + quad / UNIT_QUADS];
                const vec4 a = widen(quad % UNIT_QUADS == 0 ? unit : unit.zwzw, TYPE, true);
                [[unroll]] for (uint k = 0; k < 4; k++) parts[i * TILE_N + j] = fma(a[k], b[k], parts[i * TILE_N + j]);
            }
        }
    [[unroll]] for (uint i = 0; i < TILE_M; i++)
        [[unroll]] for (uint j = 0; j < TILE_N; j++)
            sums[i * QUADS_N + j / 4][j % 4] += parts[i * TILE_N + j] * scale_of(scales[run * TILE_N + j]);
}

void take_turn(Source a, Source b, uint first) {
    [[unroll]] for (uint run = 0; run < RUNS; run++) fetch_run(a, b, run, first + run * RUN * LANES_K);
    uint zero = 0;
    [[unroll]] for (uint run = 0; run < RUNS; run++) zero |= zero_after_loads(run);
    [[unroll]] for (uint run = 0; run < RUNS; run++) multiply_run(run, zero);
}

// Before it is scaled, a sum of codes may overflow where the result does not. That takes an a past the range
// of f16. The lane then starts again, and scales each code.
void mend_sums(Source a, Source b, uint first) {
    bool is_finite = true;
    [[unroll]] for (uint i = 0; i < SUM_QUADS; i++)
        is_finite = all(lessThan(floatBitsToUint(sums[i]) << 1, uvec4(0xff000000u))) && is_finite;
    if (TYPE == F16 || is_finite) return;
    [[unroll]] for (uint i = 0; i < SUM_QUADS; i++) sums[i] = vec4(0);
    [[dont_unroll]] for (; first < a.depth; first += RUN * LANES_K)
        [[dont_unroll]] for (uint k = first; k < first + RUN; k += 4)
            [[unroll]] for (uint j = 0; j < TILE_N; j++) {
                const vec4 weights = widen_run(fetch_quad(b, j, k), B_TYPE, true);
                [[unroll]] for (uint i = 0; i < TILE_M; i++)
                    sums[i * QUADS_N + j / 4][j % 4] += dot(widen(fetch_quad(a, i, k), TYPE, WIDE_A), weights);
            }
}
#define MENDS_SUMS

#include "matmul_lanes_main.glsl"
