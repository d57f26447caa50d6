// Complex numbers, as pairs of a real and an imaginary part. Special values follow NumPy.

Fp2 complex_add(Fp2 x, Fp2 y) { return Fp2(real_add(x.x, y.x), real_add(x.y, y.y)); }
Fp2 complex_sub(Fp2 x, Fp2 y) { return Fp2(real_sub(x.x, y.x), real_sub(x.y, y.y)); }
Fp complex_abs(Fp2 x) { return real_hypot(x.x, x.y); }
Fp complex_angle(Fp2 x) { return real_atan2(x.y, x.x); }

Fp2 fp_fractions(Fp2 x, out ivec2 exponents) {
    int first, second;
    const Fp2 fractions = Fp2(fp_fraction(x.x, first), fp_fraction(x.y, second));
    exponents = ivec2(first, second);
    return fractions;
}

Fp2 fp_scale(Fp2 x, ivec2 exponents) {
    return Fp2(fp_scale(x.x, exponents.x), fp_scale(x.y, exponents.y));
}

// The sum of terms * 2^exponents, as a multiple of 2^exponent.
precise Fp fp_scaled_sum(Fp2 terms, ivec2 exponents, out int exponent) {
    exponent = max(exponents.x, exponents.y);
    return fp_shrink(terms.x, exponents.x - exponent) + fp_shrink(terms.y, exponents.y - exponent);
}

// The product of two numbers whose parts each have an exponent of their own.
precise Fp2 fp_scaled_product(Fp2 x, ivec2 x_exponents, Fp2 y, ivec2 y_exponents,
                              out ivec2 exponents) {
    int first, second;
    const Fp re = fp_scaled_sum(x * Fp2(y.x, -y.y), x_exponents + y_exponents, first);
    const Fp im = fp_scaled_sum(x * Fp2(y.y, y.x),
                                x_exponents + ivec2(y_exponents.y, y_exponents.x), second);
    exponents = ivec2(first, second);
    return Fp2(re, im);
}

// One less than the magnitude of the least part that is not zero.
uint fp_least_part(Fp2 x) { return min(fp_magnitude(x.x) - 1, fp_magnitude(x.y) - 1); }

bool fp_is_finite_pair(Fp2 x) {
    const bool first = real_isfinite(x.x), second = real_isfinite(x.y);
    return first && second;
}

precise Fp2 fp_plain_product(Fp2 x, Fp2 y) {
    return Fp2(x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x);
}

precise Fp2 complex_mul(Fp2 x, Fp2 y) {
    Fp2 product = fp_plain_product(x, y);
    // Products of larger parts are normal, and so are their differences.
    const uint small = FP_FIELD((FP(PRECISION) - FP(BIAS)) / 2);
    const bool is_small = !KEEPS_SUBNORMALS && min(fp_least_part(x), fp_least_part(y)) < small;
    const bool is_finite = fp_is_finite_pair(product);
    // Beside a finite part, one of its two products may have overflowed.
    FP_RARELY(is_small || !is_finite)
        if (is_small || (fp_is_finite_pair(x) && fp_is_finite_pair(y))) {
            ivec2 x_exponents, y_exponents, exponents;
            const Fp2 a = fp_fractions(x, x_exponents), b = fp_fractions(y, y_exponents);
            product = fp_scaled_product(a, x_exponents, b, y_exponents, exponents);
            product = fp_scale(product, exponents);
        }
    return product;
}

Fp2 complex_square(Fp2 x) { return complex_mul(x, x); }

// x / y for a moderate y > 0, and an x that is moderate or special.
Fp2 fp_quotient(Fp2 x, Fp y) {
    const Fp re = fp_quotient(x.x, y), im = fp_quotient(x.y, y);
    return Fp2(fp_is_special(x.x) ? x.x : re, fp_is_special(x.y) ? x.y : im);
}

// x / y for a y that is not finite. These are the NaNs and the zeros that NumPy's method gives.
Fp2 fp_divide_by_infinite(Fp2 x, Fp2 y, bool steep) {
    const bool is_zero = real_isfinite(x.x) && real_isfinite(x.y) && fp_are_ordered(y.x, y.y) &&
                         real_isfinite(steep ? y.x : y.y);
    const Fp2 turned = Fp2(x.y, real_neg(x.x)), lead = steep ? turned : x, other = steep ? x : turned;
    const uvec2 ties = uvec2(fp_high(other.x), fp_high(other.y)) ^ fp_high(y.x) ^ fp_high(y.y);
    const uvec2 signs = uvec2(fp_high(lead.x) & (fp_is_zero(lead.x) ? ties.x : FP_SIGN),
                              fp_high(lead.y) & (fp_is_zero(lead.y) ? ties.y : FP_SIGN)) ^
                        fp_high(steep ? y.y : y.x);
    return is_zero ? Fp2(fp_xor_sign(Fp(0), signs.x), fp_xor_sign(Fp(0), signs.y)) : Fp2(FP_NAN);
}

// x * conjugate / |conjugate|^2, whatever the exponents.
precise Fp2 fp_divide_scaled(Fp2 x, Fp2 conjugate) {
    ivec2 x_exponents, y_exponents, exponents;
    const Fp2 a = fp_fractions(x, x_exponents), b = fp_fractions(conjugate, y_exponents);
    int norm_exponent;
    const Fp norm = fp_scaled_sum(b * b, 2 * y_exponents, norm_exponent);
    const Fp2 product = fp_scaled_product(a, x_exponents, b, y_exponents, exponents);
    if (fp_are_zeros(b.x, b.y)) return a * FP_INFINITY;
    return fp_scale(fp_quotient(product, norm), exponents - norm_exponent);
}

Fp2 fp_xor_sign(Fp2 x, uint sign) { return Fp2(fp_xor_sign(x.x, sign), fp_xor_sign(x.y, sign)); }

// Whether products of four such parts stay moderate.
bool fp_is_mild(Fp2 x) {
    const int reach = (FP(BIAS) - FP(PRECISION) - 7) / 4;
    return fp_least_part(x) >= FP_FIELD(-reach) &&
           max(fp_magnitude(x.x), fp_magnitude(x.y)) < FP_FIELD(reach);
}

precise Fp2 complex_div(Fp2 x, Fp2 y) {
    // Making the divisor's larger part positive gives zeros the signs that they have in NumPy.
    const bool steep = fp_is_smaller(y.x, y.y), by_zero = fp_are_zeros(y.x, y.y);
    const uint sign = by_zero ? 0 : fp_high(steep ? y.y : y.x);
    const Fp2 conjugate = fp_xor_sign(Fp2(y.x, real_neg(y.y)), sign);
    Fp2 quotient = fp_quotient(fp_plain_product(x, conjugate), fp_norm(y));
    const bool x_fits = fp_is_mild(x), y_fits = fp_is_mild(y);
    FP_RARELY(!x_fits || !y_fits || by_zero) {
        if (!real_isfinite(y.x) || !real_isfinite(y.y)) return fp_divide_by_infinite(x, y, steep);
        quotient = fp_divide_scaled(x, conjugate);
    }
    return fp_xor_sign(quotient, sign);
}

Fp2 complex_reciprocal(Fp2 x) {
    if (fp_are_zeros(x.x, x.y)) return Fp2(FP_NAN);
    const Fp2 inverse = complex_div(Fp2(1, 0), x);
    return Fp2(real_copysign(inverse.x, x.x), real_copysign(inverse.y, real_neg(x.y)));
}

Fp2 complex_sign(Fp2 x) {
    if (real_isinf(x.x)) return real_isinf(x.y) ? Fp2(FP_NAN) : Fp2(real_sign(x.x), 0);
    if (real_isinf(x.y)) return Fp2(0, real_sign(x.y));
    if (!fp_are_ordered(x.x, x.y)) return Fp2(FP_NAN);
    if (fp_are_zeros(x.x, x.y)) return Fp2(0);
    int exponent;
    ivec2 exponents;
    const Fp size = fp_root(fp_norm(fp_pair_fraction(x, exponent)));
    const Fp2 direction = fp_quotient(fp_fractions(x, exponents), size);
    return fp_scale(direction, exponents - exponent);
}

precise Fp2 complex_exp(Fp2 x) {
    if (real_isinf(x.x) && !real_isfinite(x.y)) {
        return real_signbit(x.x) ? Fp2(0, real_copysign(Fp(0), x.y)) : Fp2(x.x, FP_NAN);
    }
    // The exponential may overflow where its product with a sine does not, so it is scaled last.
    int count, sine_exponent;
    const Fp limit = 2.5 * FP(BIAS), re = real_isnan(x.x) ? x.x : clamp(x.x, -limit, limit);
    const Fp near_one = fp_reduced_exp(fp_reduce_by_ln2(re, count));
    const Fp2 circle = fp_on_circle(x.y);
    const Fp sine = fp_fraction(circle.y, sine_exponent);
    const Fp2 result = fp_scale(near_one * Fp2(circle.x, sine), count + ivec2(0, sine_exponent));
    return Fp2(result.x, fp_is_zero(x.y) ? x.y : result.y);
}

precise Fp2 complex_log(Fp2 x) {
    int exponent;
    const Fp2 pair = fp_pair_fraction(x, exponent), squares = pair * pair;
    // Near the unit circle, the result is made of what the norm loses to rounding.
    const Fp norm = squares.x + squares.y;
    const Fp lost = fp_sum_error(squares.x, squares.y, norm) -
                    (fp_residual(squares.x, pair.x, pair.x) + fp_residual(squares.y, pair.y, pair.y));
    const int doublings = int(fp_high(norm) - FP(ROOT_HALF)) >> FP(SHIFT);
    const Fp scale = FP_POWER(-doublings), f = (norm * scale - 1) + lost * scale;
    Fp re = 0.5 * fp_log_sum(Fp(doublings + 2 * exponent), f, fp_log_rest(f));
    if (fp_are_zeros(x.x, x.y)) re = -FP_INFINITY;
    if (!fp_are_ordered(x.x, x.y)) re = FP_NAN;
    if (real_isinf(x.x) || real_isinf(x.y)) re = FP_INFINITY;
    return Fp2(re, complex_angle(x));
}

precise Fp2 complex_sqrt(Fp2 x) {
    int exponent, y_exponent;
    const Fp2 pair = fp_pair_fraction(x, exponent);
    const Fp mean = (abs(pair.x) + fp_root(fp_norm(pair))) * FP_POWER((exponent & 1) - 1);
    const Fp root = fp_root(mean), y = abs(fp_fraction(x.y, y_exponent));
    Fp large = root * FP_POWER(exponent >> 1);
    Fp small = fp_scale(fp_quotient(y, root), y_exponent - (exponent >> 1) - 1);
    if (fp_are_zeros(x.x, x.y)) large = small = 0;
    if (!fp_are_ordered(x.x, x.y)) large = small = FP_NAN;
    if (real_isinf(x.x)) large = FP_INFINITY, small = real_isnan(x.y) ? x.y : Fp(0);
    if (real_isinf(x.y)) large = small = FP_INFINITY;
    const bool left = fp_is_below_zero(x.x);
    return Fp2(left ? small : large, real_copysign(left ? large : small, x.y));
}

// x^count for count > 0, by repeated squaring.
Fp2 fp_whole_power(Fp2 x, int count) {
    Fp2 power = x;
    // Each bit below the first asks for a squaring, and then for a product if it is set.
    [[dont_unroll]] for (int step = 2 * findMSB(count) - 1; step >= 0; step--) {
        const bool squares = (step & 1) != 0;
        power = complex_mul(power, squares ? power : x);
        if (squares && (count >> (step >> 1) & 1) == 0) step--;
    }
    return power;
}

Fp2 complex_pow(Fp2 x, Fp2 y) {
    if (fp_are_zeros(y.x, y.y)) return Fp2(1, 0);
    if (fp_are_zeros(x.x, x.y)) return real_lt(Fp(0), y.x) ? Fp2(0) : Fp2(FP_NAN);
    if (fp_is_zero(y.y) && fp_is_within(y.x, 0, 7) && abs(y.x) < 100 && floor(y.x) == y.x) {
        const Fp2 power = fp_whole_power(x, int(abs(y.x)));
        if (y.x > 0) return power;
        // The inverse of a power that has left the normal numbers may be in range.
        const bool is_normal = fp_is_finite_pair(power) && (fp_is_normal(power.x) || fp_is_normal(power.y));
        if (is_normal || !fp_is_finite_pair(x)) return complex_div(Fp2(1, 0), power);
    }
    return complex_exp(complex_mul(y, complex_log(x)));
}
