/* The step of every optimizer. It is bound by memory and has one variant, so it is no family. */
#ifndef KERNELS_OPTIMIZER_STEP_H
#define KERNELS_OPTIMIZER_STEP_H

#include "select/encoder.h"

/* shaders/optimizer/optimizer_step.comp has the formula. */
typedef struct step_rule {
    double shrink, rate, first_decay, first_gain, second_decay, second_gain, root_scale, epsilon;
    bool divides_last;
} step_rule;

enum { STEP_GRADIENT, STEP_WEIGHT, STEP_FIRST, STEP_SECOND, STEP_SKIPS, STEP_OPERANDS };

/* An f32 or f64 weight, its row-major moments, and its u32 count of skipped steps. The last three
 * may be all zeros. */
typedef struct weight_step {
    step_rule rule;
    view of[STEP_OPERANDS];
} weight_step;

/* As if they were taken in their order. `decision` is from control_step, or all zeros. */
vkern_status optimizer_steps(encoder *encoder, const weight_step *steps, size_t count,
                             const gpu_span *decision);

#endif
