// Rounding f32 to f16 and bf16 in integers, since Vulkan lets a driver round toward zero.
// Include dtypes.glsl first.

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
