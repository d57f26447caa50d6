// Shows whether each invocation holds the same elements of a fragment of sums as of a left operand, in the
// same order. The build for bf16 asks that of f16 too.
//
// Builds: f16 bf16
#version 450
#include "common.glsl"
const uint TILE_N = 16;
#include "device.glsl"
#include "product/fragments.glsl"

layout(push_constant) uniform Push {
    uvec2 results;
    uint first_group;
} push;

shared float numbers[256];

#define LIES_ALIKE(type, name)                                                                     \
    shared type name##_numbers[256];                                                               \
    bool name(FragmentC sums) {                                                                    \
        for (uint i = gl_LocalInvocationID.x; i < 256; i += WORKGROUP) name##_numbers[i] = type(float(i)); \
        barrier();                                                                                 \
        coopmat<type, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA> left;               \
        coopMatLoad(left, name##_numbers, 0, FRAGMENT_K, gl_CooperativeMatrixLayoutRowMajor);      \
        bool found = left.length() == sums.length();                                               \
        for (int i = 0; found && i < sums.length(); i++) found = float(left[i]) == sums[i];        \
        return found;                                                                              \
    }

LIES_ALIKE(float16_t, halves_lie_alike)
LIES_ALIKE(narrow, narrows_lie_alike)

void main() {
    for (uint i = gl_LocalInvocationID.x; i < 256; i += WORKGROUP) numbers[i] = float(i);
    barrier();
    FragmentC sums;
    coopMatLoad(sums, numbers, 0, FRAGMENT_N, gl_CooperativeMatrixLayoutRowMajor);
    const bool of_halves = halves_lie_alike(sums), of_narrows = narrows_lie_alike(sums);
    store_word(push.results, int(gl_LocalInvocationID.x), uint(of_halves && of_narrows));
}
