// Every kind of transform as a forward complex one of CORE points. A source gives its input by
// position, and a sink takes its output.
//
// Most kinds are the transform of PERIOD real samples, or the way back from half of their spectrum.
// They differ only in where a sample or a bin comes from, and where it goes. An even PERIOD runs as
// half as many complex points.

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

complex real_at_the_ends(const uint k, const complex bin) {
    return complex(bin.x, k == 0 || 2 * k == PERIOD ? 0 : bin.y);
}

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
    STORING_IF(k != 0 && k <= SIZE, store_real(k - 1, -bin.y))
}

// Types 2 and 3, after Makhoul: the even elements, and then the odd ones backwards.

uint interleaved(const uint m) { return 2 * m < SIZE ? 2 * m : 2 * (SIZE - m) - 1; }

void emit_2(const uint k, const complex bin) {
    const complex turned = 2 * times(bin, root(k, 4 * SIZE));
    write_real(k, turned.x * weight_if(k == 0, ROOT_HALF));
    STORING_IF(k != 0 && 2 * k != SIZE, write_real(SIZE - k, -turned.y))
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
    STORING_IF(k != 0, write_eighth(2 * SIZE - b, conjugate(bin)))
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

real sample_of(const uint m) {
    if (TYPE == 0) return load_real(m);
    if (TYPE == 1) return IS_SINE ? sample_sine_1(m) : sample_cosine_1(m);
    return TYPE == 2 ? read_real(interleaved(m)) : sample_4(m);
}

// For k up to PERIOD / 2.
void emit(const uint k, const complex bin) {
    if (TYPE == 0) store_complex(k, real_at_the_ends(k, bin));
    else if (TYPE == 1 && IS_SINE) emit_sine_1(k, bin);
    else if (TYPE == 1) emit_cosine_1(k, bin);
    else if (TYPE == 2) emit_2(k, bin);
    else emit_4(k, bin);
}

complex bin_of(const uint k) { return TYPE == 0 ? real_at_the_ends(k, load_complex(k)) : bin_3(k); }

void place(const uint m, const real value) {
    if (TYPE == 0) store_real(m, value);
    else write_real(interleaved(m), value);
}

// Between the spectrum of an even period and that of its samples in pairs, point k goes with its
// mirror image CORE - k. So that sink needs the whole line first.

complex source_bin_pair(const uint j) {
    const complex own = bin_of(j), mirrored = conjugate(bin_of(CORE - j));
    return own + mirrored - times_minus_i(times(own - mirrored, root(j, PERIOD)));
}

void sink_bin_pair(const uint k, const complex own, const complex mirrored) {
    const complex even = (own + conjugate(mirrored)) * 0.5;
    const complex odd = times_minus_i(times((own - conjugate(mirrored)) * 0.5, root(k, PERIOD)));
    emit(k, even + odd);
    STORING_IF(2 * k != CORE, emit(CORE - k, conjugate(even - odd)))
}

complex whole_source(const uint j) {
    if (TAKES == COMPLEX) return load_complex(j);
    if (TAKES == SAMPLES) return complex(sample_of(j), 0);
    if (TAKES == SAMPLE_PAIRS) return complex(sample_of(2 * j), sample_of(2 * j + 1));
    if (TAKES == BIN_PAIRS) return source_bin_pair(j);
    if (TAKES == FOLDED) return source_folded(j);
    const complex bin = bin_of(min(j, PERIOD - j));
    return complex(bin.x, bin.y * (2 * j < PERIOD ? 1 : -1));
}

// To need less scratch memory, a run may compute only the results at RESIDUES k + residue. They are
// a transform of a fraction of the length, whose every point is a sum.
complex source(const uint j) {
    complex sum = whole_source(j);
    if (RESIDUES == 1 || TAKES == COMPLEX) return sum;
    for (uint q = 1; q < RESIDUES; q++)
        sum += times(whole_source(j + q * (CORE / RESIDUES)), root(q * residue % RESIDUES, RESIDUES));
    return times(sum, root(j * residue, CORE));
}

// Of two residues that mirror each other, only one is run.
void sink_bin(const uint k, const complex value) {
    const bool is_low = 2 * k <= PERIOD;
    STORING_IF(is_low || (RESIDUES > 1 && 2 * residue % RESIDUES != 0),
               emit(min(k, PERIOD - k), complex(value.x, is_low ? value.y : -value.y)))
}

void sink(const uint position, const complex value) {
    const uint k = RESIDUES == 1 || GIVES == COMPLEX ? position : position * RESIDUES + residue;
    if (GIVES == COMPLEX) {
        store_complex(k, value);
    } else if (GIVES == SAMPLES) {
        place(k, value.x);
    } else if (GIVES == SAMPLE_PAIRS) {
        place(2 * k, value.x);
        place(2 * k + 1, value.y);
    } else if (GIVES == FOLDED) {
        sink_folded(k, value);
    } else {
        sink_bin(k, value);
    }
}
