// Softmax, its logarithm, and layer norm, of the rows of scale * x + add.
//
// Some invocations share a row. Each sums up its own elements, as (largest, sum of exponentials) or
// as (mean, sum of squared deviations), and they join those through shared memory. A row that fits
// their registers is read once. A longer one goes in chunks, and is read twice.
//
//   VECTOR  neighbouring elements in a load: 1 or 4
//   LANES   invocations that share a row
//   HELD    loads that each holds at a time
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

// As in lib/ops/norm/norm.h.
const uint SOFTMAX = 0, LOG_SOFTMAX = 1, LAYER = 2;
const uint CHUNK = VECTOR * LANES * HELD;

layout(push_constant) uniform Push {
    uvec2 x, add, weight, bias, y;
    uint groups;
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
uint lane, row_start, add_start;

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

uint column_of(uint chunk, uint load) {
    return chunk + (load * LANES + lane) * VECTOR;
}

bool exists(uint chunk, uint load) {
    return HAS_WHOLE_CHUNKS || column_of(chunk, load) < push.row_length;
}

real4 load_at(uvec2 base, uint start, uint chunk, uint load) {
    return load_reals(base, int(start + column_of(chunk, load)), TYPE, VECTOR == 4,
                      exists(chunk, load) ? VECTOR : 0);
}

void load_chunk(uint chunk) {
    [[unroll]] for (uint i = 0; i < HELD; i++) {
        // Contracted into a later difference, the product would not be the one that was compared.
        precise real4 values = load_at(push.x, row_start, chunk, i);
        if (OP != LAYER) values *= push.scale;
        if (HAS_ADD) values += load_at(push.add, add_start, chunk, i);
        [[unroll]] for (uint j = 0; j < VECTOR; j++) held[i * VECTOR + j] = values[j];
    }
}

// Exponentials of 1 are counted apart from the sum, so that a logarithm near 0 keeps its digits.
// This rescales both for a larger maximum.
void lower(real from, real to, inout real ones, inout real sum) {
    if (from != to) sum = (sum + ones) * real_exp(from - to), ones = 0;
}

// The largest stays finite, so that -inf less it is no NaN. A NaN reaches the sum either way.
void sum_up_exponentials(uint chunk, inout real ones, inout real largest, inout real sum) {
    const real before = largest;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++)
        if (exists(chunk, i / VECTOR)) largest = max(largest, held[i]);
    if (!IS_ONE_CHUNK) lower(before, largest, ones, sum);
    real own = 0;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++) {
        const real moved = exists(chunk, i / VECTOR) ? held[i] - largest : real(0);
        const real power = real_exp(moved);
        const bool is_one = OP == LOG_SOFTMAX && fp_is_zero(moved);
        ones += exists(chunk, i / VECTOR) && is_one ? real(1) : real(0);
        own += exists(chunk, i / VECTOR) && !is_one ? power : real(0);
        if (OP == SOFTMAX && IS_ONE_CHUNK) held[i] = power;
    }
    sum += own;
}

// Chan, Golub and LeVeque's update, which does not cancel.
void sum_up_deviations(uint chunk, inout real count, inout real mean, inout real squares) {
    real own_count = 0, sum = 0, own_squares = 0;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++)
        if (exists(chunk, i / VECTOR)) own_count += 1, sum += held[i];
    const real own_mean = sum / max(own_count, real(1));
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++)
        if (exists(chunk, i / VECTOR)) own_squares += (held[i] - own_mean) * (held[i] - own_mean);
    const real share = own_count / max(count + own_count, real(1)), gap = own_mean - mean;
    squares += own_squares + (IS_ONE_CHUNK ? real(0) : gap * count * share * gap);
    mean = IS_ONE_CHUNK ? own_mean : mean + gap * share;
    count += own_count;
}

void main() {
    if (group_index() >= push.groups) return;
    lane = gl_LocalInvocationID.x % LANES;
    const uint own_row = group_index() * (WORKGROUP / LANES) + gl_LocalInvocationID.x / LANES;
    const uint row = min(own_row, push.rows - 1), end = IS_ONE_CHUNK ? 1 : push.row_length;
    row_start = row * push.row_length;
    if (HAS_ADD) add_start = row / push.add_repeats % push.add_rows * push.row_length;

    real count = 0, own_centre = OP == LAYER ? real(0) : real(LOWEST), own_sum = 0;
    for (uint chunk = 0; chunk < end; chunk += CHUNK) {
        load_chunk(chunk);
        if (OP == LAYER) sum_up_deviations(chunk, count, own_centre, own_sum);
        else sum_up_exponentials(chunk, count, own_centre, own_sum);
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
                                   : (IS_ONE_CHUNK ? real_exp(own_centre - centre) : real(1)) / sum;
        if (fp_is_zero(ones + sum)) factor = real(uintBitsToFloat(0x7fc00000u));
    }
    if (own_row >= push.rows) return;

    for (uint chunk = 0; chunk < end; chunk += CHUNK) {
        if (!IS_ONE_CHUNK) load_chunk(chunk);
        [[unroll]] for (uint i = 0; i < HELD; i++) {
            real4 results = real4(0);
            [[unroll]] for (uint j = 0; j < VECTOR; j++) {
                precise const real moved = held[i * VECTOR + j] - centre;
                if (OP == LAYER) results[j] = moved * factor;
                else if (OP == LOG_SOFTMAX) results[j] = moved - factor;
                else results[j] = (IS_ONE_CHUNK ? held[i * VECTOR + j] : real_exp(moved)) * factor;
            }
            if (HAS_WEIGHT) results *= load_at(push.weight, 0, chunk, i);
            if (HAS_BIAS) results += load_at(push.bias, 0, chunk, i);
            if (exists(chunk, i))
                store_reals(push.y, int(row_start + column_of(chunk, i)), TYPE, VECTOR == 4, results,
                            ROUNDS_NATIVELY);
        }
    }
}
