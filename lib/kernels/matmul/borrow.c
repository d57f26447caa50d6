/* Using a winner on a problem near its own. Its tiles and its split of k fill the GPU there, and
 * may leave it half empty a few rows further on, or on a GPU with more processors, where even the
 * fallback would be faster. */
#include "kernels/matmul/cost_model.h"
#include "kernels/matmul/fragments.h"

#include <math.h>

/* By how much more than on its own problem a winner's estimate may trail the fallback's. */
#define LEEWAY 1.08

/* Over 800 pairs of shapes on an H100, a neighbour's winner that was not the fallback was on
 * average 7% slower than it: it had won by suiting its own shape. So on that chip, a shipped winner
 * serves only shapes within this many doublings, over all sides together. The user's may reflect a
 * card that differs, as a partitioned or power-capped one does. */
#define NEARLY_THE_SAME 0.25

static bool is_nearly_the_same(const matmul_problem *a, const matmul_problem *b) {
    double doublings = fabs(log2((double)matmul_batches(a) / (double)matmul_batches(b)));
    for (int side = MATMUL_M; side <= MATMUL_K; side++)
        doublings += fabs(log2((double)a->base.shape[side] / (double)b->base.shape[side]));
    return a->trans == b->trans && doublings <= NEARLY_THE_SAME;
}

static bool fit(const gpu_info *gpu, const problem *wanted, const lender *from, config *winner) {
    const cost_model there =
        fallback_model(from->gpu, (const matmul_problem *)from->problem, false);
    const cost_model here = fallback_model(gpu, (const matmul_problem *)wanted, false);
    const choice as_tuned = {*winner, there.best.speed};
    const double allowed =
        LEEWAY * here.least_cost * cost_model_estimate(&there, &as_tuned) / there.least_cost;
    if (cost_model_estimate(&here, &as_tuned) <= allowed)
        return true;

    cost_model refitted = cost_model_for(gpu, here.matmul, true);
    cost_model_enter(&refitted, as_tuned);
    *winner = refitted.best.config;
    /* Matrix units that the fallback leaves unused are worth more than any fit. */
    const bool is_out_of_its_reach =
        takes_matrix_units(winner->of[ALGORITHM]) && matrix_speed(gpu, wanted->dtype) == 0;
    return refitted.least_cost <= allowed || is_out_of_its_reach;
}

bool matmul_borrow(const gpu_info *gpu, const problem *wanted, const lender *from, config *winner) {
    if (gpu_is_software(gpu))
        return true;
    return fit(gpu, wanted, from, winner) &&
           (!from->is_shipped || !gpu->fits_the_estimates ||
            is_nearly_the_same((const matmul_problem *)wanted,
                               (const matmul_problem *)from->problem));
}
