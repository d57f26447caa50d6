// The circular functions and their inverses.

// The angle that fp_reduce_angle returns, for any x >= 1/2.
precise Fp2 fp_reduce_large_angle(Fp x, out int quadrant) {
    Fp4 parts;
    quadrant = fp_quarter_turns(x, parts);
    const Fp upper = parts.x + parts.y, sum = upper + parts.z, head = fp_head(sum);
    const Fp lost = (parts.x - upper + parts.y) + (upper - sum + parts.z) + parts.w;
    const Fp rest = head * (FP(HALF_PI_SECOND) + FP(HALF_PI_THIRD));
    const Fp tail = fma((sum - head) + lost, FP(HALF_PI), rest);
    return Fp2(head * FP(HALF_PI_FIRST), real_isfinite(x) ? tail : FP_NAN);
}

// |x| as quadrant * pi / 2 + an angle within about pi / 4 of zero, which has a head and a tail.
precise Fp2 fp_reduce_angle(Fp x, out int quadrant) {
    precise Fp size = abs(x), sum = fma(size, FP(TWO_OVER_PI), FP(ROUNDER));
    const Fp count = sum - FP(ROUNDER);
    quadrant = fp_rounder_count(sum);
    precise Fp2 parts = Fp2(size - count * FP(HALF_PI_FIRST) - count * FP(HALF_PI_SECOND),
                            count * -FP(HALF_PI_THIRD));
    // The first part is exact while the count fits in half the precision. Very near a multiple of
    // pi / 2, the second is too coarse.
    precise Fp angle = parts.x + parts.y, least = size * (0.5 * FP(EPSILON));
    const bool large = fp_magnitude(x) >= fp_high(Fp(1.5 * (1 << FP(PRECISION) / 2)));
    FP_RARELY(large || abs(angle) < least) {
        parts = fp_reduce_large_angle(size, quadrant);
        angle = parts.x + parts.y;
    }
    return Fp2(angle, (parts.x - angle) + parts.y);
}

// sin(quadrant * pi / 2 + r).
precise Fp fp_sine_in_quadrant(Fp r, int quadrant) {
    const Fp z = r * r;
    const Fp sine = fma(fp_sin_series(z), z * r, r), cosine = fma(fp_cos_series(z), z, Fp(1));
    return fp_xor_sign((quadrant & 1) == 0 ? sine : cosine, uint(quadrant) << 30);
}

// The cosine and the sine.
Fp2 fp_on_circle(Fp x) {
    int quadrant;
    const Fp r = fp_reduce_angle(x, quadrant).x;
    const Fp sine = fp_xor_sign(fp_sine_in_quadrant(r, quadrant), fp_high(x));
    return Fp2(fp_sine_in_quadrant(r, quadrant + 1), fp_or_tiny_argument(sine, x));
}

Fp real_cos(Fp x) { return fp_on_circle(x).x; }
Fp real_sin(Fp x) { return fp_on_circle(x).y; }

precise Fp real_tan(Fp x) {
    int quadrant;
    const Fp2 r = fp_reduce_angle(x, quadrant);
    const Fp z = r.x * r.x;
    const Fp tangent = r.x + fma(fp_tan_series(z), z * r.x, fma(r.y, z, r.y));
    const Fp turned = -fp_reciprocal(tangent);
    return fp_or_tiny_argument(fp_xor_sign((quadrant & 1) == 0 ? tangent : turned, fp_high(x)), x);
}

// As a head and a tail: asin(|x|) up to 1/2, and above that acos(|x|) / 2. NaN beyond 1.
precise Fp2 fp_arcsine(Fp x) {
    const Fp size = abs(x), far_square = fma(size, Fp(-0.5), Fp(0.5));
    const Fp far = fp_rough_root(far_square), near_square = size * size, nan = FP_NAN;
    const Fp z = size <= 0.5 ? near_square : far_square;
    const Fp sine = size <= 0.5 ? size : size > 1 ? nan : far;
    return Fp2(sine, fp_asin_series(z) * (z * sine));
}

// quarters * pi / 2 + factor * (head + tail), where both products are exact.
precise Fp fp_from_quarter(Fp quarters, Fp factor, Fp2 angle) {
    precise Fp head = fma(factor, angle.x, quarters * FP(HALF_PI));
    return head + fma(factor, angle.y, quarters * FP(HALF_PI_TAIL));
}

Fp real_asin(Fp x) {
    const bool near = abs(x) <= 0.5;
    return fp_odd_result(fp_from_quarter(Fp(near ? 0 : 1), Fp(near ? 1 : -2), fp_arcsine(x)), x);
}

Fp real_acos(Fp x) {
    const bool near = abs(x) <= 0.5, negative = real_signbit(x);
    const Fp factor = fp_xor_sign(near ? Fp(-1) : Fp(2), fp_high(x));
    return fp_from_quarter(near ? Fp(1) : negative ? Fp(2) : Fp(0), factor, fp_arcsine(x));
}

// atan(x) as a head and a tail, for |x| <= 1. The diagonal's angle is correctly rounded.
precise Fp2 fp_arctangent(Fp x) {
    const Fp tail = fp_atan_series(x * x) * (x * x * x);
    return Fp2(x, x == 1 ? 0.5 * FP(HALF_PI) - 1 + 0.5 * FP(HALF_PI_TAIL) : tail);
}

precise Fp real_atan(Fp x) {
    const bool steep = abs(x) > 1;
    const Fp size = min(abs(x), FP_POWER(100)), inverse = fp_reciprocal(size);
    const Fp2 angle = fp_arctangent(steep ? -inverse : size);
    return fp_odd_result(fp_from_quarter(steep ? Fp(1) : Fp(0), Fp(1), angle), x);
}

// Within 1.5 ULP, for numbers of moderate size.
precise Fp fp_rough_quotient(Fp x, Fp y) {
    const Fp reciprocal = fp_reciprocal(y), guess = x * reciprocal;
    return fma(fma(-guess, y, x), reciprocal, guess);
}

// small / large, for any 0 <= small <= large, where 0 / 0 is 0 and infinity / infinity is 1.
Fp fp_slope(Fp small, Fp large) {
    Fp slope = fp_rough_quotient(small, large);
    const bool small_fits = fp_is_moderate(small), large_fits = fp_is_moderate(large);
    FP_RARELY(!small_fits || !large_fits) {
        slope = real_isnan(large) ? large : Fp(real_isinf(small) ? 1 : 0);
        FP_RARELY(!fp_is_zero(small) && real_isfinite(large)) {
            int small_exponent, large_exponent;
            const Fp a = fp_fraction(small, small_exponent), b = fp_fraction(large, large_exponent);
            slope = fp_scale(fp_rough_quotient(a, b), small_exponent - large_exponent);
        }
    }
    return slope;
}

Fp real_atan2(Fp y, Fp x) {
    const bool steep = fp_is_smaller(x, y), backward = real_signbit(x);
    const Fp slope = fp_slope(real_abs(steep ? x : y), real_abs(steep ? y : x));
    const Fp quarters = steep ? Fp(1) : backward ? Fp(2) : Fp(0);
    const Fp angle =
        fp_from_quarter(quarters, steep != backward ? Fp(-1) : Fp(1), fp_arctangent(slope));
    return real_copysign(steep || backward ? angle : fp_or_tiny_argument(angle, slope), y);
}
