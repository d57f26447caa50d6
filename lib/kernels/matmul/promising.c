/* Which of the valid configurations are worth a trial, by the rules that all algorithms share. */
#include "kernels/matmul/accelerators.h"
#include "kernels/matmul/fragments.h"

#include "base/numbers.h"

/* Beside matrix units that are so many times as fast, the plain kernels are not worth a trial. */
#define CLEARLY_FASTER 3.0

bool is_near_square(int32_t rows, int32_t columns, int32_t within_factor) {
    return MAX(rows, columns) <= within_factor * MIN(rows, columns);
}

bool tile_suits_the_work(const gpu_info *gpu, const product *whole, const plan *plan,
                         int32_t least_sums, int32_t least_area) {
    const kernel *kernel = &plan->kernel;
    const double magnitude = product_magnitude(whole);
    if (magnitude > 29) {
        /* Mesa's compiler for Intel's GPUs holds the sums of matrix units twice. */
        const int32_t share = kernel->shader->needs & GPU_MATRICES && gpu->registers <= 128 ? 8 : 4;
        const int32_t words =
            whole->of[MATRIX_A].dtype == VKERN_F64 && !gpu_has_many_registers(gpu) ? 2 : 1;
        const int32_t affordable = (int32_t)floor_pow2((gpu->registers + 1) / share / words);
        least_sums = MIN(magnitude > 33 ? 64 : 32, affordable);
        least_area = 128 * least_sums;
    }
    return is_near_square(kernel->tile_m, kernel->tile_n, 3) && plan->sums >= least_sums &&
           kernel->tile_m * kernel->tile_n >= least_area;
}

static bool repeats_another(const config *config, const product *whole, const plan *plan) {
    const bool pads = plan->pads[MATRIX_A] || plan->pads[MATRIX_B];
    /* Whole slices may leave a few of many splits unused. */
    return (double)plan->splits < 0.9 * config->of[SPLIT_K] || pads != (config->of[PAD] == 1) ||
           (config->of[BAND] > 1 &&
            (whole->m <= plan->kernel.tile_m || whole->n <= plan->kernel.tile_n));
}

/* A CPU takes seconds to compile a long body, and has no latency to hide and no cache to spare. */
static bool suits_a_cpu(const config *config, const plan *plan) {
    const kernel *kernel = &plan->kernel;
    return plan->sums >= MIN(4, kernel->tile_m * kernel->tile_n) && plan->sums <= 32 &&
           kernel->tile_k <= (config->of[ALGORITHM] == QUANTIZED ? 32 : 16) &&
           kernel->workgroup <= 64 && config->of[STAGES] <= 1 && config->of[PREFETCH] <= 1 &&
           !config->of[ROLLED] && !config->of[PAIRS] && !config->of[SUBGROUP];
}

/* Tiles that overhang by a third more than the algorithm's small ones would. */
static bool overhangs(int32_t algorithm, int64_t extent, int32_t tile) {
    const int64_t smallest = algorithm == DIRECT || algorithm == QUANTIZED
                                 ? MIN(ceil_pow2(extent), 8)
                             : algorithm == TILED ? 32
                                                  : 16;
    return 3 * round_up(extent, tile) > 4 * round_up(extent, smallest);
}

static bool fills_the_gpu(const gpu_info *gpu, const product *whole, const config *config,
                          const plan *plan) {
    const kernel *kernel = &plan->kernel;
    const int64_t groups = plan_groups(whole, plan), invocations = groups * kernel->workgroup;
    const int64_t outputs = product_outputs(whole);
    const bool uses_matrix_units = takes_matrix_units(config->of[ALGORITHM]);
    /* Partial products cost a dispatch and a trip through memory. */
    const int64_t resident =
        gpu->processors * CLAMP(gpu->processor_registers / 2 / ceil_pow2(plan->sums),
                                gpu->busy_invocations, 4 * (int64_t)gpu->busy_invocations);
    if (config->of[BALANCED] && !plan->whole_tiles)
        return false;
    if (plan->splits > 1 &&
        (plan->split_depth < MAX(uses_matrix_units ? 256 : 128, 4 * kernel->tile_k) ||
         invocations > 2 * resident))
        return false;
    /* The order of tiles matters once they do not all run together. */
    const bool has_many_rounds = invocations > 2 * resident && product_narrowest(whole) >= 512;
    if (has_many_rounds ? config->of[BAND] == 1 && whole->k >= 512 : config->of[BAND] > 1)
        return false;
    /* A product that is small or bound by memory needs only enough workgroups. */
    if (product_narrowest(whole) < 32 || product_magnitude(whole) < 28 + 2 * uses_matrix_units)
        return groups >= MIN(gpu->processors / 3, outputs / 1024) &&
               (double)invocations >=
                   MIN(96.0 * gpu->processors, (double)outputs * (double)whole->k / 4096);
    /* No tile can avoid some overhang. */
    const double best_fill = (double)(whole->m * whole->n) /
                             (double)(round_up(whole->m, 32) * round_up(whole->n, 32)) *
                             (double)whole->k / (double)round_up(whole->k, 16);
    return plan_fill(gpu, whole, plan) >= 0.78 * best_fill &&
           invocations >= 96 * (int64_t)gpu->processors;
}

bool matmul_promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    const product whole = product_of(matmul, NULL);
    const int32_t algorithm = config->of[ALGORITHM];
    if (algorithm < STAGED && accelerators_take_type(problem) && product_narrowest(&whole) >= 8 &&
        matrix_speed(gpu, problem->dtype) >= CLEARLY_FASTER)
        return false;
    plan plan;
    plan_make(gpu, matmul, config, 0, &plan);
    if (overhangs(algorithm, whole.m, plan.kernel.tile_m) ||
        overhangs(algorithm, whole.n, plan.kernel.tile_n))
        return false;
    return gpu_is_software(gpu)
               ? suits_a_cpu(config, &plan)
               : matmul_algorithms[algorithm]->promising(gpu, &whole, config, &plan);
}

bool matmul_schedule_promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    if (gpu_is_software(gpu))
        return of[BAND] == 1 && of[SPLIT_K] == 1 && !of[PAD] && !of[BALANCED];
    const matmul_problem *matmul = (const matmul_problem *)problem;
    const product whole = product_of(matmul, NULL);
    /* A copy pays only if its elements are then read several times. */
    if (of[PAD] && product_narrowest(&whole) < 256)
        return false;
    plan plan;
    plan_make(gpu, matmul, config, 0, &plan);
    return !repeats_another(config, &whole, &plan) && fills_the_gpu(gpu, &whole, config, &plan);
}
