// The real_ and complex_ functions, for float, and for double too where ELEMENT_BITS is 64.
// docs/accuracy.md gives their bounds. Names that start with fp_ or FP are private.
//
// They rest on what Vulkan promises: correctly rounded +, - and *, and rough division and
// inversesqrt. A driver may flush subnormals, so those are handled by their bits, in rare
// branches. It may assume that there is no NaN, so tests for one read the bits. And fma() may
// round once or twice, so it appears only where either will do. `precise` does not reach it, and
// Mesa regroups one that adds to another, so even exact products are not summed with it.
#ifndef MATH_GLSL
#define MATH_GLSL
#extension GL_EXT_control_flow_attributes : require

#include "device.glsl"

// FP_RARELY is for what data seldom ask for, FP_IF_TINY for sums and products that the device would flush,
// and FP_AT_TIMES for what some data ask for often. nest/speculation.glsl has its own forms of the first two.
#define FP_AT_TIMES [[dont_flatten]] if
#ifndef FP_RARELY
#define FP_RARELY FP_AT_TIMES
#define FP_IF_TINY(condition) FP_AT_TIMES(!KEEPS_SUBNORMALS && (condition))
#endif
const uint FP_SIGN = 0x80000000u;

// Fp is the type, and Fp2 and Fp4 its vectors. FP(NAME) is that type's constant.
#define Fp float
#define Fp2 vec2
#define Fp4 vec4
#define FP(name) FP32_##name
#include "fitted_f32.glsl"
#include "format_f32.glsl"
#include "generic.glsl"

#if ELEMENT_BITS == 64
#define Fp double
#define Fp2 dvec2
#define Fp4 dvec4
#define FP(name) FP64_##name
#include "fitted_f64.glsl"
#include "format_f64.glsl"
#include "generic.glsl"

precise double real_widen(float x) {
    if (!fp_is_under(x, -126)) return double(x);
    return fp_xor_sign(double(floatBitsToUint(x) & ~FP_SIGN) * fp64_power(-149), fp_high(x));
}

float real_narrow(double x) {
    if (!fp_is_under(x, -126)) return float(x);
    // The last place of this sum is the least subnormal float.
    precise double aligned = abs(x) + fp64_power(-149 + 52);
    return uintBitsToFloat(unpackDouble2x32(aligned).x | (fp_high(x) & FP_SIGN));
}
#endif
#endif
