// Logarithms, and the functions that are made of them.

// |x| as (1 + f) * 2^count, with 1 + f between the roots of 1/2 and 2. Returns f, exactly. For a
// special x the count is its logarithm, which then passes through the sums that follow.
precise Fp fp_reduce_for_log(Fp x, precise out Fp count) {
    // Probabilities are often zero, which so takes no branch.
    const bool is_zero = fp_is_zero(x), is_normal = fp_is_normal(x);
    const Fp least = -FP_INFINITY;
    Fp offset = is_zero ? least : Fp(0);
    FP_RARELY(!is_normal && !is_zero) {
        offset = real_isfinite(x) ? Fp(-FP_LIFT) : real_abs(x);
        x = fp_is_special(x) ? Fp(1) : fp_lift(x);
    }
    const uint high = fp_high(x) & ~FP_SIGN;
    const int exponent = int(high - FP(ROOT_HALF)) >> FP(SHIFT);
    count = Fp(exponent) + offset;
    return fp_with_high(x, high - (uint(exponent) << FP(SHIFT))) - 1;
}

// log(1 + f) - f. It is 2 atanh(s) - f, arranged so that the error of s hardly counts.
precise Fp fp_log_rest(Fp f) {
    const Fp s = f * fp_moderate_reciprocal(2 + f), z = s * s, half_square = 0.5 * f * f;
    return fma(s, fma(fp_atanh_series(z), 2 * z, half_square), -half_square);
}

// count * ln 2 + f + rest.
precise Fp fp_log_sum(Fp count, Fp f, Fp rest) {
    return count * FP(LN2_HEAD) + (f + fma(count, FP(LN2_TAIL), rest));
}

Fp real_log(Fp x) {
    Fp count;
    const Fp f = fp_reduce_for_log(x, count);
    return fp_unless_negative(fp_log_sum(count, f, fp_log_rest(f)), x);
}

precise Fp real_log2(Fp x) {
    Fp count;
    const Fp f = fp_reduce_for_log(x, count);
    return fp_unless_negative(count + fma(f, FP(LOG2_E), fp_log_rest(f) * FP(LOG2_E)), x);
}

precise Fp real_log10(Fp x) {
    Fp count;
    const Fp f = fp_reduce_for_log(x, count);
    const Fp rest = fma(fp_log_rest(f), FP(LOG10_E), count * FP(LOG10_2_TAIL));
    return fp_unless_negative(count * FP(LOG10_2_HEAD) + fma(f, FP(LOG10_E), rest), x);
}

// log(1 + x) + doublings * ln 2, for a finite x > -1.
precise Fp fp_log1p(Fp x, int doublings) {
    const int exponent = int(fp_high(1 + x) - FP(ROOT_HALF)) >> FP(SHIFT);
    // Scaling x before the 1 is added loses none of its bits. The 4 keeps the scale normal.
    const Fp scale = FP_POWER(2 - exponent);
    const Fp f = 0.25 * x * scale + (0.25 * scale - 1);
    return fp_log_sum(Fp(exponent + doublings), f, fp_log_rest(f));
}

precise Fp real_log1p(Fp x) {
    const Fp finite = fp_log1p(x, 0), beyond = x == -1 ? -FP_INFINITY : FP_NAN;
    const Fp result = x > -1 ? finite : beyond;
    const bool as_it_is = !fp_is_within(x, -FP(PRECISION) - 1, 1 + FP(BIAS));
    return as_it_is && fp_high(x) != (FP(EXPONENT) | FP_SIGN) ? x : result;
}

// From here up, asinh(x) and acosh(x) are log(2 x), and log1p(x) is log(x).
bool fp_dwarfs_one(Fp x) { return !fp_is_under(x, FP(PRECISION) + 2); }

precise Fp real_asinh(Fp x) {
    const bool large = fp_dwarfs_one(x);
    const Fp size = abs(x), z = size * size, norm = 1 + z;
    const Fp grown = fma(z, fp_reciprocal(fma(norm, fp_rsqrt(norm), Fp(1))), size);
    const Fp result = real_copysign(fp_log1p(large ? size : grown, int(large)), x);
    return fp_is_within(x, -FP(PRECISION), 1 + FP(BIAS)) ? result : x;
}

precise Fp real_acosh(Fp x) {
    const bool large = fp_dwarfs_one(x);
    const Fp above = x - 1, grown = above + fp_rough_root(fma(above, above, 2 * above));
    const Fp finite = fp_log1p(large ? x : grown, int(large));
    const Fp result = real_isfinite(x) ? finite : x, nan = FP_NAN;
    return x < 1 ? nan : result;
}

precise Fp real_atanh(Fp x) {
    const Fp size = abs(x), twice = 2 * size;
    const Fp inside = 0.5 * fp_log1p(fma(twice * size, fp_reciprocal(1 - size), twice), 0);
    const Fp beyond = size == 1 ? FP_INFINITY : FP_NAN;
    return fp_odd_result(size < 1 ? inside : beyond, x);
}

precise Fp real_logaddexp(Fp x, Fp y) {
    const Fp high = real_maximum(x, y), low = real_minimum(x, y), gap = low - high;
    const Fp ratio = fp_fine_exp(gap, fp_sum_error(low, -high, gap), gap);
    const Fp sum = real_add(high, fp_or_tiny_argument(fp_log1p(ratio, 0), ratio));
    return real_isfinite(high) ? sum : high;
}
