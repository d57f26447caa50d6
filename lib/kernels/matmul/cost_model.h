/* Comparing configurations by a rough estimate of their time, for problems that nobody has tuned.
 */
#ifndef KERNELS_MATMUL_COST_MODEL_H
#define KERNELS_MATMUL_COST_MODEL_H

#include "kernels/matmul/plan.h"

/* Costs count the f32 multiplications that the GPU could have done meanwhile. */
#define COST_OF_A_DISPATCH_FOR_EACH_PROCESSOR 4e5

typedef struct choice {
    config config;
    double speed; /* on a problem that fills the GPU; about 1 for the best in f32 */
} choice;

typedef struct cost_model {
    const gpu_info *gpu;
    const matmul_problem *matmul;
    product whole;
    bool may_take_scratch;
    choice best;
    double least_cost;
} cost_model;

cost_model cost_model_for(const gpu_info *gpu, const matmul_problem *matmul, bool may_take_scratch);

/* The estimate for a configuration as it is; infinite if it is not valid. */
double cost_model_estimate(const cost_model *model, const choice *choice);

/* Enters a kernel, with a tile swizzle, a split of k and a padding that suit the problem. */
void cost_model_enter(cost_model *model, choice choice);

/* fallback_fragments.c: those on matrix units that fit the device, if the model has a speed for
 * them. */
void enter_matrix_units(cost_model *model);

/* fallback.c: a model that has weighed the kernels that fit the device. */
cost_model fallback_model(const gpu_info *gpu, const matmul_problem *matmul, bool is_plain);

#endif
