// Conversions between types, in integers wherever Vulkan leaves rounding or denormals open.
// To an integer they round toward zero and saturate, and NaN gives 0.

// `digits` is the significand's length, and `bias` that of the exponent.
uvec2 float_bits_of_integer(uvec2 magnitude, bool is_negative, uint digits, uint bias) {
    if (magnitude == uvec2(0)) return uvec2(0);
    const uint highest = highest_bit64(magnitude);
    const uvec2 raised = shifted_left64(magnitude, 63 - highest);
    const uvec2 kept = shifted_right64(raised, 64 - digits), lost = shifted_left64(raised, digits);
    const bool rounds_up = is_below64(uvec2(0, 0x80000000u), lost | uvec2(kept.x & 1, 0));
    const uint sign_and_exponent = (is_negative ? 2 * bias + 2 : 0) + bias + highest - 1;
    return add64(add64(kept, uvec2(rounds_up, 0)),
                 shifted_left64(uvec2(sign_and_exponent, 0), digits - 1));
}

uint f32_bits_of_i64(uvec2 x) {
    return float_bits_of_integer(magnitude64(x), is_negative64(x), 24, 127).x;
}

uvec2 f64_bits_of_i64(uvec2 x) {
    return float_bits_of_integer(magnitude64(x), is_negative64(x), 53, 1023);
}

// Each half is exact, so the only rounding is the sum's.
float f32_of_halves(float high, uint x) {
    precise float sum = high * 65536.0 + float(x & 0xffff);
    return sum;
}

// `fraction` has the digits after the leading 1, from bit 62 down. It gives an i64 or a u64.
uvec2 long_of_float(uvec2 fraction, int exponent, bool is_negative, bool is_nan, const bool is_signed) {
    if (is_nan || exponent < 0 || (is_negative && !is_signed)) return uvec2(0);
    if (exponent > (is_signed ? 62 : 63))
        return is_negative ? uvec2(0, 0x80000000u) : uvec2(~0u, is_signed ? 0x7fffffffu : ~0u);
    const uvec2 magnitude = shifted_right64(fraction | uvec2(0, 0x80000000u), 63 - exponent);
    return is_negative ? negated64(magnitude) : magnitude;
}

uvec2 long_of_f32(uvec4 bits, const bool is_signed) {
    return long_of_float(uvec2(0, bits.x << 8), int(bits.x >> 23 & 0xff) - 127, int(bits.x) < 0,
                         bits.x << 1 > 0xff000000u, is_signed);
}

uvec2 long_of_f64(uvec4 bits, const bool is_signed) {
    return long_of_float(shifted_left64(bits.xy, 11), int(bits.y >> 20 & 0x7ff) - 1023,
                         is_negative64(bits.xy), (bits.y << 1 | min(bits.x, 1)) > 0xffe00000u,
                         is_signed);
}

uint saturated_to_i32(uvec2 x) {
    return x == extended64(x.x) ? x.x : is_negative64(x) ? 0x80000000u : 0x7fffffffu;
}

uint saturated_to_u32(uvec2 x) {
    return x.y == 0 ? x.x : ~0u;
}

// For the types of 8 and 16 bits, whose limits are exact in f32, so that clamping can come first.
// Quantizing reads four bytes for each element, which leaves no time for the general way.
int short_of_f32(uvec4 bits, const int least, const int most) {
    const float x = uintBitsToFloat(bits.x << 1 > 0xff000000u ? 0 : bits.x);
    return int(clamp(x, float(least), float(most)));
}

int short_of_f64(uvec4 bits, const int least, const int most) {
    return clamp(int(saturated_to_i32(long_of_f64(bits, true))), least, most);
}

#if ELEMENT_BITS == 64
// An f32 whose last bit tells whether anything was lost, so that rounding it again is harmless.
uint odd_f32_bits_of_f64(double x) {
    const uint nearest = floatBitsToUint(real_narrow(x)) ^ opaque_zero();
    const uvec2 size = unpackDouble2x32(x) & uvec2(~0u, 0x7fffffffu);
    const uvec2 back = unpackDouble2x32(real_widen(uintBitsToFloat(nearest & 0x7fffffffu)));
    if (back == size || size.y >= 0x7ff00000u) return nearest;
    return (is_below64(size, back) ? nearest - 1 : nearest) | 1;
}
#endif
