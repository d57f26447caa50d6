/* The transforms as the sums that define them, for references. */
#ifndef KERNELS_FFT_DEFINITION_H
#define KERNELS_FFT_DEFINITION_H

#include "kernels/fft/fft.h"

/* Element k is the sum over j of weight(j) x[j] exp(-2 pi i (2j + a)(2k + b) / order): all of it,
 * its real part, or for a sine transform minus its imaginary part. */
typedef struct fft_definition {
    int64_t a, b, order;
    int64_t inputs, outputs;
    double weight;
    int64_t lone[2]; /* the inputs that have no mirror image and weigh half as much, or -1 */
    bool is_real, is_sine;
} fft_definition;

static inline fft_definition fft_define(fft_kind kind, int64_t length) {
    const int type = fft_type_of(kind);
    const int64_t last = length - 1, half = length / 2 + 1;
    fft_definition of = {.order = 4 * fft_logical_length(kind, length),
                         .inputs = kind == FFT_C2R ? half : length,
                         .outputs = kind == FFT_R2C ? half : length,
                         .lone = {-1, -1},
                         .is_real = kind >= FFT_C2R,
                         .is_sine = kind >= FFT_DST1};
    of.weight = of.is_real ? 2 : 1;
    of.a = type == 2 || type == 4 ? 1 : 2 * of.is_sine;
    of.b = type == 3 || type == 4 ? 1 : 2 * of.is_sine;
    if (kind == FFT_C2R || kind == FFT_DCT1 || kind == FFT_DCT3)
        of.lone[0] = 0;
    if (kind == FFT_DCT1 || kind == FFT_DST3)
        of.lone[1] = last;
    if (kind == FFT_C2R && length % 2 == 0)
        of.lone[1] = half - 1;
    return of;
}

static inline double fft_weight_of(const fft_definition *of, int64_t j) {
    return j == of->lone[0] || j == of->lone[1] ? of->weight / 2 : of->weight;
}

#endif
