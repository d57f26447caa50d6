// One pass of a Fourier transform: a workgroup loads lines of LENGTH points into registers, runs
// Stockham's stages on them, and stores them. Decimation in time, and always forward; an inverse
// conjugates both sides.
//
// The functions marked as hooks stand for others, which lib/ops/fft/links.c names: the radix of
// each stage, what a kind of transform does to its input and output, and Bluestein's or Rader's
// convolution. The constants are fft_constants in lib/ops/fft/launch.h, which explains them.
//
// Builds: 32 64
// Linked
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "fft/numbers.glsl"

layout(constant_id = 1) const uint LENGTH = 1;
layout(constant_id = 2) const uint THREADS = 1;
layout(constant_id = 3) const uint STAGES = 1;
layout(constant_id = 4) const uint RADICES = 1;
layout(constant_id = 5) const uint PADS = 0;
layout(constant_id = 6) const uint BACK_PADS = 0;
layout(constant_id = 7) const uint PITCH = 1;
layout(constant_id = 8) const uint RESERVED = 0;
layout(constant_id = 9) const uint PLANE_ROWS = 0;
layout(constant_id = 10) const bool BY_PARTS = false;
layout(constant_id = 11) const bool MULTIPLIES_TWIDDLES = false;
layout(constant_id = 12) const bool LOADS_ACROSS = false;
layout(constant_id = 13) const bool STORES_ACROSS = false;
layout(constant_id = 14) const bool CONVOLVES = false;
layout(constant_id = 15) const bool IS_STAGED = false;
layout(constant_id = 16) const uint PARTS = 1;
layout(constant_id = 17) const uint SPACING = 1;
layout(constant_id = 18) const uint EARLIER = 1;
layout(constant_id = 19) const uint SECOND = 0;
layout(constant_id = 20) const uint THIRD = 1;
layout(constant_id = 21) const uint PART_AXIS = 0;
layout(constant_id = 22) const uint AXES = 1;
layout(constant_id = 23) const uint FROM_STEP = 0;
layout(constant_id = 24) const uint TO_STEP = 0;
layout(constant_id = 25) const bool FROM_IS_COMPLEX = true;
layout(constant_id = 26) const bool TO_IS_COMPLEX = true;
layout(constant_id = 27) const uint SIZE = 1;
layout(constant_id = 28) const uint PERIOD = 1;
layout(constant_id = 29) const uint CORE = 1;
layout(constant_id = 30) const uint TYPE = 0;
layout(constant_id = 31) const bool IS_SINE = false;

complex x[32];

complex source(const uint j) { return complex(0); } // hooks
void sink(const uint k, const complex value) {}
void final_sink(const uint k, const complex value) {}
complex fetch(const uint base, const uint ahead) { return complex(0); }
complex filtered(const uint i, const uint radix) { return complex(0); }
complex unwrap(const uint base, const uint ahead, const complex value) { return value; }
void deliver(const uint base, const uint ahead, const complex value) {}
void finish(const uint k) {}

#include "fft/butterflies.glsl"
#include "fft/lines.glsl"
#include "fft/kinds.glsl"
#include "fft/stages.glsl"
#include "fft/wraps.glsl"

complex fetch_source(const uint base, const uint ahead) { return source(base + ahead); }
void deliver_sink(const uint base, const uint ahead, const complex value) { sink(base + ahead, value); }

void at_load(const uint i, const uint radix) {
    if (i >= points_in_use(radix)) return;
    x[i] = fetch(load_origin() + butterfly_of(i, radix, lane) * SPACING, reach_of(i, radix) * SPACING);
}

void at_filter(const uint i, const uint radix) {
    if (i < points_in_use(radix)) x[i] = filtered(i, radix);
}

void convolve() {
#define CALL(i) at_filter(i, radix_of(STAGES - 1))
    EACH_POINT(CALL);
#undef CALL
    transform_again();
}

uint store_base(const uint i, const uint radix) {
    return store_origin() + butterfly_of(i, radix, lane) * STORE_SPACING;
}

void at_unwrap(const uint i, const uint radix) {
    if (i >= points_in_use(radix)) return;
    x[i] = unwrap(store_base(i, radix), reach_of(i, radix) * STORE_SPACING, x[i]);
}

// Apart from the stores, since no load may pass one.
void unwrap_all(const uint radix) {
#define CALL(i) at_unwrap(i, radix)
    EACH_POINT(CALL);
#undef CALL
}

void at_store(const uint i, const uint radix) {
    if (i >= points_in_use(radix) || !is_own(i, radix, lane)) return;
    deliver(store_base(i, radix), reach_of(i, radix) * STORE_SPACING, x[i]);
}

// A staged pass gathers each line in shared memory before it stores. A plane's results come column
// by column, and are put back in rows of an odd pitch.

const uint PLANE_COLUMNS = PLANE_ROWS == 0 ? 1 : LENGTH / (PLANE_ROWS == 0 ? 1 : PLANE_ROWS);

void sink_shared(const uint k, const complex value) {
    const uint rows = max(PLANE_ROWS, 1);
    wholes[shared_line + (PLANE_ROWS == 0 ? k : k % rows * (PLANE_COLUMNS | 1) + k / rows)] = value;
}

void finish_point(const uint k) {
    const uint place = k / PLANE_COLUMNS * (PLANE_COLUMNS | 1) + k % PLANE_COLUMNS;
    if (k < CORE) final_sink(k, wholes[shared_line + place]);
}

void finish_pair(const uint k) {
    if (2 * k > CORE) return;
    sink_bin_pair(k, wholes[shared_line + k], wholes[shared_line + (k == 0 ? 0 : CORE - k)]);
}

layout(constant_id = 32) const uint FINISHING_ROUNDS = 0;

void finish_all() {
    barrier();
    if (LOADS_ACROSS != STORES_ACROSS) take_seat(STORES_ACROSS);
    if (!is_live) return;
    for (uint round = 0; round < FINISHING_ROUNDS; round++) finish(lane + round * THREADS);
}

void run_pass() {
    load_for_permuting();
#define CALL(i) at_load(i, radix_of(0))
    EACH_POINT(CALL);
#undef CALL
    transform();
    convolve();
    const uint radix = radix_of(CONVOLVES ? 0 : STAGES - 1);
    unwrap_all(radix);
    if (IS_STAGED) barrier();
    if (IS_STAGED || is_live) {
#define CALL(i) at_store(i, radix)
        EACH_POINT(CALL);
#undef CALL
    }
    finish_all();
}

// For a line that shared memory cannot hold. Each part is one pair.
void run_pairs() {
    const complex own = load_complex(part, 0), mirrored = load_complex(part == 0 ? 0 : CORE - part, 0);
    if (is_live) sink_bin_pair(part, own, mirrored);
}

// The compiler keeps only functions that are called.
void catalogue() {
    const complex z = complex(0);
    every_radix(); every_kind(); every_wrap(); run_pairs();
    fetch_source(0, 0); deliver_sink(0, 0, z); sink_shared(0, z); finish_point(0); finish_pair(0);
    twiddle_computed(0, 0, 1, 1, 0);
}

void main() {
    catalogue();
    if (group_index() >= groups) return;
    take_seat(LOADS_ACROSS);
    run_pass();
}
