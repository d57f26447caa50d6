// Partial sums and products that neither overflow nor flush. They round as plain ones would if the
// type's exponent had no bounds. Sums take no branch, so all data runs at the same speed.

#ifndef FP_HEADROOM
// No array has 2^FP_HEADROOM elements.
#define FP_HEADROOM 32
#endif

// A sum is taken twice, by plain additions: of terms that are scaled up until none is subnormal,
// and of terms that are scaled down until no sum of them overflows. The first serves if it is finite.
Fp sum_fine(Fp x) { return fp_lift(x, FP(PRECISION)); }
precise Fp sum_fine_of_normal(Fp x) { return x * FP_POWER(FP(PRECISION)); }
precise Fp sum_coarse(Fp x) { return x * FP_POWER(-FP_HEADROOM); }
precise Fp sum_coarse_of_fine(Fp fine) { return fine * FP_POWER(-FP(PRECISION) - FP_HEADROOM); }

// It is exact, since a sum has no bits below those of its terms.
precise Fp fp_from_fine(Fp fine) {
    const uint least = FP_FIELD(1 - FP(BIAS) + FP(PRECISION));
    const Fp aligned = abs(fine) + fp_with_high(Fp(0), least);
    const Fp subnormal = fp_with_high(aligned, fp_high(aligned) - least | fp_high(fine) & FP_SIGN);
    const Fp normal = fine * FP_POWER(-FP(PRECISION));
    return abs(fine) < fp_with_high(Fp(0), least) ? subnormal : normal;
}

precise Fp sum_value(Fp fine, Fp coarse) {
    const Fp small = fp_from_fine(fine), large = coarse * FP_POWER(FP_HEADROOM);
    return real_isfinite(fine) ? small : large;
}

precise Fp sum_mean(Fp fine, Fp coarse, Fp count) {
    const bool is_fine = real_isfinite(fine);
    const Fp mean = real_div(is_fine ? fp_from_fine(fine) : coarse, count);
    const Fp large = mean * FP_POWER(FP_HEADROOM);
    return is_fine ? mean : large;
}

// Of the first two, three or four. With `averages`, their mean.
precise Fp sum_of_few(Fp4 terms, const int count, const bool averages) {
    Fp sum = terms.x;
    bool has_tiny = fp_is_nonzero_under(terms.x, FP(PRECISION) - FP(BIAS));
    for (int i = 1; i < count; i++) {
        const bool is_tiny = fp_is_nonzero_under(terms[i], FP(PRECISION) - FP(BIAS));
        has_tiny = has_tiny || is_tiny;
        sum += terms[i];
    }
    bool needs_range = !real_isfinite(sum);
    FP_IF_TINY(has_tiny) needs_range = true;
    if (averages) sum = real_div(sum, Fp(count));
    FP_RARELY(needs_range) {
        Fp fine = sum_fine(terms.x), coarse = sum_coarse(terms.x);
        for (int i = 1; i < count; i++) fine += sum_fine(terms[i]), coarse += sum_coarse(terms[i]);
        sum = averages ? sum_mean(fine, coarse, Fp(count)) : sum_value(fine, coarse);
    }
    return sum;
}

// Squares span twice the range, and so take three sums, as in Blue's norm. These are the first two.
#define FP_ROOT_RANGE ((FP(BIAS) + 1) / 2)
precise Fp2 squares_fine(Fp x) {
    const Fp2 terms = Fp2(sum_fine(x) * FP_POWER(FP_ROOT_RANGE), x);
    return terms * terms;
}

precise Fp squares_coarse(Fp x) {
    const Fp term = x * FP_POWER(-FP_ROOT_RANGE - FP_HEADROOM);
    return term * term;
}

precise Fp squares_mean(Fp2 fine, Fp coarse, Fp count, bool takes_root) {
    const bool is_small = real_isfinite(fine.x), is_large = !real_isfinite(fine.y);
    int exponent;
    const Fp fraction = fp_fraction(is_small ? fine.x : is_large ? coarse : fine.y, exponent);
    const int of_root = (exponent >> 1) + (is_small   ? -FP(PRECISION) - FP_ROOT_RANGE
                                           : is_large ? FP_ROOT_RANGE + FP_HEADROOM
                                                      : 0);
    const Fp mean = real_div(fraction * FP_POWER(exponent & 1), count);
    return takes_root ? fp_scale(real_sqrt(mean), of_root) : fp_scale(mean, 2 * of_root);
}
#undef FP_ROOT_RANGE

// A product keeps a power of two, as an i64, apart from its digits. A few dozen digits may be
// multiplied before the result is normalized. A real number comes with an imaginary part of 0.
precise Fp2 product_normalized(Fp2 x, out int exponent) {
    const uint field = max(fp_high(x.x) & FP(EXPONENT), fp_high(x.y) & FP(EXPONENT)) >> FP(SHIFT);
    exponent = min(int(field), 2 * FP(BIAS) - 1) - FP(BIAS);
    return x * FP_POWER(-exponent);
}

// As that, for a factor, which may be subnormal.
Fp2 product_factor(Fp2 x, out int exponent) {
    const bool is_small = (fp_magnitude(x.x) | fp_magnitude(x.y)) < FP_FIELD(1);
    const Fp2 lifted = Fp2(sum_fine(x.x), sum_fine(x.y));
    const Fp2 digits = product_normalized(mix(x, lifted, bvec2(is_small)), exponent);
    exponent -= is_small ? FP(PRECISION) : 0;
    return digits;
}

precise Fp2 product_value(Fp2 digits, uvec2 exponent) {
    const int far = 4 * FP(BIAS), low = int(exponent.x), high = int(exponent.y);
    Fp2 value = digits * FP_POWER(low);
    FP_RARELY(high != low >> 31 || uint(low + FP_LIFT) >= 2 * FP_LIFT)
        value = fp_scale(digits, ivec2(high == low >> 31 ? clamp(low, -far, far) : high < 0 ? -far : far));
    return value;
}
