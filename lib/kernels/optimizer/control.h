/* What looks at all gradients before any weight moves: clipping by norm, and loss scaling. */
#ifndef KERNELS_OPTIMIZER_CONTROL_H
#define KERNELS_OPTIMIZER_CONTROL_H

#include "select/encoder.h"

/* What PyTorch adds to a norm before it divides by that. */
#define CLIPPING_EPSILON 1e-6

/* Within these, neither a scale nor its reciprocal is near the ends of f32. */
#define LEAST_LOSS_SCALE 0x1p-64
#define MOST_LOSS_SCALE 0x1p64

/* Single numbers on the device. The first two are f32, and the others u32. */
enum { FIGURE_NORM, FIGURE_SCALE, FIGURE_CLEAN_STEPS, FIGURE_SKIPPED_STEPS, FIGURES };

typedef struct step_control {
    double max_norm; /* 0 for none */
    bool scales_loss;
    double growth, backoff;
    uint32_t growth_interval;
    gpu_span figures[FIGURES];
} step_control;

/* global_norm.c. The norm is one f32 or f64, and arrays of another type are copied to that. It may
 * change the views. */
vkern_status global_norm(encoder *encoder, view *arrays, size_t count, const view *norm);

/* Sets *decision to memory for optimizer_steps. */
vkern_status control_step(encoder *encoder, const step_control *control, view *gradients,
                          size_t count, gpu_span *decision);

#endif
