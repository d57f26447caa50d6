// The main function of the products whose tiles are in registers. The shader includes matmul_lanes.glsl,
// and says how a lane takes its turn at k, in runs of RUN elements.
#include "lane_sum.glsl"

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
    [[dont_unroll]] for (uint first = RUN * lane; exists && first < tile.depth; first += TILE_K) take_turn(a, b, first);
#ifdef MENDS_SUMS
    if (exists) mend_sums(a, b, RUN * lane);
#endif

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
