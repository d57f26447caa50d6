// More range and more precision than the type has: scaling through the subnormals, and the exact
// errors of sums and products.

#ifndef FP_LIFT
// Scaling by 2^FP_LIFT makes every subnormal a normal number.
#define FP_LIFT 64
#define FP_LIFTED_NORMAL FP_FIELD(1 - FP(BIAS) + FP_LIFT)
// The exponent that fp_fraction gives zero: far below any other, even after sums.
#define FP_ZERO_EXPONENT -10000
#endif

// x * 2^places, exactly, for at least as many places as the type's precision.
precise Fp fp_lift(Fp x, const int places) {
    const uint least = FP_FIELD(1 - FP(BIAS) + places);
    const Fp size = abs(fp_with_high(x, fp_high(x) | least)) - fp_with_high(Fp(0), least);
    const Fp from_subnormal = fp_with_high(size, fp_high(size) | fp_high(x) & FP_SIGN);
    const Fp from_normal = x * FP_POWER(places);
    return (fp_high(x) & FP(EXPONENT)) == 0 ? from_subnormal : from_normal;
}

Fp fp_lift(Fp x) { return fp_lift(x, FP_LIFT); }

// x * 2^-FP_LIFT, rounded. Where x is itself rounded, `excess` has the sign of the true magnitude
// less x's, which settles what would otherwise be a tie.
precise Fp fp_lower(Fp x, Fp excess) {
    const Fp least_normal = fp_with_high(Fp(0), FP_LIFTED_NORMAL);
    Fp aligned = abs(x) + least_normal;
    precise Fp lost = abs(x) - (aligned - least_normal);
    const Fp half_step = FP_POWER(1 - FP(BIAS) + FP_LIFT - FP(PRECISION));
    if (excess != 0 && lost == real_copysign(half_step, excess)) aligned += 2 * lost;
    const Fp subnormal =
        fp_with_high(aligned, (fp_high(aligned) - FP_LIFTED_NORMAL) | (fp_high(x) & FP_SIGN));
    const Fp normal = x * FP_POWER(-FP_LIFT);
    return fp_magnitude(x) < FP_LIFTED_NORMAL ? subnormal : normal;
}

// x * 2^exponent, for any exponent, where x is special or within 2^60 of 1.
precise Fp fp_scale(Fp x, int exponent, Fp excess) {
    const bool tiny = exponent < -FP_LIFT;
    const int total = clamp(exponent + (tiny ? FP_LIFT : 0), 2 - 2 * FP(BIAS), 2 * FP(BIAS));
    const Fp scaled = x * FP_POWER(total >> 1) * FP_POWER(total - (total >> 1));
    const Fp lowered = fp_lower(scaled, excess);
    return tiny ? lowered : scaled;
}

Fp fp_scale(Fp x, int exponent) { return fp_scale(x, exponent, Fp(0)); }

// x as fraction * 2^exponent, with 1 <= |fraction| < 2. A special x is its own fraction.
Fp fp_fraction(Fp x, out int exponent) {
    const bool subnormal = fp_is_under(x, 1 - FP(BIAS));
    const Fp lifted = fp_lift(x), normal = subnormal ? lifted : x;
    const uint high = fp_high(normal);
    exponent = int((high & FP(EXPONENT)) >> FP(SHIFT)) - FP(BIAS) - (subnormal ? FP_LIFT : 0);
    if (fp_is_zero(x)) exponent = FP_ZERO_EXPONENT;
    const Fp fraction = fp_with_high(normal, (high & ~FP(EXPONENT)) | FP_FIELD(0));
    return fp_is_special(x) ? x : fraction;
}

// x * 2^exponent for exponent <= 0, to be added to a number near 1. It stops short of underflow.
precise Fp fp_shrink(Fp x, int exponent) { return x * FP_POWER(max(exponent, 8 - FP(BIAS))); }

// x + y - sum, exactly, where sum is their rounded sum.
precise Fp fp_sum_error(Fp x, Fp y, Fp sum) {
    const Fp y_part = sum - x;
    return (x - (sum - y_part)) + (y - y_part);
}

// c - a * b with one rounding at most, where a * b is near c and nothing underflows.
precise Fp fp_residual(Fp c, Fp a, Fp b) {
    if (FUSES_PRODUCTS) return fma(a, -b, c);
    const Fp a_head = fp_rounded_head(a), a_tail = a - a_head;
    const Fp b_head = fp_rounded_head(b), b_tail = b - b_head;
    return c - a_head * b_head - a_head * b_tail - a_tail * b_head - a_tail * b_tail;
}

// As fp_reciprocal, for a positive x whose square is normal.
precise Fp fp_moderate_reciprocal(Fp x) {
    return SCALES_DIVISORS && FP(PRECISION) == FP32_PRECISION ? fp_rsqrt(x * x) : fp_reciprocal(x);
}

// -1 / x within 8 ULP, for a positive x, where both that and the result are normal.
precise Fp fp_negated_reciprocal(Fp x) {
    if (!SCALES_DIVISORS || FP(PRECISION) > FP32_PRECISION) return -fp_reciprocal(x);
    const Fp root = fp_rsqrt(x);
    return -root * root;
}

// x / y within a hair over half a ULP, so exact where it can be, for numbers of moderate size.
precise Fp fp_quotient(Fp x, Fp y) {
    const Fp reciprocal = fp_reciprocal(y), guess = x * reciprocal;
    return fma(fp_residual(x, guess, y), reciprocal, guess);
}

// Sets `rounded` to guess + step * scale, where the step is slightly uncertain, and says whether
// that could have changed the rounding.
bool fp_rounding_is_in_doubt(Fp guess, Fp step, Fp scale, out Fp rounded) {
    precise Fp one = fma(step, scale * (1 + 64 * FP(EPSILON)), guess);
    precise Fp other = fma(step, scale * (1 - 64 * FP(EPSILON)), guess);
    rounded = one;
    return one != other;
}
