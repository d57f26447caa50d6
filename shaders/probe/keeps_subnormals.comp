// Shows whether precise sums and products keep subnormal operands, and give subnormal results.
#version 450
#include "common.glsl"

layout(push_constant) uniform Push {
    uvec2 results;
    uint first_group;
    float tiny, least_normal, half_;
} push;

void main() {
    // The operands vary, as those of a kernel do.
    const float tiny = uintBitsToFloat(floatBitsToUint(push.tiny) + gl_LocalInvocationID.x);
    const float normal = uintBitsToFloat(floatBitsToUint(push.least_normal) + gl_LocalInvocationID.x);
    precise vec4 results = vec4(tiny + normal, normal - tiny, normal * push.half_, tiny * push.half_);
    store_words(push.results, int(4 * gl_LocalInvocationID.x), 4, floatBitsToUint(results));
}
