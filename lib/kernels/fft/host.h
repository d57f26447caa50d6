/* Factors, roots of unity and transforms on the host, in double. */
#ifndef KERNELS_FFT_HOST_H
#define KERNELS_FFT_HOST_H

#include <vkern/base.h>

typedef struct phasor {
    double re, im;
} phasor;

static inline phasor phasor_times(phasor a, phasor b) {
    return (phasor){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static inline phasor phasor_conjugate(phasor a) {
    return (phasor){a.re, -a.im};
}

/* exp(-2 pi i turns / order), for an order below 2^60. */
phasor phasor_root(int64_t turns, int64_t order);

/* Whether it has no prime factor above FFT_LARGEST_PRIME. */
bool is_smooth(int64_t length);

/* The nearest lengths with no prime factor above 7, which run fastest. */
int64_t fast_length_from(int64_t least);
int64_t fast_length_up_to(int64_t most);

/* The smallest number whose powers give all of 1 to prime - 1, where that is smooth; else 0. */
int64_t smooth_generator_of(int64_t prime);

/* The forward transform of a smooth length, in place. */
vkern_status host_fft(phasor *values, int64_t length);

#endif
