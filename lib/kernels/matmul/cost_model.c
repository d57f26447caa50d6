#include "kernels/matmul/cost_model.h"

#include "base/numbers.h"
#include <math.h>

/* Both are fitted with the speeds in fallback.c: how much of k takes as long as a tile's first
 * loads and its stores, and what an empty place in the last round costs beside a full one. */
#define DEPTH_OF_A_TILES_ENDS 19.0
#define COST_OF_AN_EMPTY_PLACE 0.43

#define TYPICAL_SPEED_OF_MATRIX_UNITS 5.0

cost_model cost_model_for(const gpu_info *gpu, const matmul_problem *matmul,
                          bool may_take_scratch) {
    return (cost_model){.gpu = gpu,
                        .matmul = matmul,
                        .whole = product_of(matmul, NULL),
                        .may_take_scratch = may_take_scratch,
                        .least_cost = INFINITY};
}

/* A processor holds several workgroups at once, as far as its registers go. A last round that
 * leaves places empty takes longer than its work would. */
static double last_round_delay(const cost_model *model, const plan *plan) {
    const int64_t registers =
        (int64_t)MIN(2 * plan->sums + 40, model->gpu->registers) * plan->kernel.workgroup;
    const int64_t held = MAX(model->gpu->processor_registers / registers, 1);
    const int64_t even =
        ceil_div(plan->whole_tiles ? plan->whole_tiles : plan_groups(&model->whole, plan),
                 model->gpu->processors);
    const int64_t empty = even <= held ? 0 : round_up(even, held) - even;
    return 1 + COST_OF_AN_EMPTY_PLACE * (double)empty / (double)even;
}

static double cost_of(const cost_model *model, const choice *choice, const plan *plan) {
    const product *whole = &model->whole;
    const double processors = model->gpu->processors;
    const double invocations = (double)(plan_groups(whole, plan) * plan->kernel.workgroup);
    const double ample = model->gpu->busy_invocations * (plan->sums >= 32 ? 1 : 2);
    const double busy = MIN(1, sqrt(invocations / processors / ample));
    double fill = plan_fill(model->gpu, whole, plan);
    if (product_narrowest(whole) <= 16) {
        /* Overhang still costs in full, but fewer than all processors can keep the memory busy. */
        const double inside =
            (double)(whole->m * whole->n) / (double)(round_up(whole->m, plan->kernel.tile_m) *
                                                     round_up(whole->n, plan->kernel.tile_n));
        fill = inside * cbrt(fill / inside);
    } else {
        fill /= last_round_delay(model, plan);
    }
    double speed = choice->speed * busy * fill;
    const int32_t algorithm = choice->config.of[ALGORITHM];
    if (!takes_matrix_units(algorithm))
        speed /= 1 + DEPTH_OF_A_TILES_ENDS / (double)plan->split_depth;
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++)
        if (whole->of[matrix].run < plan->kernel.load_run && !plan->pads[matrix] &&
            algorithm != PACKED)
            speed *= algorithm != STAGED ? 0.93 : plan->kernel.tile_k > 32 ? 0.4 : 0.6;
    /* The last workgroups of a balanced plan take as long for their parts as three dispatches. */
    const int dispatches = (plan->whole_tiles ? 3 : plan->splits > 1) +
                           (plan->pads[MATRIX_A] || plan->pads[MATRIX_B]) +
                           (algorithm != PACKED        ? 0
                            : model->matmul->precision ? 5
                                                       : 1);
    return exp2(product_magnitude(whole)) / speed +
           2.0 * model->gpu->multiplications_per_byte * (double)plan->scratch_bytes +
           dispatches * processors * COST_OF_A_DISPATCH_FOR_EACH_PROCESSOR;
}

static bool plan_for(const cost_model *model, const choice *choice, plan *plan) {
    return config_is_valid(model->gpu, &model->matmul->base, &choice->config) &&
           plan_make(model->gpu, model->matmul, &choice->config, 0, plan);
}

double cost_model_estimate(const cost_model *model, const choice *choice) {
    plan plan;
    return plan_for(model, choice, &plan) ? cost_of(model, choice, &plan) : INFINITY;
}

/* False if splitting further cannot help. */
static bool weigh(cost_model *model, const choice *choice) {
    plan plan;
    if (!plan_for(model, choice, &plan))
        return false;
    const double cost = cost_of(model, choice, &plan);
    if (cost < model->least_cost && (plan.whole_tiles || !choice->config.of[BALANCED])) {
        model->least_cost = cost;
        model->best = *choice;
    }
    return model->may_take_scratch && plan.split_depth >= 256 &&
           plan_groups(&model->whole, &plan) * plan.kernel.workgroup <
               INT64_C(4) * model->gpu->busy_invocations * model->gpu->processors;
}

void cost_model_enter(cost_model *model, choice choice) {
    int32_t *of = choice.config.of;
    const product *whole = &model->whole;
    of[BAND] = product_narrowest(whole) >= 1024 ? 8 : 1;
    const int32_t load_run =
        of[ALGORITHM] == STAGED ? 8 : tiled_load_run(model->matmul->base.dtype, &choice.config);
    const bool is_misaligned = MIN(whole->of[MATRIX_A].run, whole->of[MATRIX_B].run) < load_run;
    of[PAD] = model->may_take_scratch && is_misaligned && of[ALGORITHM] != PACKED &&
              product_narrowest(whole) >= 512;
    const parameter *splits = &matmul_parameters[SPLIT_K];
    for (int i = 0; i < splits->count; i++) {
        of[SPLIT_K] = splits->values[i];
        if (!weigh(model, &choice))
            break;
    }
    of[BALANCED] = of[ALGORITHM] == STAGED && model->may_take_scratch;
    for (int i = 1; of[BALANCED] && splits->values[i] <= MIN(8, whole->k / 256); i++) {
        of[SPLIT_K] = splits->values[i];
        weigh(model, &choice);
    }
}

double matmul_estimate(const gpu_info *gpu, const problem *problem, const config *config) {
    const cost_model model = cost_model_for(gpu, (const matmul_problem *)problem, true);
    const double speed =
        takes_matrix_units(config->of[ALGORITHM]) ? TYPICAL_SPEED_OF_MATRIX_UNITS : 1;
    return cost_model_estimate(&model, &(choice){*config, speed});
}
