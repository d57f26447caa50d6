// What depends on the layout of a float. The "high word" of a number holds its sign, its exponent
// and the top of its significand, which for a float is all of it.
const int FP32_PRECISION = 24, FP32_BIAS = 127, FP32_SHIFT = 23;
const uint FP32_EXPONENT = 0x7f800000u, FP32_ROOT_HALF = 0x3f3504f3u;
const float FP32_EPSILON = 1.0 / 8388608.0;

// Adding this rounds a small number to a whole one, and leaves that in the last bits.
const float FP32_ROUNDER = 12582912.0;

uint fp_high(float x) { return floatBitsToUint(x); }
float fp_with_high(float x, uint high) { return uintBitsToFloat(high); }
int fp_rounder_count(float sum) { return floatBitsToInt(sum) - 0x4b400000; }

// The high word without the sign, and odd if any bit below it is set.
uint fp_magnitude(float x) { return floatBitsToUint(x) & ~FP_SIGN; }

bool fp_is_smaller(float x, float y) { return fp_magnitude(x) < fp_magnitude(y); }
bool fp_has_same_bits(float x, float y) { return floatBitsToUint(x) == floatBitsToUint(y); }

// The neighbour that is further from zero, or nearer to it.
float fp_neighbour(float x, bool further) {
    return intBitsToFloat(floatBitsToInt(x) + (further ? 1 : -1));
}

// The first half of the significand, cut off or rounded. A product of two heads is exact.
float fp_head(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }
float fp_rounded_head(float x) { return fp_head(uintBitsToFloat(floatBitsToUint(x) + 0x800u)); }

// Within a few ULP, where both x and the result are normal.
precise float fp_reciprocal(float x) { return 1.0 / x; }
float fp_rsqrt(float x) { return inversesqrt(x); }

// A positive NaN is the largest signed integer here, and a negative one the largest unsigned.
float real_maximum(float x, float y) {
    const uint a = floatBitsToUint(x), b = floatBitsToUint(y), top = max(a, b);
    const int signed_top = max(int(a), int(b));
    return uintBitsToFloat(top > 0xff800000u ? top : signed_top < 0 ? min(a, b) : uint(signed_top));
}

float real_minimum(float x, float y) {
    const uint a = floatBitsToUint(x), b = floatBitsToUint(y), top = max(a, b);
    const int signed_top = max(int(a), int(b));
    return uintBitsToFloat(signed_top > 0x7f800000 ? uint(signed_top)
                           : int(top) < 0          ? top
                                                   : min(a, b));
}

// Payne and Hanek's reduction of a finite x >= 1/2: the nearest count of quarter turns, modulo 4,
// and the rest of a quarter turn as exact parts, the largest first.
int fp_quarter_turns(float x, precise out vec4 parts) {
    const uint significand = (floatBitsToUint(x) & 0x007fffffu) | 0x00800000u;
    // The bits before this one only add whole turns.
    const uint first = (floatBitsToUint(x) >> 23) - (127 + 23 - 32), shift = first & 31;
    uvec4 words = uvec4(FP32_TURN_BITS[0], FP32_TURN_BITS[1], FP32_TURN_BITS[2], FP32_TURN_BITS[3]);
    if (first >= 32) words = uvec4(words.yzw, FP32_TURN_BITS[4]);
    if (first >= 64) words = uvec4(words.yzw, FP32_TURN_BITS[5]);
    if (first >= 96) words = uvec4(words.yzw, FP32_TURN_BITS[6]);
    if (first >= 128) words = uvec4(words.yzw, FP32_TURN_BITS[7]);
    const uvec3 window = words.xyz << shift | words.yzw >> 1 >> (31 - shift);
    uvec3 high, low;
    umulExtended(window, uvec3(significand), high, low);
    uint carry;
    const uint middle = uaddCarry(low.y, high.z, carry), top = low.x + high.y + carry;
    const float unit = 1.0 / 4194304.0;
    parts = vec4(float(int(top << 2) >> 10) * unit,
                 float((top & 0xffu) << 14 | middle >> 18) * (unit * unit),
                 float((middle & 0x3ffffu) << 4 | low.z >> 28) * (unit * unit * unit), 0);
    return int((top + 0x20000000u) >> 30);
}
