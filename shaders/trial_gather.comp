// Collects the words of an output that the host will check against its float64 reference.
#version 450
#include "common.glsl"

layout(push_constant) uniform Push {
    uvec2 words, indices, gathered;
    uint groups;
    uint count;
} push;

void main() {
    const int index = int(group_index() * WORKGROUP + gl_LocalInvocationID.x);
    if (index < push.count)
        store_word(push.gathered, index, load_word(push.words, int(load_word(push.indices, index))));
}
