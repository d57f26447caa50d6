// Matmul by tiles in registers, straight from global memory. matmul_lanes.glsl has the method.
//
//   TILE_M, TILE_N    1, 2, or a multiple of 4
//   TILE_K            a multiple of 4 * LANES_K: each lane has that many quads of k in flight
//
// Builds: 16 32 64 i32
#version 450
#include "matmul_lanes.glsl"

const uint RUN = 4, QUADS_K = TILE_K / (4 * LANES_K), QUADS_M = (TILE_M + 3) / 4;
const uint A_LOADS = A_RUNS_ALONG_K ? TILE_M : 4 * QUADS_M;  // for one quad of k
const uint B_LOADS = B_RUNS_ALONG_K ? TILE_N : 4 * QUADS_N;

raw4 a_fetched[QUADS_K * A_LOADS], b_fetched[QUADS_K * B_LOADS];

// Along k, a load is one line's quad of k. Across, it is one k's quad of lines, or fewer lines.
Run run_at(Source source, uint load, uint k) {
    if (source.along_k) return locate_run(source, load, k, 4);
    return locate_run(source, load / 4 * 4, k + load % 4, min(source.size, 4));
}

real a_value(uint quad, uint line, uint k) {
    const uint load = A_RUNS_ALONG_K ? line : line / 4 * 4 + k;
    return widen(a_fetched[quad * A_LOADS + load], TYPE, WIDE_A)[A_RUNS_ALONG_K ? k : line % 4];
}

real b_value(uint quad, uint line, uint k) {
    const uint load = B_RUNS_ALONG_K ? line : line / 4 * 4 + k;
    return widen_run(b_fetched[quad * B_LOADS + load], B_TYPE, WIDE_B)[B_RUNS_ALONG_K ? k : line % 4];
}

#ifdef INTEGERS
// A line's quad of k as one word.
#define BYTES_OF(fetched, first, line, along_k)                                                            \
    bytes_as_numbers(along_k ? fetched[first + line].xxxx                                                  \
                             : bytes_transposed(uvec4(fetched[first + line / 4 * 4].x,                     \
                                                      fetched[first + line / 4 * 4 + 1].x,                 \
                                                      fetched[first + line / 4 * 4 + 2].x,                 \
                                                      fetched[first + line / 4 * 4 + 3].x)), TYPE)[line % 4]

void multiply_bytes(uint quad) {
    uint b[TILE_N];
    [[unroll]] for (uint j = 0; j < TILE_N; j++) b[j] = BYTES_OF(b_fetched, quad * B_LOADS, j, B_RUNS_ALONG_K);
    [[unroll]] for (uint i = 0; i < TILE_M; i++) {
        const uint a = BYTES_OF(a_fetched, quad * A_LOADS, i, A_RUNS_ALONG_K);
        [[unroll]] for (uint j = 0; j < TILE_N; j++)
            sums[i * QUADS_N + j / 4][j % 4] = dot_of_bytes(a, b[j], sums[i * QUADS_N + j / 4][j % 4], TYPE);
    }
}
#endif

void multiply_quad(uint quad) {
#ifdef INTEGERS
    if (TYPE_SIZE(TYPE) == 0 && HAS_DOTS_OF_BYTES) {
        multiply_bytes(quad);
        return;
    }
#endif
    [[unroll]] for (uint k = 0; k < 4; k++) {
        real4 b[QUADS_N];
        [[unroll]] for (uint j = 0; j < 4 * QUADS_N; j++)
            b[j / 4][j % 4] = j < TILE_N ? b_value(quad, j, k) : 0;
        [[unroll]] for (uint i = 0; i < TILE_M; i++) {
            const real4 a = real4(a_value(quad, i, k));
            [[unroll]] for (uint j = 0; j < QUADS_N; j++)
                sums[i * QUADS_N + j] = fma(a, b[j], sums[i * QUADS_N + j]);
        }
    }
}

void take_turn(Source a, Source b, uint first) {
    FETCH_RUNS(b_fetched, QUADS_K * B_LOADS, b, SECOND_HOOK,
               run_at(b, i % B_LOADS, first + i / B_LOADS * 4 * LANES_K))
    FETCH_RUNS(a_fetched, QUADS_K * A_LOADS, a, FIRST_HOOK,
               run_at(a, i % A_LOADS, first + i / A_LOADS * 4 * LANES_K))
    [[unroll]] for (uint quad = 0; quad < QUADS_K; quad++) multiply_quad(quad);
}

#include "matmul_lanes_main.glsl"
