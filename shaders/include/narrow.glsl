// Between f32 and the 16-bit types. Vulkan lets a driver flush subnormal halves and round toward
// zero, so its own conversions serve only where they are known not to.
#ifndef NARROW_GLSL
#define NARROW_GLSL
#include "device.glsl"
#include "dtypes.glsl"

vec2 widen_pair(uint pair, uint type) {
    if (type == BF16) return uintBitsToFloat(uvec2(pair << 16, pair & 0xffff0000u));
    const vec2 unpacked = unpackHalf2x16(pair);
    if (UNPACKS_HALVES_EXACTLY) return unpacked;
    const uvec2 magnitudes = uvec2(pair, pair >> 16) & 0x7fff;
    const uvec2 subnormals = floatBitsToUint(vec2(magnitudes) * (1.0 / 16777216.0)) |
                             uvec2(pair << 16, pair) & 0x80000000u;
    return mix(unpacked, uintBitsToFloat(subnormals), lessThan(magnitudes, uvec2(0x400)));
}

// Of two pairs of f16. lib/spirv/rewrite/halves.c makes the first form one instruction.
float dot_of_pairs(uint a, uint b, float sum) {
    if (HAS_DOT_PRODUCTS) return dot(unpackHalf2x16(a), unpackHalf2x16(b)) + sum;
    const vec2 x = widen_pair(a, F16), y = widen_pair(b, F16);
    return fma(x.y, y.y, fma(x.x, y.x, sum));
}

// value / 2^shift, to the nearest and ties to even.
uint shift_rounding(uint value, uint shift) {
    return (value + (1u << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

uint round_to_narrow(float x, uint type) {
    const uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
    if (magnitude > 0x7f800000u) return 0x7fff;
    if (type == BF16) return shift_rounding(bits, 16);
    const uint exponent = magnitude >> 23;
    const uint normal = min(shift_rounding(magnitude - (112u << 23), 13), 0x7c00);
    const uint denormal =
        shift_rounding(magnitude & 0x7fffff | 0x800000, clamp(126 - exponent, 1, 31));
    return bits >> 31 << 15 | (exponent > 112 ? normal : denormal);
}

// A driver may drop this rounding if the same shader widens the result again.
uint narrow_pair(vec2 pair, uint type) {
    if (type == F16 && PACKS_HALVES_TO_NEAREST) return packHalf2x16(pair);
    return round_to_narrow(pair.x, type) | round_to_narrow(pair.y, type) << 16;
}

uint narrow_one(float x, uint type) {
    if (type == F16 && PACKS_HALVES_TO_NEAREST) return packHalf2x16(vec2(x, 0));
    return round_to_narrow(x, type);
}
#endif
