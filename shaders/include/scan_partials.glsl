// Partial sums and products of a scan, in the type SUMS. The shader declares that and MULTIPLIES.
//
// A floating one has a second part, which extends its range: see math/accumulation.glsl.
#include "math/all.glsl"

const bool IS_WHOLE = TYPE_IS_WHOLE(SUMS), IS_COMPLEX = SUMS == C64 || SUMS == C128;
const uint FIRST_WORDS = SUMS == C128 ? 4 : SUMS == F32 || SUMS == U32 ? 1 : 2;
const uint SECOND_WORDS = IS_WHOLE ? 0 : MULTIPLIES ? 2 : FIRST_WORDS;

struct Partial {
    uvec4 first, second;
};

#if ELEMENT_BITS == 64
#define real2 dvec2

real2 parts_of(uvec4 bits) {
    return real2(packDouble2x32(bits.xy), packDouble2x32(bits.zw));
}

uvec4 bits_of(real2 parts) {
    return uvec4(unpackDouble2x32(parts.x), unpackDouble2x32(parts.y));
}
#else
#define real2 vec2

real2 parts_of(uvec4 bits) {
    return uintBitsToFloat(bits.xy);
}

uvec4 bits_of(real2 parts) {
    return uvec4(floatBitsToUint(parts), 0, 0);
}
#endif

// Adding -0 changes nothing, not even the sign of a zero.
uvec4 neutral_element() {
    if (IS_WHOLE) return uvec4(uint(MULTIPLIES), 0, 0, 0);
    if (MULTIPLIES) return bits_of(real2(1, 0));
    return ELEMENT_BITS == 64 ? uvec4(0, FP_SIGN, 0, FP_SIGN) : uvec4(FP_SIGN);
}

Partial identity() {
    return Partial(neutral_element(), MULTIPLIES ? uvec4(0) : neutral_element());
}

real2 number_of(uvec4 bits) {
    return IS_COMPLEX ? parts_of(bits) : real2(parts_of(bits).x, 0);
}

uvec4 as_second(int exponent) {
    return uvec4(exponent, exponent >> 31, 0, 0);
}

Partial partial_of(uvec4 element) {
    if (IS_WHOLE) return Partial(element, uvec4(0));
    const real2 x = number_of(element);
    if (!MULTIPLIES)
        return Partial(bits_of(real2(sum_fine(x.x), sum_fine(x.y))),
                       bits_of(real2(sum_coarse(x.x), sum_coarse(x.y))));
    int exponent;
    const real2 digits = product_factor(x, exponent);
    return Partial(bits_of(digits), as_second(exponent));
}

Partial combine(Partial a, Partial b) {
    if (IS_WHOLE) {
        uvec2 product;
        umulExtended(a.first.x, b.first.x, product.y, product.x);
        product.y += a.first.x * b.first.y + a.first.y * b.first.x;
        return Partial(uvec4(MULTIPLIES ? product : add64(a.first.xy, b.first.xy), 0, 0), uvec4(0));
    }
    const real2 x = parts_of(a.first), y = parts_of(b.first);
    precise real2 first = MULTIPLIES ? x * y.x : x + y;
    if (MULTIPLIES && IS_COMPLEX) first += real2(-x.y, x.x) * y.y;
    if (MULTIPLIES) return Partial(bits_of(first), uvec4(add64(a.second.xy, b.second.xy), 0, 0));
    precise real2 second = parts_of(a.second) + parts_of(b.second);
    return Partial(bits_of(first), bits_of(second));
}

// Brings a product's digits near 1 again.
Partial normalized(Partial of) {
    if (IS_WHOLE || !MULTIPLIES) return of;
    int exponent;
    const real2 digits = product_normalized(number_of(of.first), exponent);
    return Partial(bits_of(digits), uvec4(add64(of.second.xy, as_second(exponent).xy), 0, 0));
}

uvec4 value_of(Partial of) {
    if (IS_WHOLE) return of.first;
    const real2 first = parts_of(of.first), second = parts_of(of.second);
    if (MULTIPLIES) return bits_of(product_value(number_of(of.first), of.second.xy));
    return bits_of(real2(sum_value(first.x, second.x), sum_value(first.y, second.y)));
}
