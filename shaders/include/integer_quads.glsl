// What reals.glsl is to the floating types, for bools and integers of up to 32 bits. A `real` is then
// a word that wraps, whose bits are the same for signed and unsigned numbers.
//
// A raw quad is as it lies in memory, wide or not: one, two or four words. Narrow elements are reached
// through the words around them, so this needs no feature.
#include "common.glsl"
#include "dtypes.glsl"
#include "bytes.glsl"

layout(constant_id = 109) const bool HAS_DOTS_OF_BYTES = false;  // lib/gpu/module.c sets it.

#define real uint
#define real4 uvec4
#define raw4 uvec4
#define reals_of(raw) (raw)
#define raw_of(reals) (reals)
#define fma(a, b, c) ((a) * (b) + (c))
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer WordPairs { uvec2 pairs[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer WordQuads { uvec4 quads[]; };

uvec2 element_address(uvec2 base, int element, uint type) {
    return address_of(base, element, TYPE_SIZE(type));
}

raw4 load_wide_raw(uvec2 base, uint index, uint type) {
    if (TYPE_SIZE(type) == 0) return uvec4(Words(base).words[index], 0, 0, 0);
    if (TYPE_SIZE(type) == 1) return uvec4(WordPairs(base).pairs[index], 0, 0);
    return WordQuads(base).quads[index];
}

// The first `count` elements of a quad that is not wide. The rest are zeros.
raw4 load_raw(uvec2 address, uint type, uint count) {
    const uint size = TYPE_SIZE(type);
    if (size < 2) return load_ragged_bytes(address, count << size, 1u << size);
    raw4 raw = raw4(0);
    [[unroll]] for (uint i = 0; i < 4; i++)
        if (i < count) raw[i] = Words(address).words[i];
    return raw;
}

// Any byte but 0 is a true bool, and must count as 1.
uvec4 bytes_as_numbers(uvec4 words, uint type) {
    if (type != BOOL) return words;
    return ((words & 0x7f7f7f7fu) + 0x7f7f7f7fu | words) >> 7 & 0x01010101u;
}

uvec4 unsigned_bytes(uint word) { return uvec4(word) << uvec4(24, 16, 8, 0) >> 24; }
ivec4 signed_bytes(uint word) { return ivec4(int(word)) << ivec4(24, 16, 8, 0) >> 24; }

real4 widen(raw4 raw, uint type, bool wide) {
    if (type == I8) return uvec4(signed_bytes(raw.x));
    if (TYPE_SIZE(type) == 0) return unsigned_bytes(bytes_as_numbers(raw, type).x);
    const uvec4 on_top = raw.xxyy << uvec4(16, 0, 16, 0);
    return type == I16 ? uvec4(ivec4(on_top) >> 16) : type == U16 ? on_top >> 16 : raw;
}

// Of two words of four numbers. The forms in floats are exact, and lib/spirv/rewrite/bytes.c makes each
// one instruction.
uint dot_of_bytes(uint a, uint b, uint sum, uint type) {
    if (HAS_DOTS_OF_BYTES && type == I8) return sum + uint(int(dot(vec4(signed_bytes(a)), vec4(signed_bytes(b)))));
    if (HAS_DOTS_OF_BYTES) return sum + uint(dot(vec4(unsigned_bytes(a)), vec4(unsigned_bytes(b))));
    const uvec4 products = type == I8 ? uvec4(signed_bytes(a) * signed_bytes(b)) : unsigned_bytes(a) * unsigned_bytes(b);
    return sum + products.x + products.y + products.z + products.w;
}

// Byte i of word j becomes byte j of word i.
uvec4 bytes_transposed(uvec4 words) {
    const uvec2 evens = words.xz & 0x00ff00ffu | words.yw << 8 & 0xff00ff00u;
    const uvec2 odds = words.xz >> 8 & 0x00ff00ffu | words.yw & 0xff00ff00u;
    const uvec2 first = uvec2(evens.x, odds.x), second = uvec2(evens.y, odds.y);
    return uvec4(first & 0xffff | second << 16, first >> 16 | second & 0xffff0000u);
}

// The first `count` elements of a quad, which for a wide one is all or none.
real4 load_reals(uvec2 base, int element, uint type, bool wide, uint count) {
    const uvec2 address = element_address(base, element, type);
    if (wide) return widen(count > 0 ? load_wide_raw(address, 0, type) : raw4(0), type, true);
    return widen(load_raw(address, type, count), type, false);
}

// Stores a wide quad, or else only its first element.
void store_raw(uvec2 base, int element, uint type, bool wide, raw4 raw) {
    store_bytes(element_address(base, element, type), (wide ? 4 : 1) << TYPE_SIZE(type), raw);
}

// A sum of bools counts the true products, which are fewer than would wrap.
void store_reals(uvec2 base, int element, uint type, bool wide, real4 quad) {
    const uvec4 bytes = type == BOOL ? min(quad, 1) : quad & 0xff;
    if (TYPE_SIZE(type) == 0) quad.x = bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
    if (TYPE_SIZE(type) == 1) quad.xy = quad.xz & 0xffff | quad.yw << 16;
    store_raw(base, element, type, wide, quad);
}
