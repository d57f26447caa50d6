// Square roots, and the length of a pair.

// Within about 1 ULP, for zero or a positive x of moderate size.
precise Fp fp_rough_root(Fp x) {
    const Fp inverse = fp_rsqrt(max(x, FP_POWER(-100))), guess = x * inverse;
    return fma(fma(-guess, guess, x), 0.5 * inverse, guess);
}

// Within a hair over half a ULP, so exact where it can be, for a positive x of moderate size.
precise Fp fp_root(Fp x) {
    const Fp inverse = fp_rsqrt(x), guess = x * inverse;
    return fma(fp_residual(x, guess, guess), 0.5 * inverse, guess);
}

bool fp_suits_root(Fp x) { return fp_is_within(x, 2 * FP(PRECISION) + 2 - FP(BIAS), FP(BIAS)); }

precise Fp fp_root_of_fraction(Fp x) {
    int exponent;
    const Fp fraction = fp_fraction(x, exponent), square = fraction * FP_POWER(exponent & 1);
    const Fp near = fp_root(square), rest = fp_residual(square, near, near);
    const Fp other = fp_neighbour(near, rest > 0);
    // The midpoint's square is larger than this by less than the last place of `rest`.
    precise Fp to_midpoint = (other - near) * near;
    return ((rest > to_midpoint) == (rest > 0) ? other : near) * FP_POWER(exponent >> 1);
}

// `result`, or NaN if x is below zero.
Fp fp_unless_negative(Fp result, Fp x) {
    const Fp nan = FP_NAN;
    return fp_is_below_zero(x) ? nan : result;
}

precise Fp real_sqrt(Fp x) {
    precise Fp size = abs(x), inverse = fp_rsqrt(size), guess = size * inverse;
    precise Fp step = fp_residual(size, guess, guess) * inverse;
    Fp root;
    const bool doubt = fp_rounding_is_in_doubt(guess, step, Fp(0.5), root);
    // Clamped values are often zero, which so takes no branch.
    const bool fits = fp_suits_root(x), is_zero = fp_is_zero(x);
    root = is_zero ? x : root;
    FP_RARELY((doubt || !fits) && !is_zero) {
        root = x;
        FP_RARELY(!fp_is_special(x)) root = fp_root_of_fraction(real_abs(x));
    }
    return fp_unless_negative(root, x);
}

// As quick_div.
Fp quick_sqrt(Fp x) { return FP(PRECISION) > FP32_PRECISION ? real_sqrt(x) : sqrt(x); }

precise Fp real_rsqrt(Fp x) {
    Fp inverse = fp_rsqrt(x);
    const bool is_ordinary = FUSES_PRODUCTS && FP(PRECISION) == FP32_PRECISION
                                 ? x >= FP_POWER(1 - FP(BIAS))
                                 : fp_high(x) - FP_FIELD(1 - FP(BIAS)) < FP(EXPONENT) - FP_FIELD(1 - FP(BIAS));
    FP_RARELY(!is_ordinary) {
        inverse = fp_rsqrt(abs(fp_lift(x))) * FP_POWER(FP_LIFT / 2);
        if (fp_is_special(x)) inverse = fp_divide_special(Fp(1), x);
        inverse = fp_unless_negative(inverse, x);
    }
    return inverse;
}

// A finite pair as a multiple of 2^exponent, with its larger part in [1, 2). The smaller part is
// kept only as well as a sum needs it.
Fp2 fp_pair_fraction(Fp2 pair, out int exponent) {
    int x_exponent, y_exponent;
    const Fp x = fp_fraction(pair.x, x_exponent), y = fp_fraction(pair.y, y_exponent);
    exponent = max(x_exponent, y_exponent);
    return Fp2(fp_shrink(x, x_exponent - exponent), fp_shrink(y, y_exponent - exponent));
}

precise Fp fp_norm(Fp2 pair) { return pair.x * pair.x + pair.y * pair.y; }

precise Fp real_hypot(Fp x, Fp y) {
    const Fp norm = fp_norm(Fp2(x, y));
    Fp size = fp_root(norm);
    FP_RARELY(!fp_suits_root(norm)) {
        size = 0;
        FP_RARELY(!fp_are_zeros(x, y)) {
            int exponent;
            const Fp root = fp_root(fp_norm(fp_pair_fraction(Fp2(x, y), exponent)));
            size = fp_scale(root, exponent);
            if (!fp_are_ordered(x, y)) size = FP_NAN;
            if (real_isinf(x) || real_isinf(y)) size = FP_INFINITY;
        }
    }
    return size;
}
