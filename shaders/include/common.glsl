// What every shader starts with: its workgroup, and memory by address.
//
// Constant 0 is always the workgroup's size. Addresses are pairs of 32-bit words, since 64-bit
// integers are optional, and offsets are added by hand, since drivers may index arrays in 32 bits.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#if ELEMENT_BITS == 16
#extension GL_EXT_shader_16bit_storage : require
#endif

layout(constant_id = 0) const uint WORKGROUP = 1;
layout(local_size_x_id = 0) in;

layout(buffer_reference, buffer_reference_align = 4) buffer Words1 { uint words; };
layout(buffer_reference, buffer_reference_align = 8) buffer Words2 { uvec2 words; };
layout(buffer_reference, buffer_reference_align = 16) buffer Words4 { uvec4 words; };

// A large or long dispatch comes in pieces. The push constant after the addresses says where.
#ifndef FIRST_GROUP
#define FIRST_GROUP push.first_group
#endif
#define group_index() (FIRST_GROUP + gl_WorkGroupID.x)

uvec2 add64(uvec2 a, uvec2 b) {
    uint carry;
    const uint low = uaddCarry(a.x, b.x, carry);
    return uvec2(low, a.y + b.y + carry);
}

uvec2 word_address(uvec2 base, int word) {
    return add64(base, uvec2(word << 2, word >> 30));
}

// `width` is 1, 2 or 4 words, known when compiling, and the address is a multiple of that size.
uvec4 load_words(uvec2 base, int word, uint width) {
    const uvec2 address = word_address(base, word);
    if (width == 4) return Words4(address).words;
    if (width == 2) return uvec4(Words2(address).words, 0, 0);
    return uvec4(Words1(address).words, 0, 0, 0);
}

void store_words(uvec2 base, int word, uint width, uvec4 words) {
    const uvec2 address = word_address(base, word);
    if (width == 4) Words4(address).words = words;
    else if (width == 2) Words2(address).words = words.xy;
    else Words1(address).words = words.x;
}

uint load_word(uvec2 base, int word) {
    return load_words(base, word, 1).x;
}

void store_word(uvec2 base, int word, uint value) {
    store_words(base, word, 1, uvec4(value));
}
