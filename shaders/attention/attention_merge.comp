// Merges the parts of split keys, and stores the result. An invocation takes a quad, and `queries` counts
// the rows of all heads.
//
// Builds: 16 32 64
// Folded
#version 450
#include "attention/attention.glsl"
#include "attention/parts.glsl"

void main() {
    const uint index = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    const uint row = index / (WIDTH / 4), quad = index % (WIDTH / 4);
    if (row < push.queries) store_whole(row, quad, merged_splits(row, quad));
}
