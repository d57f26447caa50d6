// Matmul by tiles in registers, straight from global memory.
//
// A tile is an invocation's, and tiles are numbered through all batches, so a workgroup may hold
// many small matrices. Several invocations may share a tile and take turns along k, which fills the
// GPU on matrix-vector and skinny products. Only then is shared memory used, for their total.
//
//   TILE_M, TILE_N    1, 2, or a multiple of 4
//   TILE_K            a multiple of 4 * LANES_K: each lane has that many quads of k in flight
//   LANES_K           invocations that share a tile
//   ADJACENT_LANES    they are neighbours, which suits a large operand that runs along k
//
// Builds: 16 32 64
#version 450
#include "shuffles.glsl"
#include "matmul.glsl"

layout(constant_id = 20) const uint LANES_K = 1;
layout(constant_id = 21) const bool ADJACENT_LANES = false;

const uint QUADS_K = TILE_K / (4 * LANES_K);
const uint QUADS_M = (TILE_M + 3) / 4, QUADS_N = (TILE_N + 3) / 4;
const uint A_LOADS = A_RUNS_ALONG_K ? TILE_M : 4 * QUADS_M;  // for one quad of k
const uint B_LOADS = B_RUNS_ALONG_K ? TILE_N : 4 * QUADS_N;
const uint SUM_QUADS = TILE_M * QUADS_N, LANE_SPACING = ADJACENT_LANES ? 1 : WORKGROUP / LANES_K;

raw4 a_fetched[QUADS_K * A_LOADS], b_fetched[QUADS_K * B_LOADS];
real4 sums[SUM_QUADS];

#include "lane_sum.glsl"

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
    return widen(b_fetched[quad * B_LOADS + load], TYPE, WIDE_B)[B_RUNS_ALONG_K ? k : line % 4];
}

void multiply_quad(uint quad) {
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

void store_own_quad(Tile tile, uint i, real4 quad) {
    store_quad(tile, tile.row + i / QUADS_N, tile.column + 4 * (i % QUADS_N), quad, min(TILE_N, 4));
}

void main() {
    if (gate_is_shut()) return;
    const uint tiles_in_group = WORKGROUP / LANES_K, own = invocation_index();
    const uint lane = ADJACENT_LANES ? own % LANES_K : own / tiles_in_group;
    const uint index =
        group_index() * tiles_in_group + (ADJACENT_LANES ? own / LANES_K : own % tiles_in_group);
    const bool exists = index < tile_count();
    const Tile tile = locate(exists ? index : 0);
    const Source a = source_a(tile), b = source_b(tile);

    [[unroll]] for (uint i = 0; i < SUM_QUADS; i++) sums[i] = real4(0);
    [[dont_unroll]] for (uint first = 4 * lane; exists && first < tile.depth; first += TILE_K) {
        FETCH_RUNS(b_fetched, QUADS_K * B_LOADS, b, SECOND_HOOK,
                   run_at(b, i % B_LOADS, first + i / B_LOADS * 4 * LANES_K))
        FETCH_RUNS(a_fetched, QUADS_K * A_LOADS, a, FIRST_HOOK,
                   run_at(a, i % A_LOADS, first + i / A_LOADS * 4 * LANES_K))
        [[unroll]] for (uint quad = 0; quad < QUADS_K; quad++) multiply_quad(quad);
    }

    add_up_lanes(lane);
    if (!exists || lane > 0) return;
    if (!HAS_OUTPUT_HOOK) {
        [[unroll]] for (uint i = 0; i < SUM_QUADS; i++) store_own_quad(tile, i, sums[i]);
        return;
    }
    [[dont_unroll]] for (uint i = 0; i < SUM_QUADS; i++) {
        real4 quad = sums[0];
        [[unroll]] for (uint each = 1; each < SUM_QUADS; each++)
            [[dont_flatten]] if (each == i) quad = sums[each];
        store_own_quad(tile, i, quad);
    }
}
