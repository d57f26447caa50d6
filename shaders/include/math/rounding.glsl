// Rounding to whole numbers, and division with a remainder.

Fp real_floor(Fp x) { return real_copysign(floor(fp_unflushable(x)), x); }
Fp real_ceil(Fp x) { return real_copysign(ceil(fp_unflushable(x)), x); }

// Mesa 22's trunc() and roundEven() are wrong for doubles on processors without AVX-512.
Fp real_trunc(Fp x) { return real_copysign(floor(abs(x)), x); }

precise Fp real_round(Fp x) {
    const Fp all_whole = FP_POWER(FP(PRECISION) - 1), rounded = (abs(x) + all_whole) - all_whole;
    return fp_is_under(x, FP(PRECISION) - 1) ? real_copysign(rounded, x) : x;
}

// The exact remainder of x >= 0 by a moderate y > 0, for a quotient below 2^(PRECISION - 3).
precise Fp fp_short_division(Fp x, Fp y, precise out Fp count) {
    // A smaller x may have bits below y's last place, which a difference would lose.
    precise Fp nearest = fma(x, fp_reciprocal(y), FP(ROUNDER)) - FP(ROUNDER);
    count = x < y ? 0 : nearest;
    const Fp rest = fp_residual(x, count, y);
    count -= rest < 0 ? 1 : 0;
    return rest + (rest < 0 ? y : 0);
}

// C's fmod.
precise Fp fp_long_division(Fp x, Fp y) {
    if (!real_isfinite(x) || fp_is_zero(y) || real_isnan(y)) return FP_NAN;
    if (fp_is_smaller(x, y)) return x;
    int x_exponent, y_exponent;
    Fp rest = abs(fp_fraction(x, x_exponent)), count;
    const Fp divisor = abs(fp_fraction(y, y_exponent));
    int places = x_exponent - y_exponent;
    [[dont_unroll]] for (bool is_first = true; is_first || places > 0; is_first = false) {
        const int taken = min(places, FP(PRECISION) - 5);
        rest = fp_short_division(rest * FP_POWER(taken), divisor, count);
        places -= taken;
    }
    return real_copysign(fp_scale(rest, y_exponent), x);
}

// The floor of x / y and the remainder, if this returns true.
bool fp_divides_quickly(Fp x, Fp y, precise out Fp quotient, precise out Fp remainder) {
    Fp count;
    const Fp rest = fp_short_division(abs(x), abs(y), count);
    const uint signs = fp_high(x) ^ fp_high(y);
    const bool wraps = int(signs) < 0 && rest != 0;
    quotient = fp_xor_sign(count + (wraps ? 1 : 0), signs);
    remainder = real_copysign(rest - (wraps ? abs(y) : 0), y);
    const bool is_short = fp_is_under(count, FP(PRECISION) - 4), fits = fp_is_moderate(y);
    const bool subnormal = fp_is_nonzero_under(x, 1 - FP(BIAS));
    return is_short && fits && !subnormal;
}

bool fp_remainder_wraps(Fp rest, Fp y) {
    return !fp_is_zero(rest) && real_signbit(rest) != real_signbit(y);
}

Fp real_mod(Fp x, Fp y) {
    Fp quotient, remainder;
    FP_RARELY(!fp_divides_quickly(x, y, quotient, remainder)) {
        const Fp rest = fp_long_division(x, y);
        remainder = real_copysign(real_add(rest, fp_remainder_wraps(rest, y) ? y : Fp(0)), y);
    }
    return remainder;
}

precise Fp real_floordiv(Fp x, Fp y) {
    Fp quotient, remainder;
    FP_RARELY(!fp_divides_quickly(x, y, quotient, remainder)) {
        // Where the quotient is too large to be exact, these steps round it as NumPy does.
        const Fp rest = fp_is_zero(y) ? Fp(0) : fp_long_division(x, y);
        const Fp multiple = real_sub(x, rest);
        precise Fp near = fp_is_special(multiple) || fp_is_special(y)
                              ? fp_divide_special(multiple, y)
                              : fp_divide_fractions(multiple, y);
        near -= fp_remainder_wraps(rest, y) ? 1 : 0;
        precise Fp whole = floor(near), fraction = near - whole;
        whole += fraction > 0.5 ? 1 : 0;
        quotient = fp_xor_sign(abs(whole), fp_high(x) ^ fp_high(y));
    }
    return quotient;
}
