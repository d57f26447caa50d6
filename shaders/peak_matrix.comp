// Products on matrix units with their operands in registers, for a device's peak rate.
//
// As in peak_fma.comp, each subgroup runs independent chains on ones that only the host knows. Each
// step adds FRAGMENT_K to every element, and each invocation writes the sum of one from each chain.
//
//   FRAGMENT_M, _N, _K  a shape that the device lists
//
// Builds: f16 bf16
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#ifdef MATRIX_BF16
#extension GL_EXT_bfloat16 : require
#define narrow bfloat16_t
#else
#define narrow float16_t
#endif
#include "common.glsl"

layout(constant_id = 1) const uint FRAGMENT_M = 16;
layout(constant_id = 2) const uint FRAGMENT_N = 16;
layout(constant_id = 3) const uint FRAGMENT_K = 16;

#define FragmentA coopmat<narrow, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<narrow, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

layout(push_constant) uniform Arguments {
    uvec2 sums;
    uint groups, turns;
    float left, right;
};

const int CHAINS = 8, STEPS = 4;

void main() {
    if (group_index() >= groups) return;
    // Elements that a compiler knew to be equal would let it compute half a fragment and copy it.
    FragmentA a;
    FragmentB b;
    for (int j = 0; j < a.length(); j++) a[j] = narrow(left + float(j) * (left - right));
    for (int j = 0; j < b.length(); j++) b[j] = narrow(right + float(j) * (left - right));
    FragmentC chains[CHAINS];
    [[unroll]] for (int i = 0; i < CHAINS; i++) chains[i] = FragmentC(float(i));

    for (uint turn = 0; turn < turns; turn++)
        [[unroll]] for (int i = 0; i < CHAINS * STEPS; i++)
            chains[i % CHAINS] = coopMatMulAdd(a, b, chains[i % CHAINS]);

    // A fragment may be several instructions, so all its elements count, or some would be dropped.
    float sum = 0.0;
    [[unroll]] for (int i = 0; i < CHAINS; i++) {
        float least = chains[i][0];
        for (int j = 1; j < chains[i].length(); j++) least = min(least, chains[i][j]);
        sum += least;
    }
    store_word(sums, int(group_index() * WORKGROUP + gl_LocalInvocationID.x), floatBitsToUint(sum));
}
