// One pass of a Fourier transform: a workgroup loads lines of LENGTH points into registers, runs
// Stockham's stages on them, and stores them. Decimation in time, and always forward; an inverse
// conjugates both sides. What a real, cosine or sine transform does besides is part of the loads
// and stores, as are the ends of Bluestein's and Rader's convolutions.
//
// It keeps to the rules of lib/spirv/fold/fold.h, which unrolls all its loops.
//
// Builds: 32 64
// Folded
#version 450
#extension GL_GOOGLE_include_directive : require
#define FIRST_GROUP first_group
#include "common.glsl"
#include "fft/constants.glsl"
#include "fft/numbers.glsl"

complex x[32];

#include "fft/butterflies.glsl"
#include "fft/lines.glsl"
#include "fft/accesses.glsl"
#include "fft/kinds.glsl"
#include "fft/stages.glsl"
#include "fft/wraps.glsl"

void load_points() {
    const uint radix = field(RADICES, 0), step = LENGTH / radix * SPACING;
    for (uint round = 0; round < rounds_of(radix); round++) {
        const uint first = load_origin() + butterfly_of(round, radix) * SPACING;
        for (uint r = 0; r < radix; r++) {
            const uint i = round * radix + r, j = first + r * step;
            if (!LOADS_WRAPPED) x[i] = source(j);
            else if (WRAP == RADER) x[i] = wholes[shared_line + power_at(j)];
            else if (r * step < CORE) x[i] = source_chirped(j);
            else x[i] = complex(0);
        }
    }
}

// The last pass of one transform goes on through the inner hook, as the first pass of the next.
void turn_back() {
    const uint radix = field(RADICES, STAGES - 1), count = rounds_of(radix) * radix;
    const complex before = real_of(inner_scale) * signs;
    const complex after = complex(1, (flags & CONJUGATES_OUTPUT) != 0 ? -1 : 1);
    for (uint first = 0; first < count; first += INNER_SLOTS) {
        for (uint slot = 0; slot < INNER_SLOTS; slot++) {
            const uint i = min(first + slot, count - 1);
            const uint k = butterfly_of(i / radix, radix) + i % radix * (LENGTH / radix);
            place_unit(slot, true, line_offsets.y + to_offset(k), 1);
            put_number(slot, 1, x[i] * before);
        }
        call_hook(INNER_HOOK, 0);
        for (uint slot = 0; slot < min(INNER_SLOTS, count - first); slot++)
            x[first + slot] = get_number(slot, 1) * after;
    }
    transform(true);
}

// A plane's results come column by column, and are staged in rows of an odd pitch.
uint staged_place(const uint row, const uint column) {
    return shared_line + row * (LENGTH / PLANE_ROWS | 1) + column;
}

void deliver(const uint k, const complex value) {
    if (!IS_STAGED) sink(k, value);
    else if (PLANE_ROWS == 0) wholes[shared_line + k] = value;
    else wholes[staged_place(k % PLANE_ROWS, k / PLANE_ROWS)] = value;
}

void deliver_butterfly(const uint o, const uint first, const uint step, const uint count) {
    for (uint r = 0; r < count; r++) {
        const uint k = first + r * step;
        STORING_IF(!(STORES_WRAPPED && WRAP == BLUESTEIN) || k < CORE,
                   deliver(WRAP == RADER ? power_at(k) : k, x[o + r]))
    }
}

void store() {
    const uint radix = field(RADICES, CONVOLVES ? 0 : STAGES - 1), step = LENGTH / radix * STORE_SPACING;
    const bool is_chirped = STORES_WRAPPED && WRAP == BLUESTEIN;
    const uint count = is_chirped ? min(radix, (CORE + step - 1) / step) : radix;
    for (uint round = 0; round < rounds_of(radix); round++) {
        const uint o = round * radix, first = store_origin() + butterfly_of(round, radix) * STORE_SPACING;
        // Apart from the stores, since no load may pass one.
        for (uint r = 0; r < count && is_chirped; r++)
            x[o + r] = times(conjugate(x[o + r]), chirp_at(first + r * step));
        STORING_IF(is_own(round, radix), deliver_butterfly(o, first, step, count))
    }
}

void store_staged_point(const uint k) {
    if (GIVES == BIN_PAIRS)
        sink_bin_pair(k, wholes[shared_line + k], wholes[shared_line + (k == 0 ? 0 : CORE - k)]);
    else if (PLANE_ROWS == 0) sink(k, wholes[shared_line + k]);
    else sink(k, wholes[staged_place(k / (LENGTH / PLANE_ROWS), k % (LENGTH / PLANE_ROWS))]);
}

void store_staged_points() {
    const uint count = GIVES == BIN_PAIRS ? CORE / 2 + 1 : CORE;
    for (uint first = 0; first < count; first += THREADS) {
        const bool are_whole = first + THREADS <= count;
        const uint k = are_whole || !HAS_OUTPUT_HOOK ? first + lane : min(first + lane, count - 1);
        STORING_IF(are_whole || first + lane < count, store_staged_point(k))
    }
}

void store_staged() {
    wait_for_readers();
    is_staging = true;
    store();
    is_staging = false;
    barrier();
    if (LOADS_ACROSS != STORES_ACROSS) take_seat(STORES_ACROSS);
    STORING_IF(is_live, store_staged_points())
}

void run_pass() {
    if (WRAP == RADER) load_for_permuting();
    LOADING(load_points());
    transform(false);
    if (HAS_INNER_HOOK) turn_back();
    else if (CONVOLVES && WRAP != 0) convolve();
    if (IS_STAGED) store_staged();
    else STORING_IF(is_live, store())
}

// For a line that shared memory cannot hold. Each part is one pair.
void run_pairs() {
    const complex own = load_complex(part), mirrored = load_complex(part == 0 ? 0 : CORE - part);
    STORING_IF(is_live, sink_bin_pair(part, own, mirrored))
}

void main() {
    read_flags();
    take_seat(LOADS_ACROSS);
    if (MAKES_PAIRS_ONLY) run_pairs();
    else run_pass();
    store_offered();
}
