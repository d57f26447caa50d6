// Copies a or b so that each stored row starts on 16 bytes, and ends in zeros.
//
//   SHIFT  an element has 2^SHIFT bytes
#version 450
#include "common.glsl"
#include "bytes.glsl"
#include "units.glsl"

layout(constant_id = 1) const int SHIFT = 2;
const uint IN_FLIGHT = 4;

layout(push_constant) uniform Push {
    uvec2 source, padded;
    uint first_group;
    uint units, row_units;  // of the copy
    uint columns, rows, inner_batches;
    int outer_stride, inner_stride, leading;
} push;

uvec4 fetch(uint unit) {
    const uint line = unit / push.row_units, matrix = line / push.rows;
    const uint outer = matrix / push.inner_batches;
    const uint column = (unit - line * push.row_units) << (4 - SHIFT);
    const int element = int(outer) * push.outer_stride +
                        int(matrix - outer * push.inner_batches) * push.inner_stride +
                        int(line - matrix * push.rows) * push.leading + int(column);
    const uint count = min(push.columns - min(column, push.columns), 16 >> SHIFT);
    const uvec2 address = address_of(push.source, element, SHIFT);
    if (SHIFT == 0) return load_ragged_bytes(address, count, 4);
    return load_ragged_unit(address, count << SHIFT, push.source);
}

void main() {
    const uint first = group_index() * (WORKGROUP * IN_FLIGHT) + gl_LocalInvocationID.x;
    uvec4 units[IN_FLIGHT];
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; i++)
        units[i] = fetch(min(first + i * WORKGROUP, push.units - 1));
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; i++)
        if (first + i * WORKGROUP < push.units)
            store_words(push.padded, 4 * int(first + i * WORKGROUP), 4, units[i]);
}
