// Softmax, its logarithm, layer norm and RMS norm, of the rows of scale * x + add. LOG_SUM stores only
// the two numbers that a log-softmax takes off each row.
//
// Some invocations share a row. Each sums up its own elements, as (largest, sum of exponentials) or
// as (mean, sum of squared deviations), and they join those by shuffles or through shared memory. A row
// that fits their registers is read once. A longer one goes in chunks, and is read twice.
//
//   VECTOR  neighbouring elements in a load: 1 or 4
//   LANES   invocations that share a row
//   HELD    loads that each holds at a time
//   SHIFTS  rows are no whole quads, so each is taken from the aligned quad that it starts in
//   LOADS_EARLY  the weight and the bias are loaded with x, since a few rows have nothing to hide a second wait
//
// Builds: 16 32 64
#version 450
#include "shuffles.glsl"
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
layout(constant_id = 11) const bool SHIFTS = false;
layout(constant_id = 12) const bool LOADS_EARLY = false;

// As in lib/kernels/norm/norm.h.
const uint SOFTMAX = 0, LOG_SOFTMAX = 1, LAYER = 2, RMS = 3, LOG_SUM = 4;
const bool IS_NORM = OP == LAYER || OP == RMS, IS_LOG = OP == LOG_SOFTMAX || OP == LOG_SUM;
const uint CHUNK = VECTOR * LANES * HELD;

layout(push_constant) uniform Push {
    uvec2 x, add, weight, bias, y;
    uint first_group;
    uint rows, row_length;
    uint add_rows, add_repeats;
    real scale, epsilon;
} push;

#include "hooked_reals.glsl"

#if ELEMENT_BITS == 64
#define LOWEST -1.7976931348623157e308LF
#else
#define LOWEST -3.4028234e38
#endif

shared real exchanged[LANES == 1 ? 1 : 2 * WORKGROUP];
uint side = 0;

real held[HELD * VECTOR];
real4 early_weights[HELD], early_biases[HELD];
uint row_start, add_start;
uint lead, end;  // of the row in its first quad, and of its chunks
int column, room;  // where this invocation's part of a chunk starts, and how far the row goes on

// Every lane joins the same values in the same order, so all get the same bits. So many neighbours
// have joined theirs already.
real through_memory(real value, bool takes_largest, const uint joined) {
    [[unroll]] for (uint span = joined; span < LANES; span *= 8) {
        const uint count = min(LANES / span, 8);
        exchanged[side + invocation_index()] = value;
        barrier();
        const uint first = side + (invocation_index() & ~((count - 1) * span));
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

const uint SHUFFLED = LANES < SHUFFLING_LANES ? LANES : SHUFFLING_LANES;

real across_lanes(real value, bool takes_largest) {
    [[unroll]] for (uint span = 1; span < SHUFFLED; span *= 2) {
        const real other = subgroupShuffleXor(value, span);
        value = takes_largest ? max(value, other) : value + other;
    }
    return through_memory(value, takes_largest, SHUFFLED);
}

void enter_chunk(uint start) {
    column = int(start + invocation_index() % LANES * VECTOR);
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

// Hooks take a chunk at a time, of rows that do not shift.
int element_of(uint load) {
    return int(row_start) + column + int(load * LANES * VECTOR);
}

// What is outside the row gets a value that adds nothing.
void load_chunk() {
    if (HAS_FIRST_HOOK) {
        [[unroll]] for (uint i = 0; i < HELD; i++) place_unit(i, exists(i, 0), element_of(i), VECTOR);
        call_hook(FIRST_HOOK, 0);
    }
    const uvec2 own = element_address(push.x, int(row_start) + column, TYPE);
    const real nothing = IS_NORM ? real(0) : real(uintBitsToFloat(0xff800000u));
    [[unroll]] for (uint i = 0; i < HELD; i++) {
        const bool is_near = HAS_WHOLE_CHUNKS || int(i * LANES * VECTOR) < room;
        // Contracted into a later difference, the product would not be the one that was compared.
        precise real4 values = HAS_FIRST_HOOK ? widen(get_raw(i, TYPE, VECTOR == 4), TYPE, VECTOR == 4)
            : VECTOR == 1 ? load_beside(push.x, row_start, i)
            : widen(is_near ? load_wide_raw(own, i * LANES, TYPE) : raw4(0), TYPE, true);
        if (!IS_NORM) values *= push.scale;
        if (HAS_ADD) values += load_beside(push.add, add_start, i);
        [[unroll]] for (uint j = 0; j < VECTOR; j++)
            held[i * VECTOR + j] = exists(i, j) ? values[j] : nothing;
    }
}

void store_results(uint load, real4 results) {
    const uvec2 own = element_address(push.y, int(row_start) + column, TYPE);
    const int at = int(load * LANES * VECTOR);
    if (HAS_OUTPUT_HOOK) {
        offer_reals(load, exists(load, 0), element_of(load), TYPE, VECTOR == 4, results);
    } else if (exists(load, 0) && exists(load, 3)) {
        store_reals(own, at, TYPE, VECTOR == 4, results);
    } else if (SHIFTS) {
        [[unroll]] for (uint j = 0; j < 4; j++)
            if (exists(load, j))
                store_reals(own, at + int(j), TYPE, false, real4(results[j]));
    }
}

// A softmax keeps its exponentials times 2^LIFT, so that none is subnormal.
const int LIFT = OP != SOFTMAX || TYPE == F16 ? 0 : ELEMENT_BITS == 64 ? 55 : 26;

// exp(x) * 2^lift for an x that is not positive. What is nearly subnormal becomes 0.
real decay(real x, const int lift) {
    int count;
    const real near_one = fp_reduced_exp(fp_reduce_by_ln2(x, count));
    const real power = fp_shift_exponent(near_one, count + lift);
    const bool suits = fp_magnitude(x) < fp_high(real(REAL_BIAS - 2 + lift) * 0.6931);
    return suits ? power : real_isnan(x) ? x : real(0);
}

// x * 2^(-2 * LIFT), by its bits. Adding `least` rounds what will be subnormal, and adding x doubles
// the rest, so that one subtraction serves both.
precise real unlifted(real x, bool is_nan) {
    const uint least = fp_high(fp_shift_exponent(real(1), 1 - REAL_BIAS + 2 * LIFT));
    const real aligned = x + max(x, fp_with_high(real(0), least));
    return fp_with_high(aligned, fp_high(aligned) - (is_nan ? 0 : least));
}

// Exponentials of 1 are counted apart from the sum, so that a logarithm near 0 keeps its digits.
// This rescales both for a larger maximum.
void lower(real from, real to, inout real ones, inout real sum) {
    if (from != to) sum = (sum + ones) * decay(from - to, 0), ones = 0;
}

// The largest stays finite, so that -inf less it is no NaN. A NaN reaches the sum either way.
void sum_up_exponentials(inout real ones, inout real largest, inout real sum) {
    const real before = largest;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++) largest = max(largest, held[i]);
    if (!IS_ONE_CHUNK) lower(before, largest, ones, sum);
    real own = 0;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++) {
        const real moved = held[i] - largest, power = decay(moved, LIFT);
        if (IS_LOG && fp_is_zero(moved)) ones += 1;
        else own += power;
        if (OP == SOFTMAX && IS_ONE_CHUNK) held[i] = power;
    }
    sum += own * fp_shift_exponent(real(1), -LIFT);
}

// Chan, Golub and LeVeque's update, which does not cancel.
void sum_up_deviations(inout real count, inout real mean, inout real squares) {
    real own_count = 0, sum = 0, own_squares = 0;
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++) {
        own_count += exists(i / VECTOR, i % VECTOR) ? real(1) : real(0);
        sum += held[i];
    }
    const real own_mean = OP == RMS ? real(0) : quick_div(sum, max(own_count, real(1)));
    [[unroll]] for (uint i = 0; i < HELD * VECTOR; i++)
        if (exists(i / VECTOR, i % VECTOR))
            own_squares += (held[i] - own_mean) * (held[i] - own_mean);
    const real share = quick_div(own_count, max(count + own_count, real(1)));
    const real gap = own_mean - mean;
    squares += own_squares + (IS_ONE_CHUNK ? real(0) : gap * count * share * gap);
    mean = IS_ONE_CHUNK ? own_mean : mean + gap * share;
    count += own_count;
}

// A row whose squares overflow, or vanish beside no epsilon, is extreme, and is left to
// normalize_extreme_row. That has barriers, so rows that share a workgroup must all enter it.
const bool MAY_BE_EXTREME = IS_NORM && TYPE != F16;
const bool SHARES_BARRIERS = MAY_BE_EXTREME && LANES > 1 && LANES < WORKGROUP;
shared bool some_row_may_be_extreme;
bool is_extreme = false;

// This and the next give what to take off an element, and then what to scale it by, or to take off a
// logarithm.
void sum_up_layer(out real mean, out real factor) {
    real count = 0, own_mean = 0, own_squares = 0;
    for (uint chunk = 0; chunk < end; chunk += CHUNK) {
        enter_chunk(chunk - lead);
        [[unroll]] for (uint i = 0; i < (LOADS_EARLY ? HELD : 0); i++) {
            if (HAS_WEIGHT) early_weights[i] = load_beside(push.weight, 0, i);
            if (HAS_BIAS) early_biases[i] = load_beside(push.bias, 0, i);
        }
        load_chunk();
        sum_up_deviations(count, own_mean, own_squares);
    }
    if (SHARES_BARRIERS && invocation_index() == 0)
        some_row_may_be_extreme = fp_is_under(push.epsilon, -REAL_BIAS / 3 * 2);
    mean = OP == RMS ? real(0) : quick_div(across_lanes(own_mean * count, false), real(push.row_length));
    if (SHARES_BARRIERS && (SHUFFLED == LANES || OP == RMS)) barrier();
    if (SHARES_BARRIERS && !fp_is_under(own_mean * own_mean + own_squares, REAL_BIAS / 3 * 2))
        some_row_may_be_extreme = true;
    const real gap = own_mean - mean;
    const real squares = across_lanes(own_squares + count * gap * gap, false);
    if (SHARES_BARRIERS && SHUFFLED == LANES) barrier();
    const real variance = quick_div(squares, real(push.row_length)) + push.epsilon;
    is_extreme = MAY_BE_EXTREME && !fp_is_within(variance, -REAL_BIAS / 3 * 2, REAL_BIAS + 1);
    factor = real_rsqrt(variance);
}

real element_at(uint at) {
    if (!HAS_FIRST_HOOK) return load_real(push.x, int(row_start + at), TYPE);
    [[unroll]] for (uint i = 0; i < HELD; i++) place_unit(i, true, int(row_start + at), VECTOR);
    call_hook(FIRST_HOOK, 0);
    return widen(get_raw(0, TYPE, VECTOR == 4), TYPE, VECTOR == 4)[at % VECTOR];
}

// An element of the row, times 2^-shift.
real shifted(uint at, int shift) {
    real x = element_at(at);
    if (HAS_ADD) x = real_add(x, load_real(push.add, int(add_start + at), TYPE));
    int exponent;
    const real fraction = fp_fraction(x, exponent);
    return fp_scale(fraction, exponent - shift);
}

#define FOR_OWN(at) \
    [[dont_unroll]] for (uint at = invocation_index() % LANES; at < push.row_length; at += LANES)

// It scales the row by a power of two, and takes its elements one at a time, to need few registers.
void normalize_extreme_row(bool stores) {
    int of_epsilon, exponent;
    const real epsilon = fp_fraction(push.epsilon, of_epsilon);
    int shift = of_epsilon / 2;
    FOR_OWN(at) fp_fraction(shifted(at, 0), exponent), shift = max(shift, exponent);
    shift = int(across_lanes(real(shift), true));

    real sum = 0, squares = 0;
    if (OP != RMS) FOR_OWN(at) sum += shifted(at, shift);
    const real mean = OP == RMS ? real(0) : real_div(across_lanes(sum, false), real(push.row_length));
    FOR_OWN(at) {
        const real moved = shifted(at, shift) - mean;
        squares += moved * moved;
    }
    const real variance = real_div(across_lanes(squares, false), real(push.row_length));
    // Beside equal elements, epsilon must not vanish.
    const real factor =
        real_rsqrt(variance + fp_scale(epsilon, max(of_epsilon - 2 * shift, 1 - REAL_BIAS)));
    if (!stores) return;
    const uint unit = HAS_OUTPUT_HOOK ? VECTOR : 1;
    [[dont_unroll]] for (uint first = invocation_index() % LANES * unit; first < push.row_length;
                         first += LANES * unit) {
        real4 results = real4(0);
        [[dont_unroll]] for (uint at = first; at < first + unit; at++) {
            real result = (shifted(at, shift) - mean) * factor;
            if (HAS_WEIGHT) result *= load_real(push.weight, int(at), TYPE);
            if (HAS_BIAS) result += load_real(push.bias, int(at), TYPE);
            results = unit == 1 ? real4(result) : real4(results.yzw, result);
        }
        [[unroll]] for (uint i = 0; i < OUTPUT_SLOTS; i++)
            offer_reals(i, i == 0, int(row_start + first), TYPE, VECTOR == 4, results);
        if (HAS_OUTPUT_HOOK) store_offered(push.y, TYPE, VECTOR == 4);
        else store_reals(push.y, int(row_start + first), TYPE, false, results);
    }
}

void sum_up_softmax(out real centre, out real factor) {
    real own_ones = 0, own_centre = real(LOWEST), own_sum = 0;
    for (uint chunk = 0; chunk < end; chunk += CHUNK) {
        enter_chunk(chunk - lead);
        load_chunk();
        sum_up_exponentials(own_ones, own_centre, own_sum);
    }
    centre = across_lanes(own_centre, true);
    lower(own_centre, centre, own_ones, own_sum);
    const real sum = across_lanes(own_sum, false);
    const real ones = IS_LOG ? across_lanes(own_ones, false) : real(0);
    precise const real past_one = (ones - 1) + sum;
    factor = IS_LOG
                 ? real_log1p(past_one)
                 : quick_div(decay(IS_ONE_CHUNK ? own_centre - centre : real(0), LIFT), sum);
    if (fp_is_special(ones + sum)) factor = real(uintBitsToFloat(0x7fc00000u));
}

void store_row(real centre, real factor) {
    for (uint chunk = 0; chunk < end; chunk += CHUNK) {
        if (!IS_ONE_CHUNK) enter_chunk(chunk - lead), load_chunk();
        [[unroll]] for (uint i = 0; i < HELD; i++) {
            real4 results = real4(0);
            [[unroll]] for (uint j = 0; j < VECTOR; j++) {
                precise const real moved = held[i * VECTOR + j] - centre;
                if (IS_NORM) results[j] = moved * factor;
                else if (OP == LOG_SOFTMAX) results[j] = moved - factor;
                else results[j] = (IS_ONE_CHUNK ? held[i * VECTOR + j] : decay(moved, LIFT)) * factor;
                if (LIFT > 0) results[j] = unlifted(results[j], real_isnan(factor));
            }
            if (HAS_WEIGHT) results *= LOADS_EARLY ? early_weights[i] : load_beside(push.weight, 0, i);
            if (HAS_BIAS) results += LOADS_EARLY ? early_biases[i] : load_beside(push.bias, 0, i);
            store_results(i, results);
        }
        if (HAS_OUTPUT_HOOK) store_offered(push.y, TYPE, VECTOR == 4);
    }
}

void store_pair(uint row, real centre, real factor) {
    const uint wide = ELEMENT_BITS == 64 ? F64 : F32;
    store_reals(push.y, int(2 * row), wide, false, real4(centre));
    store_reals(push.y, int(2 * row + 1), wide, false, real4(factor));
}

void main() {
    const uint own_row = group_index() * (WORKGROUP / LANES) + invocation_index() / LANES;
    const uint row = min(own_row, push.rows - 1);
    row_start = row * push.row_length;
    if (HAS_ADD) add_start = row / push.add_repeats % push.add_rows * push.row_length;
    lead = SHIFTS ? row_start % 4 : 0;
    end = IS_ONE_CHUNK ? 1 : lead + push.row_length;

    real centre, factor;
    if (IS_NORM) sum_up_layer(centre, factor);
    else sum_up_softmax(centre, factor);
    if (OP == LOG_SUM && own_row < push.rows && invocation_index() % LANES == 0) store_pair(row, centre, factor);
    if (OP != LOG_SUM && own_row < push.rows && !is_extreme) store_row(centre, factor);
    FP_RARELY(SHARES_BARRIERS ? some_row_may_be_extreme : is_extreme)
        normalize_extreme_row(own_row < push.rows && is_extreme);
}
