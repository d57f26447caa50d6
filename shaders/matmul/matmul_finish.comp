// Adds up the partial products of a split k, in a fixed order, and stores the result.
//
// a holds k partial products as reals, each dense, and there may be none. A tile is one quad.
//
//   LANES_K  invocations that share a quad
//
// Builds: 16 32 64 i32
#version 450
#include "shuffles.glsl"
#include "matmul.glsl"

layout(constant_id = 20) const uint LANES_K = 1;

const uint SUM_QUADS = 1, IN_FLIGHT = 4, LANE_SPACING = WORKGROUP / LANES_K;
real4 sums[SUM_QUADS];

#include "lane_sum.glsl"

void main() {
    if (gate_is_shut()) return;
    const uint quads_in_group = WORKGROUP / LANES_K, lane = invocation_index() / quads_in_group;
    const uint index = group_index() * quads_in_group + invocation_index() % quads_in_group;
    const bool exists = index < tile_count();
    const Tile tile = locate(exists ? index : 0);
    const uint element = tile.a + tile.row * push.n + tile.column;
    const uint partial_size = push.batches * push.m * push.n, count = min(push.n - tile.column, 4);

    sums[0] = real4(0);
    for (uint first = lane; first < push.k; first += IN_FLIGHT * LANES_K) {
        real4 parts[IN_FLIGHT];
        [[unroll]] for (uint i = 0; i < IN_FLIGHT; i++) {
            const uint partial = first + i * LANES_K;
            parts[i] = load_reals(push.a, int(element + partial * partial_size), TYPE, WIDE_A,
                                  partial < push.k ? count : 0);
        }
        sums[0] += (parts[0] + parts[1]) + (parts[2] + parts[3]);
    }
    add_up_lanes(lane);
    if (exists && lane == 0) store_quad(tile, tile.row, tile.column, sums[0], 4);
}
