/* Which variants of conv there are, and which to try. */
#include "kernels/conv/plan.h"

#include "base/numbers.h"
#include "kernels/matmul/accelerators.h"

enum { T = 1 << TILED, D = 1 << DIRECT, S = 1 << STAGED, P = 1 << DEPTHWISE, W = 1 << WINOGRAD };

const parameter conv_parameters[] = {
    [ALGORITHM] = PARAMETER("algorithm", TILED, DIRECT, STAGED, DEPTHWISE, WINOGRAD),
    [WORKGROUP] = PARAMETER_OF(T | D | P | W, "workgroup", 32, 64, 128, 256, 512),
    [FRAGMENT] = PARAMETER_OF(S, "fragment", FRAGMENT_CODES),
    [SUBGROUPS_M] = PARAMETER_OF(S, "subgroups_m", 1, 2, 4, 8),
    [SUBGROUPS_N] = PARAMETER_OF(S, "subgroups_n", 1, 2, 4, 8),
    [SUBGROUPS_K] = PARAMETER_OF(S, "subgroups_k", 1, 2, 4),
    [BLOCKS_M] = PARAMETER_OF(S, "blocks_m", 1, 2, 3, 4),
    [BLOCKS_N] = PARAMETER_OF(S, "blocks_n", 1, 2, 3, 4),
    [TILE_M] = PARAMETER_OF(T, "tile_m", 16, 32, 48, 64, 96, 128),
    [TILE_N] = PARAMETER_OF(T, "tile_n", 32, 64, 96, 128, 256),
    [TILE_K] = PARAMETER_OF(T | S | W, "tile_k", 4, 8, 16, 32, 64, 128, 256),
    [THREAD_M] = PARAMETER_OF(T | D | P | W, "thread_m", 1, 2, 4, 7, 8, 12, 16),
    [THREAD_N] = PARAMETER_OF(P, "thread_n", 1, 2, 4, 7, 8),
    [LANES_N] = PARAMETER_OF(T, "lanes_n", 4, 8),
    [STAGES] = PARAMETER_OF(T | S | W, "stages", 1, 2),
    [PREFETCH] = PARAMETER_OF(S, "prefetch", 1, 2),
    [ROLLED] = SWITCH_OF(T | S | W, "rolled"),
    [SUBGROUP] = SUBGROUP_PARAMETER,
    [SPLIT_K] = PARAMETER("split_k", 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 32, 64, 128, 256, 512),
    {0},
};

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    conv_plan plan;
    return conv_plan_make(gpu, (const conv_problem *)problem, config, &plan);
}

static bool staging_promising(const gpu_info *gpu, const problem *problem, const int32_t *of,
                              const conv_plan *plan) {
    const fragment_plan *staged = &plan->staged;
    return of[FRAGMENT] == largest_fragment(gpu, problem->dtype) &&
           of[ROLLED] == takes_rolled_loops(gpu) && of[SUBGROUP] != gpu->subgroup_size &&
           plan->footprint.workgroup <= (of[ROLLED] ? 512 : 256) &&
           of[TILE_K] <= MAX(32, ceil_pow2(plan->depth)) &&
           of[TILE_K] * dtype_bytes(problem->dtype) >= 64 &&
           MAX(staged->tile_m, staged->tile_n) <= 8 * MIN(staged->tile_m, staged->tile_n) &&
           footprint_may_fit(gpu, plan->footprint, plan->subgroup) &&
           (!gpu_is_software(gpu) ||
            (plan->sums <= 8 && plan->footprint.workgroup <= 32 && of[TILE_K] == 32));
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    conv_plan plan;
    conv_plan_make(gpu, (const conv_problem *)problem, config, &plan);
    if (of[ALGORITHM] == STAGED)
        return staging_promising(gpu, problem, of, &plan);
    if (of[WORKGROUP] > 256 && of[ALGORITHM] != WINOGRAD)
        return false;
    if (of[ALGORITHM] == DEPTHWISE)
        return of[SUBGROUP] == 0 && of[WORKGROUP] >= 64 &&
               plan.sums <= (gpu_is_software(gpu) ? 8 : 64) &&
               plan.footprint.registers <= gpu->registers;
    if (of[ALGORITHM] == WINOGRAD)
        return MIN(plan.sizes.channels, plan.sizes.filters) >= LEAST_FOR_WINOGRAD &&
               of[ROLLED] == takes_rolled_loops(gpu) &&
               (of[SUBGROUP] == 0 || gpu->min_subgroup_size < gpu->max_subgroup_size) &&
               footprint_may_fit(gpu, plan.footprint, of[SUBGROUP]) &&
               (!gpu_is_software(gpu) || plan.sums <= 32);
    if (of[ALGORITHM] == DIRECT)
        return of[SUBGROUP] == 0 && of[THREAD_M] != 7 &&
               of[THREAD_M] <= round_up(plan.sizes.filters, 4) &&
               (plan.sizes.filters <= 16 || gpu_is_software(gpu));
    const tiling tiles = conv_tiling(config);
    const int32_t sums = plan.tiled.sums, fetched = plan.tiled.fetched;
    const int32_t team_m = 32 / of[LANES_N] * of[THREAD_M];
    const int32_t team_n = of[LANES_N] * plan.tiled.constants.thread_n;
    return of[TILE_M] <= MAX(16, ceil_pow2(plan.sizes.filters)) && fetched >= 4 && fetched <= 32 &&
           of[TILE_K] <= 16 && sums * of[TILE_K] >= 128 &&
           sums * of[TILE_K] <= (gpu_is_software(gpu) ? 256 : 1536) &&
           MAX(team_m, team_n) <= 4 * MIN(team_m, team_n) &&
           tiling_promising(gpu, problem->dtype, conv_loader_registers(&tiles), &tiles);
}

static bool split_promising(const gpu_info *gpu, const problem *problem, const config *config) {
    conv_plan plan;
    conv_plan_make(gpu, (const conv_problem *)problem, config, &plan);
    const struct config usual = conv_fallback(gpu, problem);
    return (config->of[SPLIT_K] == 1 ||
            (plan.splits == config->of[SPLIT_K] && plan.split_depth >= 64)) &&
           (gpu_is_software(gpu)
                ? config->of[SPLIT_K] == 1
                : conv_estimate(gpu, problem, config) <= 1.4 * conv_estimate(gpu, problem, &usual));
}

static bool may_use_accelerators(const problem *problem) {
    return accelerators_take_type(problem) || ((const conv_problem *)problem)->precision;
}

static _Atomic uint64_t shader_hash;

const family conv_family = {
    .name = "conv",
    .problem_bytes = sizeof(conv_problem),
    .keys = conv_keys,
    .parameters = conv_parameters,
    .shaders = (const gpu_shader *const[]){&shader_conv_tiled_32,
                                           &shader_conv_tiled_64,
                                           &shader_conv_direct_32,
                                           &shader_conv_direct_64,
                                           &shader_conv_pack_32,
                                           &shader_conv_pack_64,
                                           &shader_conv_finish_32,
                                           &shader_conv_finish_64,
                                           &shader_conv_tiled_16,
                                           &shader_conv_direct_16,
                                           &shader_conv_pack_16,
                                           &shader_conv_finish_16,
                                           &shader_conv_depthwise_16,
                                           &shader_conv_depthwise_32,
                                           &shader_conv_depthwise_64,
                                           &shader_conv_staged_f16,
                                           &shader_conv_staged_bf16,
                                           &shader_conv_turn_16,
                                           &shader_conv_split_f16,
                                           &shader_split_lines,
                                           &shader_conv_winograd,
                                           &shader_conv_winograd_pack,
                                           NULL},
    .shader_hash = &shader_hash,
    .normalize = conv_normalize,
    .valid = valid,
    .fallback = conv_fallback,
    .may_use_accelerators = may_use_accelerators,
    .find_accelerators = accelerators_find,
    .record = conv_record,
    .distance = conv_distance,
    .max_distance = 1.5,
    .promising = promising,
    .free_parameters = 1,
    .free_values_promising = split_promising,
    .estimate = conv_estimate,
    .wide_spread = conv_spread,
    .ragged = conv_ragged,
    .cost = conv_cost,
    .describe = conv_describe,
    .reference = conv_reference,
};
