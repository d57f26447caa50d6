// A grid of invocations over three strided operands, as lib/kernels/index/grid.c dispatches it. The
// first operand is the table, in which an index stands in place of the position along AXIS.
//
// Lengths and strides count units of 1 << SIZE bytes, which may hold several elements.
#include "common.glsl"
#include "dtypes.glsl"
#include "elements.glsl"

layout(constant_id = 1) const uint SIZE = 2;
layout(constant_id = 2) const uint NDIM = 1;
layout(constant_id = 3) const uint AXIS = 0;

const uint PUSHED_AXES = 3;

layout(push_constant) uniform Push {
    uvec2 more_axes;  // all of them, if there are more than PUSHED_AXES
    uvec2 indices, order, from;
    uvec2 to, side_outputs[2];
    uint first_group;
    uint invocations;
    uint table_length;
    uint cut_length;  // of the axis of which an invocation takes several units
    uint axes[4 * PUSHED_AXES];
} push;

// The three strides, and then the count of invocations along the axis.
ivec4 axis_facts(uint axis) {
    if (NDIM > PUSHED_AXES) return ivec4(load_words(push.more_axes, int(4 * axis), 4));
    const uint at = 4 * min(axis, PUSHED_AXES - 1);
    return ivec4(push.axes[at], push.axes[at + 1], push.axes[at + 2], push.axes[at + 3]);
}

struct Place {
    ivec3 offsets;    // from all axes but AXIS
    int along, last;  // the positions along AXIS and along the last axis
};

Place locate(uint invocation) {
    Place place = Place(ivec3(0), 0, 0);
    [[unroll]] for (uint from_last = 0; from_last < NDIM; from_last++) {
        const uint axis = NDIM - 1 - from_last;
        const ivec4 facts = axis_facts(axis);
        const uint outer = axis == 0 ? 0 : invocation / uint(facts.w);
        const int position = int(invocation - outer * facts.w);
        invocation = outer;
        if (from_last == 0) place.last = position;
        if (axis == AXIS) place.along = position;
        else place.offsets += position * facts.xyz;
    }
    return place;
}
