// x^y as exp(y log x). The exponential magnifies the logarithm's error by up to BIAS, so that is
// carried as a head and a tail, in steps whose products are exact.

// count * ln 2 + log(1 + f), as a head of half the precision and a tail.
precise Fp2 fp_fine_log(Fp count, Fp f) {
    // log(1 + f) = 2 (s + s^3 / 3 + ...), where s = f / (2 + f).
    const Fp reciprocal = fp_reciprocal(2 + f), s_head = fp_head(f * reciprocal);
    const Fp f_head = fp_head(f), twice = 2 * s_head;
    const Fp s_tail = (f - twice - s_head * f_head - s_head * (f - f_head)) * reciprocal;
    const Fp s = s_head + s_tail, z = s * s;

    const Fp square = s_head * s_head, third_head = fp_head(square * FP(THIRD));
    const Fp third_tail = (square - 3 * third_head) * FP(THIRD), cubic = twice * third_head;
    Fp rest = fma(fp_fine_atanh_series(z), z * z * s, s_head * third_tail);
    rest += fma(s * s_head, s_tail, s_tail);

    const Fp whole = count * FP(LN2_HEAD), head = fp_head(whole + twice + cubic);
    return Fp2(head, (whole - head + twice + cubic) + fma(rest, Fp(2), count * FP(LN2_TAIL)));
}

// |x|^y.
precise Fp fp_power_of_size(Fp x, Fp y) {
    Fp count;
    const Fp f = fp_reduce_for_log(x, count), y_head = fp_head(y);
    const Fp2 logarithm = fp_fine_log(count, f);
    const Fp head = y_head * logarithm.x, tail = fma(y - y_head, logarithm.x, y * logarithm.y);
    Fp estimate = head + tail;
    FP_RARELY(!real_isfinite(estimate)) {
        // Only the sign of the logarithm matters now.
        estimate = fp_unflushable(y) * (count + f) * FP_INFINITY;
        if (fp_is_zero(y) || real_eq(x, Fp(1)) || (abs(x) == 1 && real_isinf(y))) return Fp(1);
    }
    return fp_fine_exp(head, tail, estimate);
}

precise Fp real_pow(Fp x, Fp y) {
    FP_RARELY(fp_has_same_bits(y, Fp(2))) return real_square(x);
    FP_RARELY(fp_has_same_bits(y, Fp(3))) return real_cube(x);
    Fp result = fp_power_of_size(x, y);
    FP_AT_TIMES(real_signbit(x)) {
        precise Fp kept = fp_unflushable(y), halved = 0.5 * kept;
        const bool whole = floor(kept) == kept, odd = whole && floor(halved) != halved;
        result = fp_xor_sign(result, odd ? FP_SIGN : 0);
        if (!whole && !fp_is_special(x)) result = FP_NAN;
    }
    return fp_has_same_bits(y, Fp(1)) ? x : result;
}
