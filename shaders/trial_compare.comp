// Compares a whole output, with the guards around it and the gaps in it, against another that is
// known to be right. The two were poisoned differently, so a word that holds its poison in both was
// never written, whatever values the kernel can produce.
//
//   STEPS  words for each invocation
#version 450
#include "common.glsl"

layout(constant_id = 1) const uint STEPS = 1;

layout(buffer_reference, buffer_reference_align = 4) buffer Counts { uint unwritten, different; };

layout(push_constant) uniform Push {
    uvec2 words, witness, counts;
    uint groups;
    uint count;
    uint poison, witness_poison;
    float allowed;  // the largest difference between two floats; 0 compares bits
} push;

bool is_finite(uint bits) {
    return (bits & 0x7f800000u) != 0x7f800000u;
}

bool agree(uint a, uint b) {
    if (push.allowed == 0) return a == b;
    return is_finite(a) && is_finite(b) &&
           abs(uintBitsToFloat(a) - uintBitsToFloat(b)) <= push.allowed;
}

void main() {
    uint unwritten = 0, different = 0;
    uint index = group_index() * (WORKGROUP * STEPS) + gl_LocalInvocationID.x;
    for (uint step = 0; step < STEPS && index < push.count; step++, index += WORKGROUP) {
        const uint word = load_word(push.words, int(index));
        const uint witness = load_word(push.witness, int(index));
        if (word == push.poison && witness == push.witness_poison) unwritten++;
        else if (!agree(word, witness)) different++;
    }
    if (unwritten > 0) atomicAdd(Counts(push.counts).unwritten, unwritten);
    if (different > 0) atomicAdd(Counts(push.counts).different, different);
}
