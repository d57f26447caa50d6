// Integer arithmetic with NumPy's results where GLSL's are undefined: quotients round down, and
// dividing by 0 gives 0; shifts by too much, or by less than nothing, shift everything out.
// An i64 or u64 is a uvec2, low word first.

uvec2 negated64(uvec2 x) {
    return add64(~x, uvec2(1, 0));
}

bool is_negative64(uvec2 x) {
    return int(x.y) < 0;
}

uvec2 magnitude64(uvec2 x) {
    return is_negative64(x) ? negated64(x) : x;
}

bool is_below64(uvec2 x, uvec2 y) {
    return x.y < y.y || (x.y == y.y && x.x < y.x);
}

bool is_less64(uvec2 x, uvec2 y) {
    return is_below64(x ^ uvec2(0, 0x80000000u), y ^ uvec2(0, 0x80000000u));
}

uvec2 product64(uvec2 x, uvec2 y) {
    uint high, low;
    umulExtended(x.x, y.x, high, low);
    return uvec2(low, high + x.x * y.y + x.y * y.x);
}

// For these two, `count` is below 64.
uvec2 shifted_left64(uvec2 x, uint count) {
    const uint n = count & 31;
    return count < 32 ? uvec2(x.x << n, x.y << n | x.x >> 1 >> (31 - n)) : uvec2(0, x.x << n);
}

uvec2 shifted_right64(uvec2 x, uint count) {
    const uint n = count & 31;
    return count < 32 ? uvec2(x.x >> n | x.y << 1 << (31 - n), x.y >> n) : uvec2(x.y >> n, 0);
}

int highest_bit64(uvec2 x) {
    return x.y != 0 ? 32 + findMSB(x.y) : findMSB(x.x);
}

// These four give the quotient and then the remainder.
uvec2 divided32(uint x, uint y) {
    const uint quotient = x / max(y, 1);
    return y == 0 ? uvec2(0) : uvec2(quotient, x - quotient * y);
}

uvec2 divided_signed32(int x, int y) {
    const uvec2 both = divided32(x < 0 ? -uint(x) : uint(x), y < 0 ? -uint(y) : uint(y));
    const bool signs_differ = (x ^ y) < 0;
    const uvec2 truncated = uvec2(signs_differ ? -both.x : both.x, x < 0 ? -both.y : both.y);
    return signs_differ && both.y != 0 ? truncated + uvec2(-1, y) : truncated;
}

uvec4 divided64(uvec2 rest, uvec2 divisor) {
    uvec2 quotient = uvec2(0);
    if (divisor == uvec2(0)) return uvec4(0);
    if ((rest.y | divisor.y) == 0) {
        const uvec2 both = divided32(rest.x, divisor.x);
        quotient.x = both.x, rest.x = both.y;
    }
    [[dont_unroll]] for (int bit = highest_bit64(rest) - highest_bit64(divisor); bit >= 0; bit--) {
        const uvec2 part = shifted_left64(divisor, bit);
        if (!is_below64(rest, part)) {
            rest = add64(rest, negated64(part));
            quotient |= shifted_left64(uvec2(1, 0), bit);
        }
    }
    return uvec4(quotient, rest);
}

uvec4 divided_signed64(uvec2 x, uvec2 y) {
    const uvec4 both = divided64(magnitude64(x), magnitude64(y));
    const uvec2 quotient = both.xy, rest = is_negative64(x) ? negated64(both.zw) : both.zw;
    if (!is_negative64(x ^ y)) return uvec4(quotient, rest);
    return rest == uvec2(0) ? uvec4(negated64(quotient), rest) : uvec4(~quotient, add64(rest, y));
}

uvec2 power64(uvec2 base, uvec2 exponent) {
    uvec2 power = uvec2(1, 0);
    [[dont_unroll]] for (; exponent != uvec2(0); exponent = shifted_right64(exponent, 1)) {
        if ((exponent.x & 1) != 0) power = product64(power, base);
        base = product64(base, base);
    }
    return power;
}

// A negative power is the true one rounded toward zero, and 0 for a base of 0.
uvec2 power_signed64(uvec2 base, uvec2 exponent) {
    if (is_negative64(exponent)) {
        if (magnitude64(base) != uvec2(1, 0)) return uvec2(0);
        exponent &= uvec2(1, 0);
    }
    return power64(base, exponent);
}

uvec2 extended64(uint x) {
    return uvec2(x, int(x) >> 31);
}
