/* Comparing configurations by a rough estimate of their time, for problems that nobody has tuned.
 */
#ifndef KERNELS_MATMUL_CONTEST_H
#define KERNELS_MATMUL_CONTEST_H

#include "kernels/matmul/plan.h"

/* Costs count the f32 multiplications that the GPU could have done meanwhile. */
#define COST_OF_A_DISPATCH_FOR_EACH_PROCESSOR 4e5

typedef struct choice {
    config config;
    double speed; /* on a problem that fills the GPU; about 1 for the best in f32 */
} choice;

typedef struct contest {
    const gpu_info *gpu;
    const matmul_problem *matmul;
    product whole;
    bool may_take_scratch;
    choice best;
    double least_cost;
} contest;

contest contest_for(const gpu_info *gpu, const matmul_problem *matmul, bool may_take_scratch);

/* The estimate for a configuration as it is; infinite if it is not valid. */
double contest_cost(const contest *contest, const choice *choice);

/* Enters a kernel, with a band, a split of k and a padding that suit the problem. */
void contest_enter(contest *contest, choice choice);

/* fallback_fragments.c: those on matrix units that fit the device, if the model has a speed for
 * them. */
void enter_matrix_units(contest *contest);

/* fallback.c: the contest of the kernels that fit the device. */
contest fallback_contest(const gpu_info *gpu, const matmul_problem *matmul, bool is_plain);

#endif
