// What is written once for both types, in the order of its dependencies.
#include "bits.glsl"
#include "extended.glsl"
#include "arithmetic.glsl"
#include "roots.glsl"
#include "rounding.glsl"
#include "exponential.glsl"
#include "logarithm.glsl"
#include "power.glsl"
#include "trigonometric.glsl"
#include "complex.glsl"
#include "accumulation.glsl"
#undef Fp
#undef Fp2
#undef Fp4
#undef FP
