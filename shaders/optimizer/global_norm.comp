// The root of the sum of squares over all the arrays of a list. Each workgroup sums a stretch of one
// array, and then with JOINS a single workgroup adds those sums up, always in the same order.
//
// As in Blue's method, squares are summed scaled up, as they are, and scaled down. One of the three
// has neither vanished nor overflowed, and the last is finite unless an element is not.
//
// Builds: 32 64
#version 450
#include "reals.glsl"
#include "math/all.glsl"

layout(constant_id = 1) const bool JOINS = false;
layout(constant_id = 2) const uint STRETCH = 1;

const uint TYPE = ELEMENT_BITS == 64 ? F64 : F32, UNROLL = 4;
const int SHIFT = REAL_BIAS / 3 * 2;

struct Entry {
    uvec2 elements, sums;
    uint first_group, count;
};

layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer Table { Entry entries[]; };

layout(push_constant) uniform Push {
    uvec2 source, result;  // the table and the sums, or with JOINS the sums and the norm
    uint first_group, count;  // of the entries, or of the sums
} push;

#include "list.glsl"

shared real4 exchanged[WORKGROUP];

real power_of_two(int exponent) { return fp_shift_exponent(real(1), exponent); }

precise real sum_of_squares(real4 quad, real scale) {
    const real4 scaled = quad * scale, squares = scaled * scaled;
    return (squares.x + squares.y) + (squares.z + squares.w);
}

real4 sum_stretch() {
    const Entry own = listed_entry(push.source, push.count);
    const uint start = (group_index() - own.first_group) * STRETCH, end = min(start + STRETCH, own.count);
    const bool is_aligned = own.elements.x % 16 == 0;
    real4 sums = real4(0);
    for (uint first = start + 4 * gl_LocalInvocationID.x; first < end; first += 4 * WORKGROUP * UNROLL) {
        real4 quads[UNROLL];
        [[unroll]] for (uint i = 0; i < UNROLL; i++) {
            const uint at = first + 4 * WORKGROUP * i;
            if (is_aligned && at + 4 <= end) quads[i] = load_reals(own.elements, int(at), TYPE, true, 4);
            else quads[i] = load_reals(own.elements, int(at), TYPE, false, at < end ? end - at : 0);
        }
        [[unroll]] for (uint i = 0; i < UNROLL; i++)
            sums += real4(sum_of_squares(quads[i], power_of_two(SHIFT)), sum_of_squares(quads[i], real(1)),
                          sum_of_squares(quads[i], power_of_two(-SHIFT)), 0);
    }
    return sums;
}

real4 sum_sums() {
    real4 sums = real4(0);
    for (uint first = gl_LocalInvocationID.x; first < push.count; first += WORKGROUP * UNROLL) {
        real4 some = real4(0);
        [[unroll]] for (uint i = 0; i < UNROLL; i++) {
            const uint at = first + WORKGROUP * i;
            some += load_reals(push.source, int(4 * at), TYPE, true, at < push.count ? 4 : 0);
        }
        sums += some;
    }
    return sums;
}

real norm_of(real4 sums) {
    if (!real_isfinite(sums.y)) return real_mul(real_sqrt(sums.z), power_of_two(SHIFT));
    if (fp_is_under(sums.y, -REAL_BIAS / 2)) return real_mul(real_sqrt(sums.x), power_of_two(-SHIFT));
    return real_sqrt(sums.y);
}

void main() {
    const uint own = gl_LocalInvocationID.x;
    exchanged[own] = JOINS ? sum_sums() : sum_stretch();
    for (uint span = WORKGROUP / 2; span > 0; span /= 2) {
        barrier();
        if (own < span) exchanged[own] += exchanged[own + span];
    }
    if (own > 0) return;
    if (JOINS) store_reals(push.result, 0, TYPE, false, real4(norm_of(exchanged[0])));
    else store_reals(push.result, int(4 * group_index()), TYPE, true, exchanged[0]);
}
