// The exponential, and the functions that are made of it.

// x as count * ln 2 + the sum of the pair, whose first part is exact. |count| < 4 * BIAS.
precise Fp2 fp_reduce_by_ln2(Fp x, Fp tail, out int count) {
    precise Fp sum = fma(x + tail, FP(LOG2_E), FP(ROUNDER)), whole = sum - FP(ROUNDER);
    count = fp_rounder_count(sum);
    return Fp2(x - whole * FP(LN2_HEAD), fma(whole, -FP(LN2_TAIL), tail));
}

precise Fp fp_reduce_by_ln2(Fp x, out int count) {
    precise Fp sum = fma(x, FP(LOG2_E), FP(ROUNDER)), whole = sum - FP(ROUNDER);
    count = fp_rounder_count(sum);
    if (FUSES_PRODUCTS) return fma(whole, -FP(LN2_TAIL), fma(whole, -FP(LN2_HEAD), x));
    return (x - whole * FP(LN2_HEAD)) - whole * FP(LN2_TAIL);
}

// (exp(r) - 1 - r) / r^2, exp(r) - 1 and exp(r), for a reduced r.
precise Fp fp_exp_series(Fp r) { return fma(fp_sinh_series(r * r), r, fp_cosh_series(r * r)); }
precise Fp fp_reduced_expm1(Fp r) { return fma(fp_exp_series(r), r * r, r); }
precise Fp fp_reduced_exp(Fp r) { return 1 + fp_reduced_expm1(r); }

// x * 2^count, where x and the result are normal.
Fp fp_shift_exponent(Fp x, int count) {
    return fp_with_high(x, fp_high(x) + (uint(count) << FP(SHIFT)));
}

// Whether exp(x) and exp(-x) are normal, with room to spare.
bool fp_suits_exp(Fp x) { return fp_magnitude(x) < fp_high(Fp((FP(BIAS) - 3) * 0.6931)); }

// near_one * 2^count, as the result for an argument x that may be NaN or too large to reduce.
Fp fp_extreme_exp(Fp near_one, int count, Fp x) {
    if (fp_magnitude(x) < fp_high(Fp(2 * FP(BIAS)))) return fp_scale(near_one, count);
    return real_isnan(x) ? x : real_signbit(x) ? Fp(0) : FP_INFINITY;
}

// exp(x), for an x that suits it.
Fp fp_moderate_exp(Fp x) {
    int count;
    const Fp near_one = fp_reduced_exp(fp_reduce_by_ln2(x, count));
    return fp_shift_exponent(near_one, count);
}

Fp fp_branching_exp(Fp x) {
    int count;
    const Fp near_one = fp_reduced_exp(fp_reduce_by_ln2(x, count));
    Fp result = fp_shift_exponent(near_one, count);
    FP_AT_TIMES(!fp_suits_exp(x)) result = fp_extreme_exp(near_one, count, x);
    return result;
}

// A product that keeps subnormals rounds a result that underflows. From -104 down, that gives 0.
precise Fp real_exp(Fp x) {
    if (!KEEPS_SUBNORMALS || !FUSES_PRODUCTS || FP(PRECISION) > FP32_PRECISION) return fp_branching_exp(x);
    const int lift = FP(PRECISION) + 1;
    int count;
    const Fp near_one = fp_reduced_exp(fp_reduce_by_ln2(max(x, Fp(-104)), count));
    Fp result = fp_shift_exponent(near_one, count + lift) * FP_POWER(-lift);
    FP_RARELY(!(x < 70)) result = fp_extreme_exp(near_one, count, x);
    return result;
}

// exp(x + tail), with so little error before the last rounding that an exact result comes out so.
// `estimate` stands in for the sum where that is out of range.
precise Fp fp_fine_exp(Fp x, Fp tail, Fp estimate) {
    int count;
    const Fp2 parts = fp_reduce_by_ln2(x, tail, count);
    const Fp r = parts.x + parts.y, head = 1 + parts.x;
    const Fp near_one = head + ((1 - head + parts.x) + fma(fp_exp_series(r), r * r, parts.y));
    Fp result = fp_shift_exponent(near_one, count);
    FP_RARELY(!fp_suits_exp(estimate)) result = fp_extreme_exp(near_one, count, estimate);
    return result;
}

precise Fp real_exp2(Fp x) {
    const Fp sum = x + FP(ROUNDER);
    const Fp near_one = fp_reduced_exp((x - (sum - FP(ROUNDER))) * FP(LN2));
    const int count = fp_rounder_count(sum);
    Fp result = fp_shift_exponent(near_one, count);
    FP_AT_TIMES(fp_magnitude(x) >= fp_high(Fp(FP(BIAS) - 2))) {
        result = fp_extreme_exp(near_one, count, x);
    }
    return result;
}

precise Fp real_expm1(Fp x) {
    int count;
    const Fp small = fp_reduced_expm1(fp_reduce_by_ln2(x, count)), scale = FP_POWER(count);
    Fp result = fma(small, scale, scale - 1);
    FP_RARELY(!fp_suits_exp(x)) result = fp_extreme_exp(1 + small, count, x) - 1;
    return fp_or_tiny_argument(result, x);
}

// sinh(|x|) for a `sign` of -1 and cosh(x) for 1, by the formula for a sum of count * ln 2 and r.
precise Fp fp_hyperbolic(Fp x, Fp sign) {
    int count;
    const Fp r = fp_reduce_by_ln2(abs(x), count), z = r * r;
    const Fp sinh_r = fma(fp_sinh_series(z), z * r, r), cosh_rest = fp_cosh_series(z) * z;
    const Fp rising = FP_POWER(count - 1), falling = sign * FP_POWER(-count - 1);
    const Fp same = rising + falling, other = rising - falling;
    Fp result = same + fma(other, sinh_r, same * cosh_rest);
    FP_RARELY(!fp_suits_exp(x)) {
        result = fp_extreme_exp(1 + (sinh_r + cosh_rest), count - 1, real_abs(x));
    }
    return result;
}

Fp real_cosh(Fp x) { return fp_hyperbolic(x, Fp(1)); }
Fp real_sinh(Fp x) { return fp_or_tiny_argument(real_copysign(fp_hyperbolic(x, Fp(-1)), x), x); }

// `result` with the sign of x, or x itself if it is NaN or so small that f(x) = x.
Fp fp_odd_result(Fp result, Fp x) {
    const uint tiny = FP_FIELD(-FP(PRECISION));
    const Fp with_sign = real_copysign(result, x);
    return fp_magnitude(x) - tiny > FP(EXPONENT) - tiny ? x : with_sign;
}

precise Fp real_tanh(Fp x) {
    const Fp size = min(abs(x), Fp(20)), z = size * size;
    const Fp near = fma(fp_tanh_series(z), z * size, size);
    const Fp far = fma(fp_reciprocal(fp_moderate_exp(2 * size) + 1), Fp(-2), Fp(1));
    return fp_odd_result(size < 0.55 ? near : far, x);
}

// For a result below 1/6 that is taken from 1, and so may be off by a few places.
Fp fp_small_exp(Fp x) {
    if (HAS_ACCURATE_FUNCTIONS && FP(PRECISION) == FP32_PRECISION) return Fp(exp(float(x)));
    return fp_moderate_exp(x);
}

precise Fp real_erf(Fp x) {
    const Fp size = min(abs(x), FP(ERF_SATURATION));
    const Fp far = 1 - fp_small_exp(fp_erfc_series(size - 1));
    // Without an fma, tiny numbers and NaN pass through the series.
    if (KEEPS_SUBNORMALS && FUSES_PRODUCTS && FP(PRECISION) == FP32_PRECISION) {
        const Fp small = x + fp_erf_series(x * x) * x, large = fp_xor_sign(far, fp_high(x));
        return abs(x) >= 1 ? large : small;
    }
    const Fp near = fma(fp_erf_series(size * size), size, size);
    Fp result = size < 1 ? near : far;
    const bool is_tiny = fp_is_nonzero_under(x, FP(PRECISION) - FP(BIAS)), is_nan = real_isnan(x);
    FP_RARELY(is_tiny || is_nan) result = fp_lower(fp_lift(x) * FP(TWO_OVER_ROOT_PI), Fp(0));
    return real_copysign(result, x);
}

// From 1/2 on, where 1 - erf would cancel, it is twice the normal tail past x sqrt(2).
precise Fp real_erfc(Fp x) {
    const Fp size = min(abs(x), FP(NORMAL_TAIL_END) * Fp(0.707)), root_8 = Fp(2.8284271247461901lf);
    // The head's square is exact, so a large exponent loses no digits.
    const Fp head = fp_head(size), rest = (size - head) * (size + head);
    int count;
    const Fp2 parts = fp_reduce_by_ln2(-head * head, -rest, count);
    const Fp t = fp_quotient(root_8, root_8 + size);
    const Fp digits = 2 * t * fp_normal_tail_series(fma(t, Fp(2), Fp(-1))) *
                      fp_reduced_exp(parts.x + parts.y);
    const Fp near = (1 - size) - fp_erf_series(size * size) * size;
    Fp tail = size < 0.5 ? near : fp_shrink(digits, count);
    FP_RARELY(count < 8 - FP(BIAS)) tail = fp_scale(digits, count);
    return real_isnan(x) ? x : real_signbit(x) ? 2 - tail : tail;
}

// GELU is x times the normal distribution up to x. It is made of the tail beyond |x|, which does not
// cancel. This is |x| times that tail, but for its factor exp(-x^2 / 2).
Fp fp_gelu_tail(Fp size) {
    const Fp t = 4 * fp_reciprocal(4 + size);
    return size * t * fp_normal_tail_series(fma(t, Fp(2), Fp(-1)));
}

precise Fp real_gelu(Fp x) {
    const Fp size = min(abs(x), FP(NORMAL_TAIL_END));
    // The head's square is exact, so a large exponent loses no digits.
    const Fp head = fp_head(size), rest = (size - head) * (size + head);
    int count;
    const Fp2 parts = fp_reduce_by_ln2(head * head * -0.5, rest * -0.5, count);
    const Fp digits = fp_gelu_tail(size) * fp_reduced_exp(parts.x + parts.y);
    const Fp tail = digits * FP_POWER(max(count, 8 - FP(BIAS)));
    Fp result = real_signbit(x) ? tail : x - tail;
    FP_RARELY(fp_is_nonzero_under(x, -FP(PRECISION) - 2) || count < 8 - FP(BIAS)) {
        if (count == 0) result = real_mul(x, Fp(0.5));
        else if (real_signbit(x)) result = fp_scale(digits, count);
    }
    return real_isnan(x) ? x : real_copysign(result, x);
}
