// Products on matrix units with their operands in registers, for a device's peak rate.
//
// As in peak_fma.comp, each subgroup runs independent chains on ones that only the host knows. Each
// turn adds FRAGMENT_K to every element, and each invocation writes the sum of one from each chain.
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
#define FIRST_GROUP first_group
#include "common.glsl"

layout(constant_id = 1) const uint FRAGMENT_M = 16;
layout(constant_id = 2) const uint FRAGMENT_N = 16;
layout(constant_id = 3) const uint FRAGMENT_K = 16;

#define FragmentA coopmat<narrow, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<narrow, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

layout(push_constant) uniform Arguments {
    uvec2 sums;
    uint first_group, turns;
    float left, right;
};

const int ROWS = 4, COLUMNS = 2, CHAINS = ROWS * COLUMNS;

// Elements that a compiler knew to be equal would let it compute one product and copy it.
narrow one(int place) {
    return narrow(left + float(place) * (left - right));
}

void main() {
    FragmentA a[ROWS];
    FragmentB b[COLUMNS];
    FragmentC chains[CHAINS];
    [[unroll]] for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < a[i].length(); j++) a[i][j] = one(j * ROWS + i);
    [[unroll]] for (int i = 0; i < COLUMNS; i++)
        for (int j = 0; j < b[i].length(); j++) b[i][j] = one(j * COLUMNS + i);
    [[unroll]] for (int i = 0; i < CHAINS; i++) chains[i] = FragmentC(float(i));

    for (uint turn = 0; turn < turns; turn++) {
        [[unroll]] for (int i = 0; i < CHAINS; i++)
            chains[i] = coopMatMulAdd(a[i % ROWS], b[i / ROWS], chains[i]);
        // A driver that emulates matrix units would lift unchanging products out of the loop.
        const FragmentB first = b[0];
        b[0] = b[1];
        b[1] = first;
    }

    // A fragment may be several instructions, so all its elements count, or some would be dropped.
    float sum = 0.0;
    [[unroll]] for (int i = 0; i < CHAINS; i++) {
        float least = chains[i][0];
        for (int j = 1; j < chains[i].length(); j++) least = min(least, chains[i][j]);
        sum += least;
    }
    store_word(sums, int(group_index() * WORKGROUP + gl_LocalInvocationID.x), floatBitsToUint(sum));
}
