// Fills the operands of a trial: with poison, or with the values that example_word gives on the
// host (lib/kernel/example.h), so that inputs need neither host memory nor an upload.
#version 450
#include "common.glsl"

layout(constant_id = 1) const uint CONTENT = 0;
const uint POISON = 0, BITS = 1, REALS = 2, FACTORS = 3;

layout(push_constant) uniform Push {
    uvec2 words;
    uint groups;
    uint count;
    uint seed;  // or the poison
    uint rarity;
} push;

void main() {
    const uint index = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (index >= push.count) return;
    uint word = index + push.seed;
    word = (word ^ word >> 16) * 0x7feb352du;
    word = (word ^ word >> 15) * 0x846ca68bu;
    word ^= word >> 16;
    if (CONTENT == POISON) word = push.seed;
    if (CONTENT == REALS) word = floatBitsToUint(float(int(word) >> 8) * (1.0 / 8388608.0));
    if (CONTENT == FACTORS)
        word = word << 31 | floatBitsToUint(word >= push.rarity ? 1.0 : (word & 2) != 0 ? 2.0 : 0.5);
    store_word(push.words, int(index), word);
}
