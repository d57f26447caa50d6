// Shows whether precise sums and products keep subnormal operands and give subnormal results, and
// whether comparisons heed such numbers, and NaN.
#version 450
#include "common.glsl"

layout(push_constant) uniform Push {
    uvec2 results;
    uint first_group;
    uint tiny, least_normal, nan;
    float half_;
} push;

// The operands vary, as those of a kernel do.
float own(uint bits) { return uintBitsToFloat(bits + gl_LocalInvocationID.x); }

void main() {
    const float tiny = own(push.tiny), next = own(push.tiny + 1), normal = own(push.least_normal), nan = own(push.nan);
    precise vec4 results = vec4(tiny + normal, normal - tiny, normal * push.half_, tiny * push.half_);
    const bvec4 mistakes = bvec4(!(tiny < next), next <= tiny || tiny == next, nan == nan, nan < tiny || nan <= tiny);
    store_words(push.results, int(4 * gl_LocalInvocationID.x), 4, any(mistakes) ? uvec4(0) : floatBitsToUint(results));
}
