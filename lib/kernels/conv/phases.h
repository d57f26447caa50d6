/* The gradient of x under a stride is one convolution for each phase: the pixels at p, p + stride
 * and so on. Those are computed side by side, and then interleaved. */
#ifndef KERNELS_CONV_PHASES_H
#define KERNELS_CONV_PHASES_H

#include "select/encoder.h"

/* Along one axis, the pixel at p has the phase (p + shift) % stride, and is that phase's number
 * (p + shift) / stride. Either each phase has a convolution of its own, or so many are joined as
 * the filters of one. Any further phase meets no tap. */
typedef struct phasing {
    int64_t stride, shift, apart, joined;
    int64_t length; /* of each phase */
} phasing;

/* The results of those convolutions lie `spacing` elements apart, and `first` is the first. Each
 * group's filters are (joined phases of H, those of W, the group's channels). */
typedef struct phase_results {
    phasing along[2];
    int64_t groups, spacing;
    view first;
} phase_results;

/* Pixels that meet no tap get the bias, which is dense, or zeros. */
void phases_interleave(encoder *encoder, const phase_results *of, const view *bias,
                       const view *result);

#endif
