// The first part of a pass of the radix sort. Rows are cut into tiles, and for each tile and each
// of the 256 digits this counts the keys whose digit is at most that one.
//
//   ITEMS  keys for each invocation, so that a tile has WORKGROUP * ITEMS
#version 450
#include "sort_keys.glsl"
#include "sort_tree.glsl"

layout(push_constant) uniform Push {
    uvec2 keys, counts;
    uint first_group;
    uint row_length, tiles;  // of a row
    uint flip, shift;
} push;

const uint DIGITS = 256, SHARE = (DIGITS + WORKGROUP - 1) / WORKGROUP;
shared uint histogram[SHARE * WORKGROUP];

void main() {
    const uint group = group_index();
    const uint row = group / push.tiles, start = (group - row * push.tiles) * TILE;
    const uint count = min(push.row_length - start, TILE);
    const uvec2 tile = address_of(push.keys, int(row * push.row_length + start), IN_SIZE);
    uvec2 bits[ITEMS];
    [[unroll]] for (uint i = 0; i < ITEMS; i++)
        bits[i] = load_near(tile, min(striped(i), count - 1), IN_SIZE);

    const uint first = gl_LocalInvocationID.x * SHARE;
    [[unroll]] for (uint i = 0; i < SHARE; i++) histogram[first + i] = 0;
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++)
        if (striped(i) < count) atomicAdd(histogram[digit_of(bits[i], push.flip, push.shift)], 1);
    barrier();

    uint own = 0, total;
    [[unroll]] for (uint i = 0; i < SHARE; i++) own += histogram[first + i];
    uint sum = sum_before(own, total);
    [[unroll]] for (uint i = 0; i < SHARE; i++) {
        sum += histogram[first + i];
        if (first < DIGITS) store_word(push.counts, int(group * DIGITS + first + i), sum);
    }
}
