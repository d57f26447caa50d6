// An f32 as a high and a low f16, for precision=split. docs/matmul.md has the method and its bound.
// Include reals.glsl first.

// The exponent of a line that holds Inf or NaN. No other reaches it.
const int LEAST_EXPONENT = -126, NOT_FINITE = 114;

// Dividing by that power of two brings the largest magnitude into [2^14, 2^15), unless the factor is no f32.
int exponent_for(uint bits_of_largest) {
    return max(int(bits_of_largest >> 23 & 0xff) - 127 - 14, LEAST_EXPONENT);
}

// For exponents from -126 to 127.
float power_of_two(int exponent) {
    return intBitsToFloat((exponent + 127) << 23);
}

// Two factors that lean the same way reach any exponent, and overflow only if the result does.
vec4 times_powers_of_two(vec4 sums, ivec4 exponents) {
    precise vec4 result = sums;
    [[unroll]] for (uint i = 0; i < 4; i++)
        result[i] = result[i] * power_of_two(exponents[i] / 2) * power_of_two(exponents[i] - exponents[i] / 2);
    return result;
}

// Rounded in integers, since drivers drop a conversion to f16 that is followed by one back.
uvec4 high_parts(vec4 scaled) {
    return floatBitsToUint(scaled) + 0x1000 & ~0x1fffu;
}

uvec4 as_halves(vec4 high, vec4 low) {
    return uvec4(packHalf2x16(high.xy), packHalf2x16(high.zw), narrow_pair(low.xy, F16), narrow_pair(low.zw, F16));
}

// Two words of high parts, and two of low ones.
uvec4 split_quad(vec4 scaled) {
    const vec4 high = uintBitsToFloat(high_parts(scaled));
    precise const vec4 low = scaled - high;
    return as_halves(high, low);
}

// The same where Inf may be met. That goes into a low part, which is multiplied only with high ones. Those
// have their number's sign, and are 0 only if it is. So each product is Inf or NaN just as it is in f32.
uvec4 split_with_care(uvec4 quad, float scale) {
    const uvec4 signs = quad & 0x80000000u, magnitudes = quad ^ signs;
    const bvec4 is_finite = lessThan(magnitudes, uvec4(0x7f800000u));
    const vec4 scaled = uintBitsToFloat(mix(uvec4(0), quad, is_finite)) * scale;
    const uvec4 least = mix(uvec4(floatBitsToUint(1.0 / 16384)), uvec4(0), equal(magnitudes, uvec4(0)));
    const vec4 high = uintBitsToFloat(signs | max(high_parts(abs(scaled)), least));
    precise const vec4 low = scaled - high;
    return as_halves(high, uintBitsToFloat(mix(quad, floatBitsToUint(low), is_finite)));
}

// Split lines lie in steps of 16 elements: two units of high parts, and then two of low ones.
uint unit_of_high(uint k) {
    return k / 16 * 4 + k / 8 % 2;
}

const uint TO_LOW = 2;

// The two units of a step take its quads in turn, so that two invocations load whole sectors of memory.
uint k_of_quad(uint k_of_unit, uint which) {
    return k_of_unit / 16 * 16 + k_of_unit % 16 / 2 + 8 * which;
}
