// Lengths with a large prime factor, as cyclic convolutions of PARTS * LENGTH points. wrap_table
// holds the spectrum of the kernel, and then the chirp or the powers.

const uint SPECTRUM_COUNT = PARTS * LENGTH;

complex wrap_entry(const uint index) {
    if (SPECTRUM_COUNT < NEAR_BYTES / (2 * COMPLEX_BYTES)) return Complexes(wrap_table).at[index];
    return Complexes(complex_address(wrap_table, int(index))).at[0];
}

// Bluestein: with jk = (j^2 + k^2 - (k - j)^2) / 2, a chirp before and after, and one as the kernel.
// Conjugates make the second transform an inverse.

complex chirp_at(const uint j) { return wrap_entry(SPECTRUM_COUNT + min(j, CORE - 1)); }

complex source_chirped(const uint j) {
    return mix(complex(0), times(source(min(j, CORE - 1)), chirp_at(j)), bvec2(j < CORE));
}

// Rader: the positions from 1 on, in the order of a generator's powers. Both permutations take place
// in shared memory, where point 0 keeps the reserved place.

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Powers { uint at[]; };

uint power_at(const uint index) {
    return Powers(wrap_table).at[SPECTRUM_COUNT * (COMPLEX_BYTES / 4) + index];
}

void load_in_order(out complex first) {
    first = source(0);
    for (uint i = 0; i * THREADS < LENGTH; i++) {
        const uint j = 1 + lane + i * THREADS;
        x[i] = source((i + 1) * THREADS <= LENGTH ? j : min(j, LENGTH));
    }
}

void load_for_permuting() {
    complex first;
    LOADING(load_in_order(first));
    wait_for_readers();
    for (uint i = 0; i * THREADS < LENGTH; i++)
        if ((i + 1) * THREADS <= LENGTH || lane + i * THREADS < LENGTH)
            wholes[shared_line + 1 + lane + i * THREADS] = x[i];
    if (lane == 0) wholes[shared_line] = first;
    barrier();
}

// Multiplies by the kernel's spectrum, and transforms back.
void convolve() {
    const uint radix = field(RADICES, STAGES - 1), step = LENGTH / radix * SPACING;
    const complex sum = x[0];
    for (uint round = 0; round < rounds_of(radix); round++) {
        const uint first = load_origin() + butterfly_of(round, radix) * SPACING;
        for (uint r = 0; r < radix; r++) {
            const complex product = times(x[round * radix + r], wrap_entry(first + r * step));
            x[round * radix + r] = WRAP == BLUESTEIN ? conjugate(product) : product;
        }
    }
    // Point 0 adds to all results, and its own is the sum of all points.
    if (WRAP == RADER && lane == 0) {
        x[0] += wholes[shared_line];
        wholes[shared_line] += sum;
    }
    transform(true);
}
