// Pooling over three axes, and its gradient. An invocation computes whole elements of y.
//
// For a gradient, x holds that of the pooled array and y gets that of the input. Each element then
// asks the windows that it lies in, so no two invocations add to one place.
//
//   POOLING   a vkern_pooling
//   STEPS     elements for each invocation, a workgroup apart
//   WINDOW_*  the window, so that the loops over it unroll
//   LENGTH_*  the lengths of y and the strides, by which the shader divides; or 0, for those that
//   STRIDE_*  are pushed
//   SKIPS_TAPS  a gradient without dilation takes only the taps that strides let an element meet
//
// Builds: 16 32 64
#version 450
#include "reals.glsl"
#include "math/all.glsl"

layout(constant_id = 1) const uint POOLING = 0;
layout(constant_id = 2) const bool IS_GRADIENT = false;
layout(constant_id = 3) const uint STEPS = 1;
layout(constant_id = 4) const uint WINDOW_X = 1;
layout(constant_id = 5) const uint WINDOW_Y = 1;
layout(constant_id = 6) const uint WINDOW_Z = 1;
layout(constant_id = 7) const int LENGTH_X = 0;
layout(constant_id = 8) const int LENGTH_Y = 0;
layout(constant_id = 9) const int LENGTH_Z = 0;
layout(constant_id = 10) const int STRIDE_X = 0;
layout(constant_id = 11) const int STRIDE_Y = 0;
layout(constant_id = 12) const int STRIDE_Z = 0;

layout(constant_id = 13) const uint TYPE = F32;
layout(constant_id = 14) const bool SKIPS_TAPS = false;

const uint MAX = 0, AVERAGE = 1, ARGMAX = 2;

// z is the fastest axis. The positions serve the gradient of a maximum.
layout(push_constant) uniform Push {
    uvec2 x, positions, y;
    uint first_group, count;
    int size[3], pooled[3], stride[3], dilation[3], padding[3];
    int counted_from[3], counted_to[3];  // what an average divides by lies between these
} push;

#define TRIPLE(name) ivec3(push.name[0], push.name[1], push.name[2])

ivec3 strides() {
    if (STRIDE_X > 0) return ivec3(STRIDE_X, STRIDE_Y, STRIDE_Z);
    return TRIPLE(stride);
}

ivec3 lengths_of_y() {
    if (LENGTH_X > 0) return ivec3(LENGTH_X, LENGTH_Y, LENGTH_Z);
    return IS_GRADIENT ? TRIPLE(size) : TRIPLE(pooled);
}

int flatten(uint plane, ivec3 at, ivec3 size) {
    return ((int(plane) * size.x + at.x) * size.y + at.y) * size.z + at.z;
}

bool is_inside(ivec3 at, ivec3 size) {
    return all(lessThan(uvec3(at), uvec3(size)));
}

ivec3 corner_of(ivec3 window) {
    return window * strides() - TRIPLE(padding);
}

// The taps of a window that lie before `end`, along each axis.
ivec3 taps_before(ivec3 end, ivec3 corner) {
    const uvec3 dilation = uvec3(TRIPLE(dilation));
    uvec3 taps = uvec3(max(end - corner, 0));
    FP_RARELY(dilation != uvec3(1)) taps = (taps + dilation - 1) / dilation;
    return ivec3(min(taps, uvec3(WINDOW_X, WINDOW_Y, WINDOW_Z)));
}

real divisor_of(ivec3 window) {
    const ivec3 corner = corner_of(window);
    const ivec3 taps =
        taps_before(TRIPLE(counted_to), corner) - taps_before(TRIPLE(counted_from), corner);
    return real(taps.x * taps.y * taps.z);
}

real result;
int position;
uint seen_bits;     // of all terms, to tell a sum of zeros
real fine, coarse;  // a sum in the full range: see math/accumulation.glsl

void add_to_sum(const bool in_full, real term) {
    precise real new_fine = fine + sum_fine(term), new_coarse = coarse + sum_coarse(term);
    if (in_full) fine = new_fine, coarse = new_coarse;
    else result += term;
}

void take_element(const bool in_full, uint plane, ivec3 window, ivec3 reach) {
    const ivec3 at = corner_of(window) + reach, size = TRIPLE(size);
    const bool exists = is_inside(at, size);
    const real value = load_reals(push.x, flatten(plane, at, size), TYPE, false, exists ? 1 : 0).x;
    if (POOLING == AVERAGE) add_to_sum(in_full, value), seen_bits |= fp_magnitude(value);
    if (POOLING == MAX && exists) result = real_maximum(result, value);
    if (POOLING == ARGMAX && exists &&
        (position < 0 || !(real_isnan(result) || real_le(value, result))))
        result = value, position = flatten(0, at, size);
}

void ask_window(const bool in_full, uint plane, ivec3 at, ivec3 reach) {
    const ivec3 moved = at + TRIPLE(padding) - reach;
    const ivec3 window = ivec3(uvec3(moved) / uvec3(strides()));
    if (any(lessThan(moved, ivec3(0))) || window * strides() != moved ||
        !is_inside(window, TRIPLE(pooled)))
        return;
    const int element = flatten(plane, window, TRIPLE(pooled));
    if (POOLING != AVERAGE && load_word(push.positions, 2 * element) != flatten(0, at, TRIPLE(size)))
        return;
    real term = load_real(push.x, element, TYPE);
    seen_bits |= fp_magnitude(term);
    if (POOLING == AVERAGE)
        term = in_full ? real_div(term, divisor_of(window)) : quick_div(term, divisor_of(window));
    add_to_sum(in_full, term);
}

void take_tap(const bool in_full, uint plane, ivec3 at, uvec3 tap) {
    const ivec3 reach = SKIPS_TAPS ? ivec3(tap) : ivec3(tap) * TRIPLE(dilation);
    if (IS_GRADIENT) ask_window(in_full, plane, at, reach);
    else take_element(in_full, plane, at, reach);
}

// For a sum that may have overflowed, or lost subnormal terms.
void sum_again(uint plane, ivec3 at) {
    fine = coarse = 0;
    [[dont_unroll]] for (uint i = 0; i < WINDOW_X * WINDOW_Y * WINDOW_Z; i++)
        take_tap(true, plane, at, uvec3(i / WINDOW_Z / WINDOW_Y, i / WINDOW_Z % WINDOW_Y, i % WINDOW_Z));
    result = IS_GRADIENT ? sum_value(fine, coarse) : sum_mean(fine, coarse, divisor_of(at));
}

void compute(uint index) {
    const uvec3 size = uvec3(lengths_of_y());
    const uint line = index / size.z, slab = line / size.y, plane = slab / size.x;
    const ivec3 at = ivec3(slab - plane * size.x, line - slab * size.y, index - line * size.z);

    const bool sums = POOLING == AVERAGE || IS_GRADIENT;
    result = sums ? real(0) : real(uintBitsToFloat(0xff800000u));
    position = -1;
    seen_bits = 0;
    const uvec3 window = uvec3(WINDOW_X, WINDOW_Y, WINDOW_Z), step = SKIPS_TAPS ? uvec3(strides()) : uvec3(1);
    const uvec3 phase = SKIPS_TAPS ? uvec3(at + TRIPLE(padding)) % step : uvec3(0);
    for (uint x = 0; x < window.x; x += step.x)
        for (uint y = 0; y < window.y; y += step.y)
            for (uint z = 0; z < window.z; z += step.z)
                if (all(lessThan(phase + uvec3(x, y, z), window))) take_tap(false, plane, at, phase + uvec3(x, y, z));
    if (sums && !IS_GRADIENT) result = quick_div(result, divisor_of(at));
    FP_RARELY(sums && seen_bits != 0 && !fp_is_within(result, -REAL_BIAS / 2, REAL_BIAS + 1)) sum_again(plane, at);
    if (POOLING != ARGMAX) store_reals(push.y, int(index), TYPE, false, real4(result));
    else store_words(push.y, int(2 * index), 2, uvec4(position, position >> 31, 0, 0));
}

void main() {
    for (uint step = 0; step < STEPS; step++) {
        const uint index = (group_index() * STEPS + step) * WORKGROUP + gl_LocalInvocationID.x;
        if (index < push.count) compute(index);
    }
}
