// +, -, * and /, correctly rounded, with subnormals.

// `sum` is that of x and y as the device makes it.
precise Fp fp_mended_sum(Fp sum, Fp x, Fp y) {
    // Beside an operand above this, a subnormal is lost in rounding, and no sum is subnormal.
    const uint small = FP_FIELD(FP_LIFT - FP(BIAS));
    FP_IF_TINY((fp_magnitude(x) | fp_magnitude(y)) - 1 < small - 1) {
        sum = fp_lower(fp_lift(x) + fp_lift(y), Fp(0));
    }
    return sum;
}

precise Fp real_add(Fp x, Fp y) {
    precise Fp sum = x + y;
    return fp_mended_sum(sum, x, y);
}

precise Fp real_sub(Fp x, Fp y) {
    precise Fp difference = x - y;
    return fp_mended_sum(difference, x, real_neg(y));
}

precise Fp fp_multiply_fractions(Fp x, Fp y) {
    int x_exponent, y_exponent;
    const Fp a = fp_fraction(x, x_exponent), b = fp_fraction(y, y_exponent), product = a * b;
    const Fp excess = -fp_residual(abs(product), abs(a), abs(b));
    return fp_scale(product, x_exponent + y_exponent, excess);
}

precise Fp real_mul(Fp x, Fp y) {
    Fp product = x * y;
    // Masks make zeros common, so they take no branch.
    const bool normal = fp_is_normal(product), x_zero = fp_is_zero(x), y_zero = fp_is_zero(y);
    FP_IF_TINY(!normal && !x_zero && !y_zero) {
        FP_RARELY(fp_are_ordered(x, y)) product = fp_multiply_fractions(x, y);
    }
    return product;
}

precise Fp real_square(Fp x) {
    Fp square = x * x;
    FP_IF_TINY(fp_is_nonzero_under(x, -FP(BIAS) / 2)) square = fp_multiply_fractions(x, x);
    return square;
}

// Within 1.3 ULP.
Fp real_cube(Fp x) { return real_mul(real_square(x), x); }

// x / y where either is special. Swapping zero and infinity turns it into a product.
precise Fp fp_divide_special(Fp x, Fp y) {
    const bool swaps = fp_is_zero(y) || real_isinf(y);
    const Fp factor = fp_unflushable(fp_with_high(y, fp_high(y) ^ (swaps ? FP(EXPONENT) : 0)));
    return fp_unflushable(x) * factor;
}

precise Fp fp_divide_fractions(Fp x, Fp y) {
    int x_exponent, y_exponent;
    const Fp a = abs(fp_fraction(x, x_exponent)), b = abs(fp_fraction(y, y_exponent));
    const Fp near = fp_quotient(a, b), rest = fp_residual(a, near, b);
    const Fp other = fp_neighbour(near, rest > 0);
    precise Fp to_midpoint = 0.5 * (other - near) * b;
    const bool beyond = abs(rest) > abs(to_midpoint);
    const Fp quotient =
        fp_scale(beyond ? other : near, x_exponent - y_exponent, beyond ? -rest : rest);
    return fp_xor_sign(quotient, fp_high(x) ^ fp_high(y));
}

// Whether the residual of a quotient of two such numbers is safe from overflow and underflow.
bool fp_is_moderate(Fp x) {
    const int reach = (FP(BIAS) - FP(PRECISION) - 7) / 2;
    return fp_is_within(x, -reach, reach);
}

// The guess and the step are negated sizes, so that no instruction is spent on a sign until the end.
precise Fp real_div(Fp x, Fp y) {
    precise Fp reciprocal = fp_negated_reciprocal(abs(y)), guess = abs(x) * reciprocal;
    precise Fp step = fp_residual(abs(x), guess, -abs(y)) * reciprocal;
    Fp quotient;
    const bool doubt = fp_rounding_is_in_doubt(guess, step, Fp(1), quotient);
    quotient = fp_xor_sign(real_abs(quotient), fp_high(x) ^ fp_high(y));
    const bool x_zero = fp_is_zero(x), x_fits = fp_is_moderate(x), y_fits = fp_is_moderate(y);
    // With a fused product, whatever overflows makes the step a NaN, and so only small numbers matter.
    const bool y_is_normal = abs(reciprocal) < FP_POWER(FP(BIAS) - 2);
    const bool is_large = min(abs(x), abs(guess)) >= FP_POWER(2 * FP(PRECISION) - FP(BIAS));
    const bool fits = FUSES_PRODUCTS && FP(PRECISION) == FP32_PRECISION ? (is_large || x_zero) && y_is_normal : (x_fits || x_zero) && y_fits;
    FP_RARELY(doubt || !fits) {
        FP_RARELY(fp_is_special(x) || fp_is_special(y)) quotient = fp_divide_special(x, y);
        else quotient = fp_divide_fractions(x, y);
    }
    return quotient;
}

Fp real_reciprocal(Fp x) { return real_div(Fp(1), x); }

// Within a few ULP, for normal numbers. Vulkan promises that of its own division only in f32.
Fp quick_div(Fp x, Fp y) { return FP(PRECISION) > FP32_PRECISION ? real_div(x, y) : x / y; }
