// Loading and storing elements of the floating types. Arithmetic is in `real`: f64 in the builds
// for 64 bits, and f32 in the others. A build for 16 bits reaches f32 in memory too.
//
// `type` and `wide` are known when compiling. A quad is four neighbouring elements, and a wide
// one lies on a multiple of its size, or of 16 bytes.
#include "cells.glsl"
#include "narrow.glsl"

#if ELEMENT_BITS == 64
#define real double
#define real4 dvec4
#define raw4 dvec4
#define reals_of(raw) (raw)
#define raw_of(reals) (reals)
const int REAL_BIAS = 1023;
layout(buffer_reference, buffer_reference_align = 8) buffer Doubles { double doubles[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer DoublePairs { dvec2 pairs[]; };
#else
#define real float
#define real4 vec4
#define raw4 uvec4
#define reals_of uintBitsToFloat
#define raw_of floatBitsToUint
const int REAL_BIAS = 127;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer WordPairs { uvec2 pairs[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer WordQuads { uvec4 quads[]; };
#endif

uvec2 element_address(uvec2 base, int element, uint type) {
    const int shift = type == F64 ? 3 : type == F32 ? 2 : 1;
    return add64(base, uvec2(element << shift, element >> (32 - shift)));
}

// Nothing is computed from raw elements until `widen`, so a load need not have arrived before that.
raw4 load_wide_raw(uvec2 base, uint index, uint type) {
#if ELEMENT_BITS == 64
    return dvec4(DoublePairs(base).pairs[2 * index], DoublePairs(base).pairs[2 * index + 1]);
#else
    if (type == F32) return WordQuads(base).quads[index];
    return uvec4(WordPairs(base).pairs[index], 0, 0);
#endif
}

// The first `count` elements of a quad that is not wide. The rest are zeros.
raw4 load_raw(uvec2 address, uint type, uint count) {
    raw4 raw = raw4(0);
    [[unroll]] for (uint i = 0; i < 4; i++) {
#if ELEMENT_BITS == 64
        if (i < count) raw[i] = Doubles(address).doubles[i];
#else
        if (i < count && type == F32) raw[i] = Words(address).words[i];
#endif
#if ELEMENT_BITS == 16
        if (i < count && type != F32) raw[i] = uint(Halves(address).halves[i]);
#endif
    }
    return raw;
}

#if ELEMENT_BITS != 64
// A quad of a 16-bit type, as it lies in memory.
uvec2 pairs_of(raw4 raw, bool wide) {
    return wide ? raw.xy : raw.xz | raw.yw << 16;
}
#endif

real4 widen(raw4 raw, uint type, bool wide) {
#if ELEMENT_BITS == 64
    return raw;
#else
    if (type == F32) return uintBitsToFloat(raw);
    const uvec2 pairs = pairs_of(raw, wide);
    return vec4(widen_pair(pairs.x, type), widen_pair(pairs.y, type));
#endif
}

// The first `count` elements of a quad, which for a wide one is all or none.
real4 load_reals(uvec2 base, int element, uint type, bool wide, uint count) {
    const uvec2 address = element_address(base, element, type);
    if (wide) return widen(count > 0 ? load_wide_raw(address, 0, type) : raw4(0), type, true);
    return widen(load_raw(address, type, count), type, false);
}

real load_real(uvec2 base, int element, uint type) {
    return load_reals(base, element, type, false, 1).x;
}

// Stores a wide quad, or else only its first element.
void store_raw(uvec2 base, int element, uint type, bool wide, raw4 raw) {
    const uvec2 address = element_address(base, element, type);
#if ELEMENT_BITS == 64
    if (wide) DoublePairs(address).pairs[0] = raw.xy, DoublePairs(address).pairs[1] = raw.zw;
    else Doubles(address).doubles[0] = raw.x;
#else
    if (type == F32) store_words(address, 0, wide ? 4 : 1, raw);
#endif
#if ELEMENT_BITS == 16
    if (type != F32 && wide) store_words(address, 0, 2, raw.xyxy);
    if (type != F32 && !wide) store_cell(address, 0, raw.x);
#endif
}

void store_reals(uvec2 base, int element, uint type, bool wide, real4 quad) {
    raw4 raw = raw_of(quad);
#if ELEMENT_BITS == 16
    if (type != F32) raw.xy = uvec2(narrow_pair(quad.xy, type), narrow_pair(quad.zw, type));
#endif
    store_raw(base, element, type, wide, raw);
}
