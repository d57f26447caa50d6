// Stockham's stages. One of radix R joins each R transforms of `span` points into one. Its
// butterfly u takes the points u + r LENGTH / R. An invocation has one in each of some rounds, and
// they lie in x[] one after another.

// RADICES and the pads have six bits for each stage.
uint field(const uint fields, const uint stage) { return fields >> 6 * stage & 63; }

uint rounds_of(const uint radix) { return (LENGTH / radix + THREADS - 1) / THREADS; }

// Where the butterflies do not go round, an invocation repeats the last one and writes nothing.
bool is_own(const uint round, const uint radix) {
    return (round + 1) * THREADS <= LENGTH / radix || lane + round * THREADS < LENGTH / radix;
}

uint butterfly_of(const uint round, const uint radix) {
    const uint u = lane + round * THREADS, count = LENGTH / radix;
    return (round + 1) * THREADS <= count ? u : min(u, count - 1);
}

// With PRODUCTS of 0 all twiddles are exact, with 1 those of the powers of 2, and with 2 those of
// the powers of 4. The others are the product of two.
bool is_exact(const uint r) {
    return PRODUCTS == 0 || ((r & (r - 1)) == 0 && (PRODUCTS == 1 || r % 3 == 1));
}

uint first_factor_of(const uint r) {
    if (r > 4 && r % 4 != 0) return r - r % 4;
    return (r & (r - 1)) == 0 ? r / 2 : r & (r - 1);
}

// The table has root(r k, order radix) at first + r order + k.
void twiddle(const uint o, const uint radix, const uint k, const uint order, const uint first) {
    complex w[32];
    for (uint r = 1; r < radix; r++) {
        if (!is_exact(r)) w[r] = times(w[first_factor_of(r)], w[r - first_factor_of(r)]);
        else if (COMPUTES_TWIDDLES) w[r] = root(r * k, order * radix);
        else w[r] = Complexes(twiddle_table).at[first + r * order + k];
        x[o + r] = times(x[o + r], w[r]);
    }
}

// `earlier` is the length of the transforms that the passes before this one have made. A plane's
// stages take its columns first, and start afresh along its rows.
void run_stage(const uint radix, const uint span, const uint earlier, const uint table) {
    const bool is_along_rows = PLANE_ROWS != 0 && span >= PLANE_ROWS;
    const uint rows = is_along_rows ? PLANE_ROWS : 1, order = span / rows * earlier;
    for (uint round = 0; round < rounds_of(radix); round++) {
        if (order > 1) {
            const uint k = butterfly_of(round, radix) % span / rows * earlier + part % earlier;
            twiddle(round * radix, radix, k, order, is_along_rows ? PLANE_ROWS : table);
        }
        butterfly(radix, round * radix);
    }
}

// Between stages, the points go through shared memory: whole, or one part at a time in half the
// space. `pad` elements follow each finished transform, to spread them over the banks.

const uint SHARED_COUNT = WORKGROUP / THREADS * PITCH;
const uint RESERVED = WRAP == RADER ? 1 : 0;
shared complex wholes[BY_PARTS ? 1 : SHARED_COUNT];
shared real halves[BY_PARTS ? SHARED_COUNT : 1];

void hand_out(const uint radix, const uint span, const uint pad, const uint component) {
    for (uint round = 0; round < rounds_of(radix); round++) {
        const uint u = lane + round * THREADS;
        const uint first = shared_line + RESERVED + u / span * (span * radix + pad) + u % span;
        if (is_own(round, radix))
            for (uint r = 0; r < radix; r++) {
                if (BY_PARTS) halves[first + r * span] = x[round * radix + r][component];
                else wholes[first + r * span] = x[round * radix + r];
            }
    }
}

void take_in(const uint radix, const uint span, const uint pad, const uint component) {
    const uint step = LENGTH / radix + LENGTH / radix / span * pad;
    for (uint round = 0; round < rounds_of(radix); round++) {
        const uint u = butterfly_of(round, radix), first = shared_line + RESERVED + u + u / span * pad;
        for (uint r = 0; r < radix; r++) {
            if (BY_PARTS) x[round * radix + r][component] = halves[first + r * step];
            else x[round * radix + r] = wholes[first + r * step];
        }
    }
}

bool is_shared_in_use = false;

void wait_for_readers() {
    if (is_shared_in_use) barrier();
    is_shared_in_use = true;
}

// The last exchange seats the invocations anew, so that stores are as contiguous as loads.
void exchange(const uint radix, const uint span, const uint pad, const uint next_radix,
              const bool is_last) {
    const uint old_lane = lane, old_line = shared_line;
    if (is_last && LOADS_ACROSS != STORES_ACROSS && !IS_STAGED) take_seat(STORES_ACROSS);
    const uint new_lane = lane, new_line = shared_line;
    for (uint component = 0; component < (BY_PARTS ? 2 : 1); component++) {
        wait_for_readers();
        lane = old_lane, shared_line = old_line;
        hand_out(radix, span, pad, component);
        barrier();
        lane = new_lane, shared_line = new_line;
        take_in(next_radix, span * radix, pad, component);
    }
}

// A second transform takes the radices backwards, so it starts with the points where they are.
void transform(const bool is_second) {
    uint span = 1;
    for (uint done = 0; done < STAGES; done++) {
        const uint stage = is_second ? STAGES - 1 - done : done, radix = field(RADICES, stage);
        run_stage(radix, span, is_second ? 1 : EARLIER, is_second ? LENGTH * EARLIER : 0);
        if (done + 1 < STAGES)
            exchange(radix, span, field(is_second ? BACK_PADS : PADS, stage),
                     field(RADICES, is_second ? stage - 1 : stage + 1),
                     done + 2 == STAGES && is_second == CONVOLVES);
        span *= radix;
    }
}
