// Each invocation turns 32 bools into a word of bits, and counts them. The bools start on a
// multiple of 16 bytes.
#version 450
#include "common.glsl"

layout(push_constant) uniform Push {
    uvec2 mask, bits, counts;
    uint first_group;
    uint count;
} push;

uint bits_of_16(uint first) {
    if (first >= push.count) return 0;
    const uvec4 bytes = load_words(push.mask, int(first / 4), 4);
    const uvec4 is_set = ((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu | bytes) >> 7 & 0x01010101u;
    // The product has the lowest bit of each byte in its top four.
    const uvec4 nibbles = is_set * 0x10204080u >> 28 << uvec4(0, 4, 8, 12);
    const uint bits = nibbles.x | nibbles.y | nibbles.z | nibbles.w;
    return bitfieldExtract(bits, 0, int(min(push.count - first, 16)));
}

void main() {
    const uint word = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (word > (push.count - 1) / 32) return;
    const uint bits = bits_of_16(32 * word) | bits_of_16(32 * word + 16) << 16;
    store_word(push.bits, int(word), bits);
    store_word(push.counts, int(word), bitCount(bits));
}
