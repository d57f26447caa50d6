// Stockham's stages. One of radix R joins each R transforms of `span` points into one. Its
// butterfly u takes the points u + r LENGTH / R, which lie in x[] one butterfly after another.

// Calls, since a loop may stay rolled. The linker drops those past POINTS.
#define EIGHT_POINTS(call, a, b, c, d, e, f, g, h) \
    call(a); call(b); call(c); call(d); call(e); call(f); call(g); call(h)
#define EACH_POINT(call)                                  \
    EIGHT_POINTS(call, 0, 1, 2, 3, 4, 5, 6, 7);           \
    EIGHT_POINTS(call, 8, 9, 10, 11, 12, 13, 14, 15);     \
    EIGHT_POINTS(call, 16, 17, 18, 19, 20, 21, 22, 23);   \
    EIGHT_POINTS(call, 24, 25, 26, 27, 28, 29, 30, 31)

// RADICES and the pads have six bits for each stage.
uint field(const uint fields, const uint stage) { return fields >> 6 * stage & 63; }

uint points_in_use(const uint radix) { return (LENGTH / radix + THREADS - 1) / THREADS * radix; }

// Where the butterflies do not go round, an invocation repeats the last one and writes nothing.
bool is_whole_round(const uint i, const uint radix) {
    return (i / radix + 1) * THREADS <= LENGTH / radix;
}

bool is_own(const uint i, const uint radix, const uint of_lane) {
    return is_whole_round(i, radix) || of_lane + i / radix * THREADS < LENGTH / radix;
}

uint butterfly_of(const uint i, const uint radix, const uint of_lane) {
    const uint u = of_lane + i / radix * THREADS;
    return is_whole_round(i, radix) ? u : min(u, LENGTH / radix - 1);
}

// How far point i lies from the first of its butterfly.
uint reach_of(const uint i, const uint radix) { return i % radix * (LENGTH / radix); }

// Twiddles.

// root(r k, order radix), from a table that has it at first + r order + k.
complex twiddle_of(const uint r, const uint k, const uint order, const uint radix, const uint first) {
    return look_up(twiddle_table, k, first + r * order);
}

complex twiddle_computed(const uint r, const uint k, const uint order, const uint radix,
                         const uint first) {
    return root(r * k, order * radix);
}

// Those of r = 1, 2 and 3, and at 0 that of the last multiple of 4. The others are one product.
complex powers[4];

// `earlier` is the length of the transforms that the passes before this one have made.
void at_twiddle(const uint i, const uint radix, const uint span, const uint earlier,
                const uint first) {
    const bool is_along_rows = PLANE_ROWS != 0 && span >= PLANE_ROWS;
    const uint rows = is_along_rows ? PLANE_ROWS : 1, order = span / rows * earlier, r = i % radix;
    if (i >= points_in_use(radix) || r == 0 || order == 1) return;
    if (MULTIPLIES_TWIDDLES && r > 4 && r % 4 != 0) {
        x[i] = times(x[i], times(powers[0], powers[r % 4]));
        return;
    }
    const uint k = butterfly_of(i, radix, lane) % span / rows * earlier + part % earlier;
    powers[r % 4] = twiddle_of(r, k, order, radix, is_along_rows ? PLANE_ROWS : first);
    x[i] = times(x[i], powers[r % 4]);
}

void twiddle(const uint radix, const uint span, const uint earlier, const uint first) {
#define CALL(i) at_twiddle(i, radix, span, earlier, first)
    EACH_POINT(CALL);
#undef CALL
}

// Between stages, the points go through shared memory: whole, or one part at a time in half the
// space. `pad` elements follow each finished transform, to spread them over the banks.

const uint SHARED_COUNT = WORKGROUP / THREADS * PITCH;
shared complex wholes[BY_PARTS ? 1 : SHARED_COUNT];
shared real halves[BY_PARTS ? SHARED_COUNT : 1];

void at_write(const uint i, const uint radix, const uint span, const uint pad, const uvec2 seat,
              const uint component) {
    if (i >= points_in_use(radix) || !is_own(i, radix, seat.y)) return;
    const uint u = seat.y + i / radix * THREADS;
    const uint place = seat.x + u / span * (span * radix + pad) + u % span + i % radix * span;
    if (BY_PARTS) halves[place] = x[i][component];
    else wholes[place] = x[i];
}

void at_read(const uint i, const uint radix, const uint span, const uint pad, const uint component) {
    if (i >= points_in_use(radix)) return;
    const uint u = butterfly_of(i, radix, lane), reach = reach_of(i, radix);
    const uint place = shared_line + RESERVED + u + u / span * pad + (reach + reach / span * pad);
    if (BY_PARTS) x[i][component] = halves[place];
    else x[i] = wholes[place];
}

void hand_over(const uint radix, const uint span, const uint pad, const uint next_radix,
               const uvec2 seat, const uint component) {
#define CALL(i) at_write(i, radix, span, pad, seat, component)
    EACH_POINT(CALL);
#undef CALL
    barrier();
#define CALL(i) at_read(i, next_radix, span * radix, pad, component)
    EACH_POINT(CALL);
#undef CALL
}

void hand_over_imaginary(const uint radix, const uint span, const uint pad, const uint next_radix,
                         const uvec2 seat) {
    barrier();
    hand_over(radix, span, pad, next_radix, seat, 1);
}

// The last exchange can seat the invocations anew, so that stores are as contiguous as loads.
void exchange(const uint radix, const uint span, const uint pad, const uint next_radix,
              const bool is_first, const bool is_last) {
    const uvec2 seat = uvec2(shared_line + RESERVED, lane);
    if (is_last && LOADS_ACROSS != STORES_ACROSS && !IS_STAGED) take_seat(STORES_ACROSS);
    if (!is_first || RESERVED != 0) barrier();
    hand_over(radix, span, pad, next_radix, seat, 0);
    hand_over_imaginary(radix, span, pad, next_radix, seat);
}

void butterflies_0(const uint count) {} // hooks
void butterflies_1(const uint count) {}
void butterflies_2(const uint count) {}
void butterflies_3(const uint count) {}
void butterflies_4(const uint count) {}

uint radix_of(const uint stage) { return max(field(RADICES, stage), 1); }

uint span_of(const uint stage) {
    return (stage > 0 ? radix_of(0) : 1) * (stage > 1 ? radix_of(1) : 1) *
           (stage > 2 ? radix_of(2) : 1) * (stage > 3 ? radix_of(3) : 1) *
           (stage > 4 ? radix_of(4) : 1);
}

void enter_stage(const uint stage) {
    exchange(radix_of(stage - 1), span_of(stage - 1), field(PADS, stage - 1), radix_of(stage),
             stage == 1, stage + 1 == STAGES && !CONVOLVES);
    twiddle(radix_of(stage), span_of(stage), EARLIER, 0);
}

void continue_passes() { twiddle(radix_of(0), 1, EARLIER, 0); }
void stage_1() { enter_stage(1); butterflies_1(points_in_use(radix_of(1))); }
void stage_2() { enter_stage(2); butterflies_2(points_in_use(radix_of(2))); }
void stage_3() { enter_stage(3); butterflies_3(points_in_use(radix_of(3))); }
void stage_4() { enter_stage(4); butterflies_4(points_in_use(radix_of(4))); }

void transform() {
    continue_passes();
    butterflies_0(points_in_use(radix_of(0)));
    stage_1();
    stage_2();
    stage_3();
    stage_4();
}

// A second transform takes the radices backwards, so it starts with the points where they are.

void reenter_stage(const uint stage) {
    exchange(radix_of(stage + 1), LENGTH / span_of(stage + 2), field(BACK_PADS, stage + 1),
             radix_of(stage), false, stage == 0);
    twiddle(radix_of(stage), LENGTH / span_of(stage + 1), 1, LENGTH * EARLIER);
}

void last_butterflies(const uint count) {} // a hook
void back_3() { reenter_stage(3); butterflies_3(points_in_use(radix_of(3))); }
void back_2() { reenter_stage(2); butterflies_2(points_in_use(radix_of(2))); }
void back_1() { reenter_stage(1); butterflies_1(points_in_use(radix_of(1))); }
void back_0() { reenter_stage(0); butterflies_0(points_in_use(radix_of(0))); }

void transform_again() {
    last_butterflies(points_in_use(radix_of(STAGES - 1)));
    back_3();
    back_2();
    back_1();
    back_0();
}
