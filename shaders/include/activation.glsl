// What products and convolutions may apply to their sums. Both pass NaN on.
#include "math/all.glsl"

// As vkern_activation.
const uint RELU = 1, GELU = 2;

real relu(real x) {
    return is_negative(x) ? 0 : x;
}

// In f32, GELU follows the device's arithmetic as the sums do. With real_gelu's branch at each of
// them, a product took an H100 up to 2.7 times as long.
real activated(real x, uint activation) {
    if (activation != GELU) return activation == RELU ? relu(x) : x;
#if ELEMENT_BITS == 64
    return real_gelu(x);
#else
    const float size = real_isfinite(x) ? min(abs(x), FP32_NORMAL_TAIL_END) : FP32_NORMAL_TAIL_END;
    return relu(x) - fp_gelu_tail(size) * exp(size * size * -0.5);
#endif
}
