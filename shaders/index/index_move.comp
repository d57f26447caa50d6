// Gathers from a table, or scatters to it. The operands are the table, the indices and the elements.
//
// An invocation takes UNROLL units that are spread evenly over the last axis, and loads all before
// it stores any. So it finds its place once, and where a row has one index it reads that once.
//
//   SIZE    a unit has 1 << SIZE bytes
//   UNROLL  units for each invocation
#version 450
#include "index_grid.glsl"
#include "indices.glsl"

layout(constant_id = 4) const uint UNROLL = 1;
layout(constant_id = 5) const uint INDEX_TYPE = I64;
layout(constant_id = 6) const bool ROW_HAS_ONE_INDEX = false;
layout(constant_id = 7) const uint MOVE = 0;

// As in lib/kernels/index/index.h. For the last, `order` holds the last position of each index.
const uint GATHER = 0, SCATTER_ALL = 1, SCATTER_LAST = 2;

void main() {
    const uint invocation = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (invocation >= push.invocations) return;
    const Place first = locate(invocation);
    const ivec4 row = axis_facts(NDIM - 1), steps = axis_facts(AXIS);

    bool is_inside[UNROLL];
    int along[UNROLL];
    ivec3 offsets[UNROLL];
    uvec2 indices[UNROLL];
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        // Past the end, an invocation loads its first unit again: no branch parts the loads.
        is_inside[i] = i == 0 || first.last + i * row.w < push.cut_length;
        const int further = is_inside[i] ? int(i) * row.w : 0;
        along[i] = first.along + (AXIS == NDIM - 1 ? further : 0);
        offsets[i] = first.offsets + (AXIS == NDIM - 1 ? 0 : further) * row.xyz;
        offsets[i].yz += along[i] * steps.yz;
        if (ROW_HAS_ONE_INDEX && i > 0) indices[i] = indices[0];
        else indices[i] = load_index(push.indices, offsets[i].y, INDEX_TYPE);
    }

    bool is_good[UNROLL], is_stored[UNROLL];
    uvec4 units[UNROLL];
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        const uint resolved = resolve_index(indices[i], push.table_length);
        is_good[i] = resolved < push.table_length;
        const int index = is_good[i] ? int(resolved) : 0;
        offsets[i].x += index * steps.x;
        is_stored[i] = is_inside[i] && (MOVE == GATHER || is_good[i]);
        if (MOVE == SCATTER_LAST && load_word(push.order, index) != along[i]) is_stored[i] = false;
        units[i] = load_element(push.from, MOVE == GATHER ? offsets[i].x : offsets[i].z, SIZE);
    }

    bool all_are_good = true;
    uvec2 bad_index = uvec2(0);
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        if (is_stored[i])
            store_element(push.to, MOVE == GATHER ? offsets[i].z : offsets[i].x, SIZE,
                          is_good[i] ? units[i] : uvec4(0));
        if (!is_good[i]) all_are_good = false, bad_index = indices[i];
    }
    if (!all_are_good) report_index(push.side_outputs[0], bad_index, push.table_length);
}
