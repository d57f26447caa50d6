// Multiply-adds in registers, for a device's peak rate.
//
// Each invocation runs independent chains, enough to hide an instruction's latency, and writes their
// sum. The factor and the addend are 1, which only the host knows, so the sum counts the steps.
//
// Builds: 32 64
#version 450
#define FIRST_GROUP first_group
#include "common.glsl"

#if ELEMENT_BITS == 64
#define real double
#else
#define real float
#endif

layout(push_constant) uniform Arguments {
    uvec2 sums;
    uint first_group, turns;
    float factor, addend;
};

const int CHAINS = 16, STEPS = 16;

void main() {
    // Some GPUs compute once what a whole subgroup shares. This is 0, but no compiler knows it.
    const real own = real(gl_LocalInvocationID.x) * real(factor - addend);
    precise real chains[CHAINS];
    [[unroll]] for (int i = 0; i < CHAINS; i++) chains[i] = own + real(i);

    const real by = real(factor), plus = real(addend);
    for (uint turn = 0; turn < turns; turn++)
        [[unroll]] for (int i = 0; i < CHAINS * STEPS; i++)
            chains[i % CHAINS] = fma(chains[i % CHAINS], by, plus);

    real sum = real(0);
    [[unroll]] for (int i = 0; i < CHAINS; i++) sum += chains[i];
    store_word(sums, int(group_index() * WORKGROUP + gl_LocalInvocationID.x),
               floatBitsToUint(float(sum)));
}
