// Complex numbers in the build's precision, their memory, and roots of unity.
#include "math/all.glsl"
#if ELEMENT_BITS == 64
#define real double
#define complex dvec2
#define REAL_BYTES 8
#define COMPLEX_BYTES 16
const real HALF_PI = FP64_HALF_PI, HALF_PI_TAIL = FP64_HALF_PI_TAIL;
real real_of(const uvec2 bits) { return packDouble2x32(bits); }
uvec4 bits_of(const complex a) { return uvec4(unpackDouble2x32(a.x), unpackDouble2x32(a.y)); }
complex complex_of(const uvec4 bits) { return complex(real_of(bits.xy), real_of(bits.zw)); }
#else
#define real float
#define complex vec2
#define REAL_BYTES 4
#define COMPLEX_BYTES 8
const real HALF_PI = FP32_HALF_PI, HALF_PI_TAIL = FP32_HALF_PI_TAIL;
real real_of(const uvec2 bits) { return uintBitsToFloat(bits.x); }
uvec4 bits_of(const complex a) { return uvec4(floatBitsToUint(a), 0, 0); }
complex complex_of(const uvec4 bits) { return uintBitsToFloat(bits.xy); }
#endif

const real ROOT_TWO = real(1.4142135623730951lf), ROOT_HALF = real(0.7071067811865476lf);

complex times(const complex a, const complex b) {
    return complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

complex times_minus_i(const complex a) { return complex(a.y, -a.x); }
complex conjugate(const complex a) { return complex(a.x, -a.y); }

layout(buffer_reference, std430, buffer_reference_align = REAL_BYTES) buffer Reals { real at[]; };
layout(buffer_reference, std430, buffer_reference_align = COMPLEX_BYTES) buffer Complexes {
    complex at[];
};

// Any driver can index this far from an address, forwards.
const uint NEAR_BYTES = 1 << 30;

uvec2 real_address(const uvec2 base, const int index) {
    return word_address(base, index * (REAL_BYTES / 4));
}

uvec2 complex_address(const uvec2 base, const int index) {
    return word_address(base, index * (COMPLEX_BYTES / 4));
}

// exp(-2 pi i turns / order), for `turns` below an `order` of up to 2^31. Whole quarters of the
// circle are taken off in integers, where the products may wrap.
complex root(const uint turns, const uint order) {
    const uint quarters = uint(float(turns) * (4.0 / float(order)) + 0.5);
    const real rest = real(int(4 * turns - quarters * order)), inverse = fp_reciprocal(real(order));
    precise real share = rest * inverse;
    if ((order & (order - 1)) != 0) share = fma(fma(-share, real(order), rest), inverse, share);
    precise const real angle = fma(share, HALF_PI, share * HALF_PI_TAIL);
    const real square = angle * angle;
    const complex near = complex(fma(square, fp_cos_series(square), real(1)),
                                 -fma(angle * square, fp_sin_series(square), angle));
    const complex turned = mix(near, times_minus_i(near), bvec2((quarters & 1) != 0));
    return mix(turned, -turned, bvec2((quarters & 2) != 0));
}
