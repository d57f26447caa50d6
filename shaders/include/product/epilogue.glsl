// How every product and convolution finishes its sums, and stores them.
#include "math/all.glsl"

// As vkern_activation. Both pass NaN on.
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

// result = activation(alpha * sums + beta * addend + bias). The addend lies as the result does. All
// but the addresses and the factors is known when compiling.
struct Epilogue {
    uvec2 result, addend, bias;
    real alpha, beta;
    uint type, bias_type, bias_kind, activation;
    bool wide, has_addend;
};

const uint BIAS_NONE = 0, BIAS_N = 1, BIAS_M = 2;

// Stores a quad of sums if the result is wide, and else the first of them.
void finish_sums(Epilogue to, int element, uint row, uint column, real4 sums) {
    const uint count = to.wide ? 4 : 1;
    real4 result = to.alpha * sums;
    if (to.has_addend) result += to.beta * load_reals(to.addend, element, to.type, to.wide, count);
    if (to.bias_kind == BIAS_N) result += load_reals(to.bias, int(column), to.bias_type, false, count);
    if (to.bias_kind == BIAS_M) result += load_real(to.bias, int(row), to.bias_type);
    [[unroll]] for (uint i = 0; i < count; i++) result[i] = activated(result[i], to.activation);
    store_reals(to.result, element, to.type, to.wide, result);
}
