// Partial sums and products of a scan, in the type SUMS. The shader declares that and MULTIPLIES.
//
// A floating product keeps a power of two apart from its digits. Without that, the product of a
// stretch could overflow where no running product does, and turn a 0 before it into NaN.

const bool IS_DOUBLE = SUMS == F64 || SUMS == C128, IS_COMPLEX = SUMS == C64 || SUMS == C128;
const bool SCALED = MULTIPLIES && SUMS != U32 && SUMS != I64;
const uint SUM_WORDS = SUMS == C128 ? 4 : SUMS == F32 || SUMS == U32 ? 1 : 2;

struct Partial {
    uvec4 bits;
    int exponent;
};

#if ELEMENT_BITS == 64
#define real double
#define real2 dvec2
const int BIAS = 1023;

real2 parts_of(uvec4 bits) {
    return real2(packDouble2x32(bits.xy), packDouble2x32(bits.zw));
}

uvec4 bits_of(real2 parts) {
    return uvec4(unpackDouble2x32(parts.x), unpackDouble2x32(parts.y));
}

ivec2 exponent_fields(uvec4 bits) {
    return ivec2(bits.yw >> 20 & 0x7ff);
}

real power_of_two(int exponent) {
    return packDouble2x32(uvec2(0, (exponent + BIAS) << 20));
}
#else
#define real float
#define real2 vec2
const int BIAS = 127;

real2 parts_of(uvec4 bits) {
    return uintBitsToFloat(bits.xy);
}

uvec4 bits_of(real2 parts) {
    return uvec4(floatBitsToUint(parts), 0, 0);
}

ivec2 exponent_fields(uvec4 bits) {
    return ivec2(bits.xy >> 23 & 0xff);
}

real power_of_two(int exponent) {
    return intBitsToFloat((exponent + BIAS) << 23);
}
#endif

// Adding -0 changes nothing, not even the sign of a zero.
Partial identity() {
    const uint SIGN = 0x80000000u;
    if (SUMS == U32 || SUMS == I64) return Partial(uvec4(uint(MULTIPLIES), 0, 0, 0), 0);
    if (MULTIPLIES) return Partial(bits_of(real2(1, 0)), 0);
    if (IS_DOUBLE) return Partial(uvec4(0, SIGN, 0, SIGN), 0);
    return Partial(uvec4(SIGN), 0);
}

// A few dozen normalized partials may be combined before the result is normalized in turn.
Partial combine(Partial a, Partial b) {
    if (SUMS == U32 || SUMS == I64) {
        uvec2 product;
        umulExtended(a.bits.x, b.bits.x, product.y, product.x);
        product.y += a.bits.x * b.bits.y + a.bits.y * b.bits.x;
        return Partial(uvec4(MULTIPLIES ? product : add64(a.bits.xy, b.bits.xy), 0, 0), 0);
    }
    const real2 x = parts_of(a.bits), y = parts_of(b.bits);
    precise real2 result = MULTIPLIES ? x * y.x : x + y;
    if (MULTIPLIES && IS_COMPLEX) result += real2(-x.y, x.x) * y.y;
    return Partial(bits_of(result), a.exponent + b.exponent);
}

// Brings a product's digits near 1. Zeros, infinities and NaNs stay what they are.
Partial normalized(Partial of) {
    if (!SCALED) return of;
    const int MAX_EXPONENT = 1 << 28;
    const ivec2 fields = exponent_fields(of.bits);
    const int field = IS_COMPLEX ? max(fields.x, fields.y) : fields.x;
    const int shift = clamp(field, 1, 2 * BIAS - 1) - BIAS;
    precise real2 digits = parts_of(of.bits) * power_of_two(-shift);
    return Partial(bits_of(digits), clamp(of.exponent + shift, -MAX_EXPONENT, MAX_EXPONENT));
}

uvec4 value_of(Partial of) {
    if (!SCALED) return of.bits;
    const int exponent = clamp(of.exponent, 2 - 2 * BIAS, 2 * BIAS);
    precise real2 value = parts_of(of.bits) * power_of_two(exponent >> 1);
    value *= power_of_two(exponent - (exponent >> 1));
    return bits_of(value);
}
