// Softmax, its logarithm, and layer norm, of the rows of scale * x + add.
//
// Some invocations share a row. Each sums up its own elements, as (largest, sum of exponentials) or
// as (mean, sum of squared deviations), and they join those through shared memory. A row that fits
// their registers is read once. A longer one goes in chunks, and is read twice.
//
//   VECTOR  neighbouring elements in a load: 1 or 4
//   LANES   invocations that share a row
//   HELD    loads that each holds at a time
//   SHIFTS  rows are no whole quads, so each is taken from the aligned quad that it starts in
//
// Builds: 16 32 64
#version 450
#include "reals.glsl"
#include "math/all.glsl"

layout(constant_id = 1) const uint VECTOR = 1;
layout(constant_id = 2) const uint LANES = 1;
layout(constant_id = 3) const uint HELD = 1;
layout(constant_id = 4) const bool IS_ONE_CHUNK = true;
layout(constant_id = 5) const bool HAS_WHOLE_CHUNKS = false;
layout(constant_id = 6) const uint OP = 0;
layout(constant_id = 7) const uint TYPE = F32;
layout(constant_id = 8) const bool HAS_ADD = false;
layout(constant_id = 9) const bool HAS_WEIGHT = false;
layout(constant_id = 10) const bool HAS_BIAS = false;
layout(constant_id = 11) const bool ROUNDS_NATIVELY = false;
layout(constant_id = 12) const bool SHIFTS = false;

// As in lib/ops/norm/norm.h.
const uint SOFTMAX = 0, LOG_SOFTMAX = 1, LAYER = 2;
const uint CHUNK = VECTOR * LANES * HELD;

layout(push_constant) uniform Push {
    uvec2 x, add, weight, bias, y;
    uint first_group;
    uint rows, row_length;
    uint add_rows, add_repeats;
    real scale, epsilon;
} push;

#if ELEMENT_BITS == 64
#define LOWEST -1.7976931348623157e308LF
#else
#define LOWEST -3.4028234e38
#endif

shared real exchanged[LANES == 1 ? 1 : 2 * WORKGROUP];
uint side = 0;

real held[HELD * VECTOR];
uint row_start, add_start;
int column, room;  // where this invocation's part of a chunk starts, and how far the row goes on

// Every lane joins the same values in the same order, so all get the same bits.
real across_lanes(real value, bool takes_largest) {
    [[unroll]] for (uint span = 1; span < LANES; span *= 8) {
        const uint count = min(LANES / span, 8);
        exchanged[side + gl_LocalInvocationID.x] = value;
        barrier();
        const uint first = side + (gl_LocalInvocationID.x & ~((count - 1) * span));
        value = exchanged[first];
        [[unroll]] for (uint i = 1; i < 8; i++) {
            if (i >= count) continue;
            const real other = exchanged[first + i * span];
            value = takes_largest ? max(value, other) : value + other;
        }
        side = WORKGROUP - side;
    }
    return value;
}

void enter_chunk(uint start) {
    column = int(start + gl_LocalInvocationID.x % LANES * VECTOR);
    room = int(push.row_length) - column;
}

// Whether element j of a load of the chunk lies in the row.
bool exists(uint load, uint j) {
    return HAS_WHOLE_CHUNKS || (int(load * LANES * VECTOR + (SHIFTS ? j : 0)) < room &&
                                (!SHIFTS || load > 0 || column + int(j) >= 0));
}

// For the operands that do not lie as x does.
real4 load_beside(uvec2 base, uint start, uint load) {
    const uvec2 own = element_address(base, int(start) + column, TYPE);
    const int at = int(load * LANES * VECTOR);
    if (!SHIFTS) return load_reals(own, at, TYPE, VECTOR == 4, exists(load, 0) ? VECTOR : 0);
    real4 quad;
    [[unroll]] for (uint j = 0; j < 4; j++)
        quad[j] = load_reals(own, at + int(j), TYPE, false, exists(load, j) ? 1 : 0).x;
    return quad;
}

// What is outside the row gets a value that adds nothing.
void load_chunk() {
    const uvec2 own = element_address(push.x, int(row_start) + column, TYPE);
    const real nothing = OP == LAYER ? real(0) : real(uintBitsToFloat(0xff800000u));
    [[unroll]] for (uint i = 0; i < HELD; i++) {
        const bool is_near = HAS_WHOLE_CHUNKS || int(i * LANES * VECTOR) < room;
        // Contracted into a later difference, the product would not be the one that was compared.
        precise real4 values = VECTOR == 1 ? load_beside(push.x, row_start, i)
            : widen(is_near ? load_wide_raw(own, i * LANES, TYPE) : raw4(0), TYPE, true);
        if (OP != LAYER) values *= push.scale;
        if (HAS_ADD) values += load_beside(push.add, add_start, i);
        [[unroll]] for (uint j = 0; j < VECTOR; j++)
            held[i * VECTOR + j] = exists(i, j) ? values[j] : nothing;
    }
}

void store_results(uint load, real4 results) {
    const uvec2 own = element_address(push.y, int(row_start) + column, TYPE);
    const int at = int(load * LANES * VECTOR);
    if (exists(load, 0) && exists(load, 3)) {
        store_reals(own, at, TYPE, VECTOR == 4, results, ROUNDS_NATIVELY);
    } else if (SHIFTS) {
        [[unroll]] for (uint j = 0; j < 4; j++)
            if (exists(load, j))
                store_reals(own, at + int(j), TYPE, false, real4(results[j]), ROUNDS_NATIVELY);
    }
}

// exp(x) for an x that is not positive. What is nearly subnormal becomes 0.
real decay(real x) {
    const real power = fp_moderate_exp(x);
    return fp_suits_exp(x) ? power : real_isnan(x) ? x : real(0);
}

// Exponentials of 1 are counted apart from the sum, so that a logarithm near 0 keeps its digits.
// This rescales both for a larger maximum.
void lower(real from, real to, inout real ones, inout real sum) {
    if (from != to) sum = (sum + ones) * decay(from - to), ones = 0;
}

// The largest stays finite, so that -inf less it is no NaN. A NaN reaches the sum either way.
void sum_up_exponentials(inout real ones, inout real largest, inout real sum) {
    const real before = largest;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++) largest = max(largest, held[i]);
    if (!IS_ONE_CHUNK) lower(before, largest, ones, sum);
    real own = 0;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++) {
        const real moved = held[i] - largest, power = decay(moved);
        if (OP == LOG_SOFTMAX && fp_is_zero(moved)) ones += 1;
        else own += power;
        if (OP == SOFTMAX && IS_ONE_CHUNK) held[i] = power;
    }
    sum += own;
}

// Chan, Golub and LeVeque's update, which does not cancel.
void sum_up_deviations(inout real count, inout real mean, inout real squares) {
    real own_count = 0, sum = 0, own_squares = 0;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++) {
        own_count += exists(i / VECTOR, i % VECTOR) ? real(1) : real(0);
        sum += held[i];
    }
    const real own_mean = sum / max(own_count, real(1));
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++)
        if (exists(i / VECTOR, i % VECTOR))
            own_squares += (held[i] - own_mean) * (held[i] - own_mean);
    const real share = own_count / max(count + own_count, real(1)), gap = own_mean - mean;
    squares += own_squares + (IS_ONE_CHUNK ? real(0) : gap * count * share * gap);
    mean = IS_ONE_CHUNK ? own_mean : mean + gap * share;
    count += own_count;
}

void main() {
    const uint own_row = group_index() * (WORKGROUP / LANES) + gl_LocalInvocationID.x / LANES;
    const uint row = min(own_row, push.rows - 1);
    row_start = row * push.row_length;
    if (HAS_ADD) add_start = row / push.add_repeats % push.add_rows * push.row_length;
    const uint lead = SHIFTS ? row_start % 4 : 0, end = IS_ONE_CHUNK ? 1 : lead + push.row_length;

    real count = 0, own_centre = OP == LAYER ? real(0) : real(LOWEST), own_sum = 0;
    for (uint chunk = 0; chunk < end; chunk += CHUNK) {
        enter_chunk(chunk - lead);
        load_chunk();
        if (OP == LAYER) sum_up_deviations(count, own_centre, own_sum);
        else sum_up_exponentials(count, own_centre, own_sum);
    }

    // A result is of (element - centre), and then scaled by the factor or, as a logarithm, lowered.
    real centre, factor;
    if (OP == LAYER) {
        centre = across_lanes(own_centre * count, false) / real(push.row_length);
        const real gap = own_centre - centre;
        const real squares = across_lanes(own_sum + count * gap * gap, false);
        factor = real_rsqrt(squares / real(push.row_length) + push.epsilon);
    } else {
        centre = across_lanes(own_centre, true);
        lower(own_centre, centre, count, own_sum);
        const real sum = across_lanes(own_sum, false);
        const real ones = OP == LOG_SOFTMAX ? across_lanes(count, false) : real(0);
        precise const real past_one = (ones - 1) + sum;
        factor = OP == LOG_SOFTMAX ? real_log1p(past_one)
                                   : (IS_ONE_CHUNK ? decay(own_centre - centre) : real(1)) / sum;
        if (fp_is_zero(ones + sum)) factor = real(uintBitsToFloat(0x7fc00000u));
    }
    if (own_row >= push.rows) return;

    for (uint chunk = 0; chunk < end; chunk += CHUNK) {
        if (!IS_ONE_CHUNK) enter_chunk(chunk - lead), load_chunk();
        [[unroll]] for (uint i = 0; i < HELD; i++) {
            real4 results = real4(0);
            [[unroll]] for (uint j = 0; j < VECTOR; j++) {
                precise const real moved = held[i * VECTOR + j] - centre;
                if (OP == LAYER) results[j] = moved * factor;
                else if (OP == LOG_SOFTMAX) results[j] = moved - factor;
                else results[j] = (IS_ONE_CHUNK ? held[i * VECTOR + j] : decay(moved)) * factor;
            }
            if (HAS_WEIGHT) results *= load_beside(push.weight, 0, i);
            if (HAS_BIAS) results += load_beside(push.bias, 0, i);
            store_results(i, results);
        }
    }
}
