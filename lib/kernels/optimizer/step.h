/* The step of every optimizer. It is bound by memory and has one variant, so it is no family. */
#ifndef KERNELS_OPTIMIZER_STEP_H
#define KERNELS_OPTIMIZER_STEP_H

#include "select/encoder.h"

/* shaders/optimizer/optimizer_step.comp has the formula. */
typedef struct step_rule {
    double shrink, rate, first_decay, first_gain, second_decay, second_gain, root_scale, epsilon;
    bool divides_last;
} step_rule;

/* An f32 or f64 weight, and its row-major moments, which may be NULL. */
vkern_status optimizer_step(encoder *encoder, const step_rule *rule, view gradient,
                            const view *weight, const view *first, const view *second);

#endif
