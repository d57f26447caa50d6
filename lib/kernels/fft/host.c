#include "kernels/fft/host.h"

#include "kernels/fft/fft.h"
#include <math.h>

static const int primes[] = {2, 3, 5, 7, 11, FFT_LARGEST_PRIME};
enum { FAST_PRIME_COUNT = 4 };

phasor phasor_root(int64_t turns, int64_t order) {
    const int64_t within = (turns % order + order) % order;
    const int64_t quarters = (4 * within + order / 2) / order;
    const long double half_pi = 1.57079632679489661923132169163975144L;
    const double angle = (double)(half_pi * (4 * within - quarters * order) / order);
    const double c = cos(angle), s = sin(angle);
    const phasor by_quarter[] = {{c, -s}, {-s, -c}, {-c, s}, {s, c}};
    return by_quarter[quarters % 4];
}

bool is_smooth(int64_t length) {
    for (size_t i = 0; i < COUNT_OF(primes); i++)
        while (length % primes[i] == 0)
            length /= primes[i];
    return length == 1;
}

/* The least multiple of `product` that reaches the bound, by the primes from `first` on. */
static int64_t least_from(int64_t product, int first, int64_t bound) {
    if (product >= bound)
        return product;
    int64_t best = INT64_MAX;
    for (int i = first; i < FAST_PRIME_COUNT; i++) {
        const int64_t found = least_from(product * primes[i], i, bound);
        best = MIN(best, found);
    }
    return best;
}

static int64_t greatest_up_to(int64_t product, int first, int64_t bound) {
    int64_t best = product;
    for (int i = first; i < FAST_PRIME_COUNT && product * primes[i] <= bound; i++) {
        const int64_t found = greatest_up_to(product * primes[i], i, bound);
        best = MAX(best, found);
    }
    return best;
}

int64_t fast_length_from(int64_t least) {
    return least_from(1, 0, least);
}

int64_t fast_length_up_to(int64_t most) {
    return greatest_up_to(1, 0, most);
}

static int64_t power_modulo(int64_t base, int64_t exponent, int64_t modulus) {
    int64_t power = 1;
    for (; exponent > 0; exponent /= 2, base = base * base % modulus)
        if (exponent % 2)
            power = power * base % modulus;
    return power;
}

int64_t smooth_generator_of(int64_t prime) {
    if (prime < 3 || !is_smooth(prime - 1))
        return 0;
    for (int64_t divisor = 2; divisor * divisor <= prime; divisor++)
        if (prime % divisor == 0)
            return 0;
    for (int64_t generator = 2;; generator++) {
        bool generates = true;
        for (size_t i = 0; i < COUNT_OF(primes); i++)
            generates &= (prime - 1) % primes[i] != 0 ||
                         power_modulo(generator, (prime - 1) / primes[i], prime) != 1;
        if (generates)
            return generator;
    }
}

static void butterfly(const phasor *terms, int radix, const phasor *roots, phasor *to,
                      int64_t step) {
    for (int k = 0; k < radix; k++) {
        phasor sum = terms[0];
        for (int r = 1, turns = k; r < radix; r++, turns += k) {
            turns -= turns >= radix ? radix : 0;
            const phasor term = phasor_times(terms[r], roots[turns]);
            sum = (phasor){sum.re + term.re, sum.im + term.im};
        }
        to[k * step] = sum;
    }
}

/* Stockham's stage, in frequency: `count` interleaved transforms become `radix` times as many. */
static void split_transforms(const phasor *from, phasor *to, int64_t length, int64_t count,
                             int radix) {
    const int64_t rest = length / count / radix;
    phasor roots[FFT_LARGEST_PRIME], twiddles[FFT_LARGEST_PRIME], terms[FFT_LARGEST_PRIME];
    for (int r = 0; r < radix; r++)
        roots[r] = phasor_root(r, radix);
    for (int64_t j = 0; j < rest; j++) {
        for (int r = 1; r < radix; r++)
            twiddles[r] = phasor_root(r * j, rest * radix);
        for (int64_t line = 0; line < count; line++) {
            phasor *first = to + line + count * radix * j;
            for (int r = 0; r < radix; r++)
                terms[r] = from[line + count * (j + rest * r)];
            butterfly(terms, radix, roots, first, count);
            for (int r = 1; r < radix; r++)
                first[r * count] = phasor_times(first[r * count], twiddles[r]);
        }
    }
}

vkern_status host_fft(phasor *values, int64_t length) {
    phasor *spare = calloc((size_t)length, sizeof *spare), *from = values, *to = spare;
    if (!spare)
        return FAIL_HOST_MEMORY();
    for (int64_t count = 1; count < length;) {
        int radix = length / count % 4 == 0 ? 4 : 2;
        while (length / count % radix != 0)
            radix++;
        split_transforms(from, to, length, count, radix);
        count *= radix;
        from = to;
        to = from == spare ? values : spare;
    }
    if (from == spare)
        memcpy(values, spare, (size_t)length * sizeof *values);
    free(spare);
    return VKERN_OK;
}
