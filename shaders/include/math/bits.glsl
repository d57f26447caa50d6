// Classes, signs and order, read from the bits, so that subnormals and NaN count as they should.

#ifndef FP_POWER
#define FP_FIELD(exponent) (uint((exponent) + FP(BIAS)) << FP(SHIFT))
#define FP_POWER(exponent) fp_with_high(Fp(0), FP_FIELD(exponent))
#define FP_INFINITY fp_with_high(Fp(0), FP(EXPONENT))
#define FP_NAN fp_with_high(Fp(0), FP(EXPONENT) | 1u << (FP(SHIFT) - 1))
#endif

bool real_isnan(Fp x) { return fp_magnitude(x) > FP(EXPONENT); }
bool real_isinf(Fp x) { return fp_magnitude(x) == FP(EXPONENT); }
bool real_isfinite(Fp x) { return FUSES_PRODUCTS ? abs(x) < FP_INFINITY : fp_magnitude(x) < FP(EXPONENT); }
bool real_signbit(Fp x) { return int(fp_high(x)) < 0; }
bool fp_is_zero(Fp x) { return fp_magnitude(x) == 0; }

// True for a negative NaN too. As two tests, Mesa makes `x < 0` of it, which misses subnormals.
bool fp_is_below_zero(Fp x) { return (fp_high(x) & FP_SIGN | fp_magnitude(x)) > FP_SIGN; }

// Whether x is zero, infinite or NaN.
bool fp_is_special(Fp x) { return fp_magnitude(x) - 1 >= FP(EXPONENT) - 1; }

// |x| < 2^high, 0 < |x| < 2^high, and 2^low <= |x| < 2^high. All are false for NaN.
bool fp_is_under(Fp x, int high) { return fp_magnitude(x) < FP_FIELD(high); }
bool fp_is_nonzero_under(Fp x, int high) { return fp_magnitude(x) - 1 < FP_FIELD(high) - 1; }
bool fp_is_within(Fp x, int low, int high) {
    return 2 * fp_high(x) - 2 * FP_FIELD(low) < 2 * (FP_FIELD(high) - FP_FIELD(low));
}
bool fp_is_normal(Fp x) { return fp_is_within(x, 1 - FP(BIAS), 1 + FP(BIAS)); }

// Negates x if the top bit of `sign` is set.
Fp fp_xor_sign(Fp x, uint sign) { return fp_with_high(x, fp_high(x) ^ (sign & FP_SIGN)); }

Fp real_neg(Fp x) { return fp_xor_sign(x, FP_SIGN); }
Fp real_abs(Fp x) { return fp_with_high(x, fp_high(x) & ~FP_SIGN); }
Fp real_copysign(Fp x, Fp y) { return fp_xor_sign(real_abs(x), fp_high(y)); }

Fp real_sign(Fp x) {
    const Fp unit = real_copysign(Fp(1), x);
    return real_isnan(x) ? x : fp_is_zero(x) ? Fp(0) : unit;
}

// A stand-in for x that a driver will not flush: a subnormal becomes a tiny normal number.
Fp fp_unflushable(Fp x) {
    const uint least = fp_is_nonzero_under(x, 1 - FP(BIAS)) ? FP_FIELD(1 - FP(BIAS)) : 0;
    return fp_with_high(x, fp_high(x) | least);
}

// The result of a function with f(x) = x near zero, which keeps a subnormal and a zero's sign.
Fp fp_or_tiny_argument(Fp result, Fp x) { return fp_is_under(x, -FP(PRECISION) - 1) ? x : result; }

bool fp_are_ordered(Fp x, Fp y) { return max(fp_magnitude(x), fp_magnitude(y)) <= FP(EXPONENT); }
bool fp_are_zeros(Fp x, Fp y) { return (fp_magnitude(x) | fp_magnitude(y)) == 0; }

// x < y, where neither is NaN.
bool fp_precedes(Fp x, Fp y) {
    const bool x_negative = real_signbit(x), y_negative = real_signbit(y);
    const bool smaller = fp_is_smaller(x, y), larger = fp_is_smaller(y, x);
    const bool zeros = fp_are_zeros(x, y);
    return x_negative ? larger || !(y_negative || zeros) : smaller && !y_negative;
}

bool real_eq(Fp x, Fp y) {
    if (KEEPS_SUBNORMALS) return x == y;
    const bool same = fp_has_same_bits(x, y), nan = real_isnan(x), zeros = fp_are_zeros(x, y);
    return same ? !nan : zeros;
}

bool real_lt(Fp x, Fp y) {
    if (KEEPS_SUBNORMALS) return x < y;
    const bool ordered = fp_are_ordered(x, y), less = fp_precedes(x, y);
    return ordered && less;
}

bool real_le(Fp x, Fp y) {
    if (KEEPS_SUBNORMALS) return x <= y;
    const bool ordered = fp_are_ordered(x, y), greater = fp_precedes(y, x);
    return ordered && !greater;
}

Fp real_nextafter(Fp x, Fp y) {
    if (!fp_are_ordered(x, y)) return FP_NAN;
    if (real_eq(x, y)) return y;
    if (fp_is_zero(x)) return real_copysign(fp_neighbour(Fp(0), true), y);
    return fp_neighbour(x, fp_precedes(x, y) != real_signbit(x));
}
