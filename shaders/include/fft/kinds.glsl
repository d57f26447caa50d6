// Every kind of transform as a forward complex one of CORE points. A source gives its input by
// position, and a sink takes its output.
//
// Most kinds are the transform of PERIOD real samples, or the way back from half of their spectrum.
// They differ only in where a sample or a bin comes from, and where it goes. An even PERIOD runs as
// half as many complex points.

real sample_of(const uint m) { return 0; }    // hooks
void emit(const uint k, const complex bin) {} // for k up to PERIOD / 2
complex bin_of(const uint k) { return complex(0); }
void place(const uint m, const real value) {}

// A sine transform of types 2 to 4 is the cosine's with one side reversed, and the signs of the
// other alternating.
real read_real(const uint j) {
    if (!IS_SINE) return load_real(j);
    if (TYPE == 3) return load_real(SIZE - 1 - j);
    return load_real(j) * (j % 2 == 0 ? 1 : -1);
}

void write_real(const uint k, const real value) {
    if (IS_SINE && TYPE == 3) store_real(k, k % 2 == 0 ? value : -value);
    else store_real(IS_SINE ? SIZE - 1 - k : k, value);
}

// What makes types 1 to 3 orthogonal.
real weight_if(const bool is_edge, const real weight) {
    return is_edge && (flags & ORTHOGONALIZES) != 0 ? weight : 1;
}

// Fourier transforms.

real sample_plain(const uint m) { return load_real(m); }
void place_plain(const uint m, const real value) { store_real(m, value); }

complex real_at_the_ends(const uint k, const complex bin) {
    return complex(bin.x, k == 0 || 2 * k == PERIOD ? 0 : bin.y);
}

complex bin_plain(const uint k) { return real_at_the_ends(k, load_complex(k, 0)); }
void emit_plain(const uint k, const complex bin) { store_complex(k, 0, real_at_the_ends(k, bin)); }

// Type 1 mirrors the line.

real sample_cosine_1(const uint m) {
    const uint j = min(m, PERIOD - m);
    return load_real(j) * weight_if(j == 0 || j == SIZE - 1, ROOT_TWO);
}

void emit_cosine_1(const uint k, const complex bin) {
    store_real(k, bin.x * weight_if(k == 0 || k == SIZE - 1, ROOT_HALF));
}

real sample_sine_1(const uint m) {
    const uint j = min(m, PERIOD - m);
    const real value = load_real(clamp(j, 1, SIZE) - 1);
    return j == 0 || j > SIZE ? 0 : j == m ? value : -value;
}

void emit_sine_1(const uint k, const complex bin) {
    if (k != 0 && k <= SIZE) store_real(k - 1, -bin.y);
}

// Types 2 and 3, after Makhoul: the even elements, and then the odd ones backwards.

uint interleaved(const uint m) { return 2 * m < SIZE ? 2 * m : 2 * (SIZE - m) - 1; }
real sample_2(const uint m) { return read_real(interleaved(m)); }
void place_3(const uint m, const real value) { write_real(interleaved(m), value); }

void emit_2(const uint k, const complex bin) {
    const complex turned = 2 * times(bin, root(k, 4 * SIZE));
    write_real(k, turned.x * weight_if(k == 0, ROOT_HALF));
    if (k != 0 && 2 * k != SIZE) write_real(SIZE - k, -turned.y);
}

complex bin_3(const uint k) {
    const real first = read_real(k) * weight_if(k == 0, ROOT_TWO);
    const real second = read_real(k == 0 ? 0 : SIZE - k);
    return times(complex(first, k == 0 ? 0 : second), root(k, 4 * SIZE));
}

// Type 4 sums over cos(2 pi a b / 8N), for odd a and b. With an odd N, the cosine's symmetries take
// each a to one that is N + 8m, and the sum over m is a transform of N points.

real sample_4(const uint m) {
    const uint a = (SIZE + 8 * m) % (8 * SIZE), folded = min(a, 8 * SIZE - a);
    return read_real(min(folded, 4 * SIZE - folded) / 2) * (folded > 2 * SIZE ? -1 : 1);
}

void write_eighth(const uint b, const complex bin) {
    const real cosine = ((b + 2) & 4) == 0 ? bin.x : -bin.x, sine = (b & 4) == 0 ? bin.y : -bin.y;
    write_real(b / 2, ROOT_TWO * (cosine + sine));
}

void emit_4(const uint k, const complex bin) {
    const uint b = k % 2 == 1 ? k : k + SIZE;
    write_eighth(b, bin);
    if (k != 0) write_eighth(2 * SIZE - b, conjugate(bin));
}

// With an even N, it folds into N / 2 complex points.

complex source_folded(const uint j) {
    const complex pair = complex(read_real(2 * j), read_real(SIZE - 1 - 2 * j));
    return times(pair, root(4 * j + 1, 8 * SIZE));
}

void sink_folded(const uint k, const complex value) {
    const complex turned = 2 * times(value, root(k, 2 * SIZE));
    write_real(2 * k, turned.x);
    write_real(SIZE - 1 - 2 * k, -turned.y);
}

// The other sources and sinks.

complex source_complex(const uint j) { return load_complex(j, 0); }
void sink_complex(const uint k, const complex value) { store_complex(k, 0, value); }

complex source_samples(const uint j) { return complex(sample_of(j), 0); }
void sink_samples(const uint k, const complex value) { place(k, value.x); }

complex source_sample_pairs(const uint j) { return complex(sample_of(2 * j), sample_of(2 * j + 1)); }

void sink_sample_pairs(const uint k, const complex value) {
    place(2 * k, value.x);
    place(2 * k + 1, value.y);
}

complex source_bins(const uint j) {
    const complex bin = bin_of(min(j, PERIOD - j));
    return complex(bin.x, 2 * j < PERIOD ? bin.y : -bin.y);
}

void sink_bins(const uint k, const complex value) {
    if (2 * k < PERIOD) emit(k, value);
}

// Between the spectrum of an even period and that of its samples in pairs, point k goes with its
// mirror image CORE - k. So this sink needs the whole line first.

complex source_bin_pairs(const uint j) {
    const complex own = bin_of(j), mirrored = conjugate(bin_of(CORE - j));
    return own + mirrored - times_minus_i(times(own - mirrored, root(j, PERIOD)));
}

void sink_bin_pair(const uint k, const complex own, const complex mirrored) {
    const complex even = (own + conjugate(mirrored)) / 2;
    const complex odd = times_minus_i(times((own - conjugate(mirrored)) / 2, root(k, PERIOD)));
    emit(k, even + odd);
    if (2 * k != CORE) emit(CORE - k, conjugate(even - odd));
}

void every_kind() {
    const complex z = complex(0);
    sample_plain(0); sample_cosine_1(0); sample_sine_1(0); sample_2(0); sample_4(0);
    emit_plain(0, z); emit_cosine_1(0, z); emit_sine_1(0, z); emit_2(0, z); emit_4(0, z);
    bin_plain(0); bin_3(0); place_plain(0, 0); place_3(0, 0);
    source_complex(0); source_samples(0); source_sample_pairs(0); source_bins(0);
    source_bin_pairs(0); source_folded(0);
    sink_complex(0, z); sink_samples(0, z); sink_sample_pairs(0, z); sink_bins(0, z);
    sink_folded(0, z);
}
