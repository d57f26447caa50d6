// Collects the cells of an output that the host will check against its float64 reference, each
// into a word.
//
// Builds: 8 16 32
#version 450
#include "dtypes.glsl"
layout(constant_id = 2) const uint TYPE = F32;
#include "cells.glsl"

layout(push_constant) uniform Push {
    uvec2 cells, indices, gathered;
    uint first_group;
    uint count;
} push;

void main() {
    const int index = int(group_index() * WORKGROUP + gl_LocalInvocationID.x);
    if (index >= push.count) return;
    store_word(push.gathered, index, load_cell(push.cells, int(load_word(push.indices, index))));
}
