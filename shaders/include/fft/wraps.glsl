// Lengths with a large prime factor, as cyclic convolutions of PARTS * LENGTH points. wrap_table
// holds the spectrum of the kernel, and then the chirp or the powers.

const uint SPECTRUM_COUNT = PARTS * LENGTH;

complex weighted(const uint i, const uint radix) {
    const uint base = load_origin() + butterfly_of(i, radix, lane) * SPACING;
    return times(x[i], look_up(wrap_table, base, reach_of(i, radix) * SPACING));
}

// Bluestein: with jk = (j^2 + k^2 - (k - j)^2) / 2, a chirp before and after, and one as the kernel.
// Conjugates make the second transform an inverse.

complex fetch_chirped(const uint base, const uint ahead) {
    if (ahead >= CORE) return complex(0);
    const uint j = min(base + ahead, CORE - 1);
    const complex value = times(source(j), look_up(wrap_table, j, SPECTRUM_COUNT));
    return mix(complex(0), value, bvec2(base + ahead < CORE));
}

complex filter_chirped(const uint i, const uint radix) { return conjugate(weighted(i, radix)); }

complex unwrap_chirped(const uint base, const uint ahead, const complex value) {
    return times(conjugate(value), look_up(wrap_table, min(base + ahead, CORE - 1), SPECTRUM_COUNT));
}

void deliver_chirped(const uint base, const uint ahead, const complex value) {
    if (ahead < CORE && base + ahead < CORE) sink(base + ahead, value);
}

// Rader: the positions from 1 on, in the order of a generator's powers. Both permutations take place
// in shared memory, where point 0 keeps the reserved place.

uint power_at(const uint index) {
    return load_word(wrap_table, int(SPECTRUM_COUNT * (COMPLEX_BYTES / 4) + index));
}

void at_gather(const uint i) {
    if (i * THREADS < LENGTH) x[i] = source(min(1 + lane + i * THREADS, LENGTH));
}

void at_spread(const uint i) {
    const uint j = 1 + lane + i * THREADS;
    if (i * THREADS < LENGTH && j <= LENGTH) wholes[shared_line + j] = x[i];
}

void load_for_permuting() {
    const complex first = source(0);
    EACH_POINT(at_gather);
    EACH_POINT(at_spread);
    if (lane == 0) wholes[shared_line] = first;
    barrier();
}

complex fetch_permuted(const uint base, const uint ahead) {
    return wholes[shared_line + power_at(base + ahead)];
}

complex filter_permuted(const uint i, const uint radix) {
    complex first = complex(0);
    if (i == 0 && lane == 0) {
        first = wholes[shared_line];
        wholes[shared_line] = first + x[0];
    }
    return i == 0 ? weighted(i, radix) + first : weighted(i, radix);
}

void deliver_permuted(const uint base, const uint ahead, const complex value) {
    sink(power_at(base + ahead), value);
}

void every_wrap() {
    const complex z = complex(0);
    fetch_chirped(0, 0); filter_chirped(0, 0); unwrap_chirped(0, 0, z); deliver_chirped(0, 0, z);
    fetch_permuted(0, 0); filter_permuted(0, 0); deliver_permuted(0, 0, z);
}
