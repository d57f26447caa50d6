/* The step of every optimizer. It is bound by memory and has one variant, so it is no family. */
#ifndef KERNELS_OPTIMIZER_STEP_H
#define KERNELS_OPTIMIZER_STEP_H

#include "select/encoder.h"

/* shaders/optimizer/optimizer_step.comp has the formula. */
typedef struct descent_rule {
    double shrink, rate, first_decay, first_gain, second_decay, second_gain, root_scale, epsilon;
    bool divides_last;
} descent_rule;

/* An f32 or f64 weight, and its row-major moments, which may be NULL. */
typedef struct descent {
    const vkern_array *gradient;
    vkern_array *weight, *first, *second;
    descent_rule rule;
} descent;

/* One call, which moves all weights or none. It passes over those whose gradient is NULL. */
vkern_status descend(const char *function, vkern_device *device, const descent *moves,
                     size_t count);

#endif
