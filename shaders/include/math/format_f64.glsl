// What depends on the layout of a double. format_f32.glsl says what each name means.
const int FP64_PRECISION = 53, FP64_BIAS = 1023, FP64_SHIFT = 20;
const uint FP64_EXPONENT = 0x7ff00000u, FP64_ROOT_HALF = 0x3fe6a09eu;
const double FP64_EPSILON = 1.0lf / 4503599627370496.0lf;
const double FP64_ROUNDER = 6755399441055744.0lf;

uint fp_high(double x) { return unpackDouble2x32(x).y; }
double fp_with_high(double x, uint high) {
    return packDouble2x32(uvec2(unpackDouble2x32(x).x, high));
}
int fp_rounder_count(double sum) { return int(unpackDouble2x32(sum).x); }
double fp64_power(int exponent) { return packDouble2x32(uvec2(0, (exponent + 1023) << 20)); }

uint fp_magnitude(double x) {
    const uvec2 words = unpackDouble2x32(x);
    return (words.y & ~FP_SIGN) | min(words.x, 1u);
}

bool fp_is_smaller(double x, double y) {
    const uvec2 a = unpackDouble2x32(x), b = unpackDouble2x32(y);
    return (a.y & ~FP_SIGN) < (b.y & ~FP_SIGN) + uint(a.x < b.x);
}

bool fp_has_same_bits(double x, double y) { return unpackDouble2x32(x) == unpackDouble2x32(y); }

double fp_add_to_bits(double x, uvec2 step) {
    const uvec2 sum = unpackDouble2x32(x) + step;
    return packDouble2x32(uvec2(sum.x, sum.y + uint(sum.x < step.x)));
}

double fp_neighbour(double x, bool further) {
    return fp_add_to_bits(x, further ? uvec2(1, 0) : uvec2(~0u));
}

double fp_head(double x) { return packDouble2x32(unpackDouble2x32(x) & uvec2(0xf8000000u, ~0u)); }
double fp_rounded_head(double x) { return fp_head(fp_add_to_bits(x, uvec2(0x04000000u, 0))); }

// Vulkan promises these seeds only a float's precision. One step of the third order triples it.
precise double fp_reciprocal(double x) {
    const double seed = 1.0 / x, error = fma(-x, seed, 1.0lf);
    return fma(seed, fma(error, error, error), seed);
}

precise double fp_rsqrt(double x) {
    const double seed = inversesqrt(x), error = fma(-x * seed, seed, 1.0lf);
    return fma(seed, error * fma(error, 0.375lf, 0.5lf), seed);
}

double fp_extreme(double x, double y, bool greatest) {
    const bool negative = int(fp_high(x)) < 0, opposed = int(fp_high(x) ^ fp_high(y)) < 0;
    const bool x_is_less = opposed ? negative : fp_is_smaller(x, y) != negative;
    if (fp_magnitude(x) > FP64_EXPONENT) return x;
    return fp_magnitude(y) > FP64_EXPONENT || x_is_less == greatest ? y : x;
}

double real_maximum(double x, double y) { return fp_extreme(x, y, true); }
double real_minimum(double x, double y) { return fp_extreme(x, y, false); }

// a * b + c + carry. The upper word of that becomes the next carry.
uint fp_multiply_words(uint a, uint b, uint c, inout uint carry) {
    uint high, low, first, second;
    umulExtended(a, b, high, low);
    low = uaddCarry(uaddCarry(low, c, first), carry, second);
    carry = high + first + second;
    return low;
}

int fp_quarter_turns(double x, precise out dvec4 parts) {
    const uvec2 words = unpackDouble2x32(x);
    const uint upper = (words.y & 0x000fffffu) | 0x00100000u;
    const uint first = (words.y >> 20) - (1023 + 52 - 64), shift = first & 31;
    const uint at = min(first >> 5, 32u);
    uint table[39] = FP64_TURN_BITS, window[6], turns[6], carry = 0;
    // The table moves down by `at`, bit by bit, since an index that varies would put it in memory.
    [[unroll]] for (int bit = 5; bit >= 0; bit--)
        [[unroll]] for (int i = 0; i + (1 << bit) < 39; i++)
            table[i] = mix(table[i], table[i + (1 << bit)], (at >> bit & 1) != 0);
    [[unroll]] for (int i = 5; i >= 0; i--) {
        window[i] = table[i] << shift | table[i + 1] >> 1 >> (31 - shift);
        turns[i] = fp_multiply_words(window[i], words.x, 0, carry);
    }
    carry = 0;
    [[unroll]] for (int i = 4; i >= 0; i--)
        turns[i] = fp_multiply_words(window[i + 1], upper, turns[i], carry);
    parts = dvec4(double(int(turns[0] << 2)) * fp64_power(-32), double(turns[1]) * fp64_power(-62),
                  double(turns[2]) * fp64_power(-94), double(turns[3]) * fp64_power(-126));
    return int((turns[0] + 0x20000000u) >> 30);
}
