// Every elementwise operation in every type, as functions that a step calls by name.
//
// A routine is named OPERATION_TYPE, and a cast NEW_OLD. All take three elements' bits and give one.
// Types of less than 32 bits have none of their own: a step widens them first, and narrows its result.

// A step reads floating operands through this zero, which no compiler can know. So it computes as it
// would alone. A compiler that sees where bits come from drops a rounding whose result is widened
// again, and turns a test of bits into a comparison, which takes a subnormal for zero.
uint opaque_zero();

#include "dtypes.glsl"
#include "indices.glsl"
#include "integers.glsl"
#include "math/all.glsl"
#include "narrow.glsl"
#include "conversions.glsl"
#include "table_functions.glsl"  // which cmake/Functions.cmake writes

uvec4 packed(const uint x) { return uvec4(x, 0, 0, 0); }
uvec4 packed(const int x) { return uvec4(x, 0, 0, 0); }
uvec4 packed(const bool x) { return uvec4(x, 0, 0, 0); }
uvec4 packed(const uvec2 x) { return uvec4(x, 0, 0); }
uvec4 packed(const uvec4 x) { return x; }
uvec4 packed(const float x) { return uvec4(floatBitsToUint(x), 0, 0, 0); }
uvec4 packed(const vec2 x) { return uvec4(floatBitsToUint(x), 0, 0); }
#define as_f32(bits) uintBitsToFloat(bits.x)
#define as_c64(bits) uintBitsToFloat(bits.xy)
#define as_i32(bits) int(bits.x)
#define as_u32(bits) bits.x
#define as_long(bits) bits.xy
#define as_any(bits) bits
#if ELEMENT_BITS == 64
uvec4 packed(const double x) { return uvec4(unpackDouble2x32(x), 0, 0); }
uvec4 packed(const dvec2 x) { return uvec4(unpackDouble2x32(x.x), unpackDouble2x32(x.y)); }
#define as_f64(bits) packDouble2x32(bits.xy)
#define as_c128(bits) dvec2(packDouble2x32(bits.xy), packDouble2x32(bits.zw))
#endif

// Reductions add and multiply plainly, since their parts are never subnormal.
#define PLAIN(real) \
    real plain_sum(real x, real y) { precise real sum = x + y; return sum; } \
    real plain_product(real x, real y) { precise real product = x * y; return product; }
PLAIN(float) PLAIN(vec2)
#if ELEMENT_BITS == 64
PLAIN(double) PLAIN(dvec2)
#endif

// A product's digits, or else their exponent.
#define PARTED(pair, name) \
    uvec4 name(pair x, bool gives_exponent) { \
        int exponent; \
        const pair digits = product_##name(x, exponent); \
        return gives_exponent ? packed(extended64(exponent)) : packed(digits); \
    }
PARTED(vec2, factor) PARTED(vec2, normalized)
#if ELEMENT_BITS == 64
PARTED(dvec2, factor) PARTED(dvec2, normalized)
#endif

// For an x that is not positive. What would be subnormal may be 0.
float rough_exp(float x) { return HAS_ACCURATE_FUNCTIONS ? exp(x) : real_exp(x); }

// The square of an f16 is exact, and the tail vanishes long before anything is subnormal.
precise float gelu_of_half(float x) {
    if (!HAS_ACCURATE_FUNCTIONS || !FUSES_PRODUCTS) return real_gelu(x);
    const float size = min(abs(x), 8.0), square = size * size;
    // What the exponent lacks of -square / 2, in natural units, corrects the power.
    const float exponent = square * -0.72134752, ln2_head = 0.69314718, ln2_tail = -1.9046543e-09;
    const float rest = fma(exponent, -ln2_tail, fma(exponent, -ln2_head, square * -0.5));
    const float power = exp2(exponent), decay = fma(power, rest, power);
    const float t = fp_moderate_reciprocal(fma(size, 0.25, 1.0));
    const float lost = size * t * fp_normal_tail_series(fma(t, 2.0, -1.0)) * decay;
    return x < 0 ? -lost : x - lost;
}

// The activations of products. Both pass NaN on, and ask the bits, since a driver may assume that
// there is none.
float rectified(float x) { return floatBitsToUint(x) - 0x80000000u <= 0x7f800000u ? 0 : x; }
#if ELEMENT_BITS == 64
double rectified(double x) { return real_signbit(x) && !real_isnan(x) ? 0 : x; }
#endif

// It follows the device's arithmetic as the sums do. With real_gelu's branch at each of them, a product
// took an H100 up to 2.7 times as long.
float rough_gelu(float x) {
    const float size = real_isfinite(x) ? min(abs(x), FP32_NORMAL_TAIL_END) : FP32_NORMAL_TAIL_END;
    return rectified(x) - fp_gelu_tail(size) * exp(size * size * -0.5);
}

// All indices share the one true division, and its estimate is short by 1 at most.
uint quotient_by_length(uint index, uint length) {
    uint estimate, low;
    umulExtended(index, ~0u / length, estimate, low);
    return estimate + uint(index - estimate * length >= length);
}

// With a record of 0, nothing is reported.
uint checked_index(uvec2 index, uint length, uvec2 record) {
    const uint resolved = resolve_index(index, length);
    [[dont_flatten]] if (resolved == length && record != uvec2(0)) report_index(record, index, length);
    return resolved;
}

// nextafter on the bits of a 16-bit type.
uint next_narrow(uint x, uint toward, uint infinity) {
    const int size = int(x & 0x7fff), other = int(toward & 0x7fff);
    const int from = x > 0x7fff ? -size : size, to = toward > 0x7fff ? -other : other;
    if (max(size, other) > infinity) return 0x7fff;
    if (from == to) return toward;
    return size == 0 ? toward & 0x8000 | 1 : (to > from) == (from > 0) ? x + 1 : x - 1;
}

#define X as_(x)
#define Y as_(y)
#define Z as_(z)
#define W as_(w)

#define ROUTINE(name, result) \
    uvec4 name(const uvec4 x, const uvec4 y, const uvec4 z) { return packed(result); }
#define ROUTINE_OF_4(name, result) \
    uvec4 name(const uvec4 x, const uvec4 y, const uvec4 z, const uvec4 w) { return packed(result); }
#define ADAPTER(name, result) \
    uvec4 name(const uvec4 x) { return packed(result); }
#include "routine_list.glsl"
#undef ROUTINE
#undef ROUTINE_OF_4
#undef ADAPTER

// The compiler keeps only functions that are called. Folding drops the call to this one.
void catalogue() {
    const uvec4 x = uvec4(0);
#define ROUTINE(name, result) name(x, x, x);
#define ROUTINE_OF_4(name, result) name(x, x, x, x);
#define ADAPTER(name, result) name(x);
#include "routine_list.glsl"
}
