/* Which variants of attention there are, and which to try. */
#include "kernels/attention/plan.h"

#include "base/numbers.h"
#include "kernels/matmul/accelerators.h"
#include <inttypes.h>

enum { T = 1 << TILED, D = 1 << DIRECT, S = 1 << STAGED };

const parameter attention_parameters[] = {
    [ALGORITHM] = PARAMETER("algorithm", TILED, DIRECT, STAGED),
    [WORKGROUP] = PARAMETER_OF(T | D, "workgroup", 64, 128, 256, 512),
    [FRAGMENT] = PARAMETER_OF(S, "fragment", FRAGMENT_CODES),
    [SUBGROUPS_M] = PARAMETER_OF(S, "subgroups_m", 1, 2, 4, 6, 8, 12, 16),
    [BLOCKS_M] = PARAMETER_OF(S, "blocks_m", 1, 2),
    [THREAD_M] = PARAMETER_OF(T | D, "thread_m", 1, 2, 3, 4, 6, 8),
    [THREAD_N] = PARAMETER_OF(T, "thread_n", 4, 8, 12, 16),
    [LANES] = PARAMETER_OF(T | D, "lanes", 2, 4, 8, 16, 32, 64),
    [TILE_K] = PARAMETER_OF(T | S, "tile_k", 16, 32, 48, 64, 128),
    [SLICE] = PARAMETER_OF(T, "slice", 8, 16, 32),
    [STAGES] = PARAMETER_OF(S, "stages", 1, 2),
    [PREFETCH] = PARAMETER_OF(D, "prefetch", 1, 2, 4, 8),
    [ROLLED] = SWITCH_OF(T | S, "rolled"),
    [SUBGROUP] = SUBGROUP_PARAMETER,
    [SPLIT_K] = PARAMETER("split_k", 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128),
    {0},
};

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    attention_plan plan;
    return attention_plan_make(gpu, (const attention_problem *)problem, config, &plan);
}

vkern_status attention_check_length(const gpu_info *gpu, const attention_problem *attention) {
    if (!gpu->loop_limit)
        return VKERN_OK;
    const config usual = attention_fallback(gpu, &attention->base);
    if (!valid(gpu, &attention->base, &usual))
        return FAIL(VKERN_ERROR_LIMIT,
                    "this driver caps loops, and attention over %" PRId64 " %s is past that cap",
                    attention_sizes_of(attention).streamed,
                    attention->gradient >= ATTENTION_OF_K ? "queries" : "keys");
    return VKERN_OK;
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    attention_plan plan;
    attention_plan_make(gpu, (const attention_problem *)problem, config, &plan);
    const attention_sizes *sizes = &plan.sizes;
    if (!footprint_may_fit(gpu, plan.footprint, plan.subgroup) ||
        (gpu_is_software(gpu) && plan.footprint.registers > 100))
        return false;
    if (of[ALGORITHM] == DIRECT)
        return sizes->own <= 16 && of[THREAD_M] <= sizes->own &&
               (int64_t)of[LANES] * UNIT_BYTES <
                   2 * MAX(sizes->depth, sizes->width) * dtype_bytes(problem->dtype);
    if (of[ALGORITHM] == STAGED)
        return of[FRAGMENT] == largest_fragment(gpu, problem->dtype) &&
               of[ROLLED] == takes_rolled_loops(gpu) && of[SUBGROUP] != gpu->subgroup_size &&
               plan.tile_m <= MAX(64, ceil_pow2(sizes->own));
    return plan.tile_m <= MAX(16, ceil_pow2(sizes->own)) &&
           plan.tile_n <= MAX(32, ceil_pow2(sizes->columns)) &&
           (of[SUBGROUP] == 0 || gpu->min_subgroup_size < gpu->max_subgroup_size);
}

static bool split_promising(const gpu_info *gpu, const problem *problem, const config *config) {
    attention_plan plan;
    attention_plan_make(gpu, (const attention_problem *)problem, config, &plan);
    const struct config usual = attention_fallback(gpu, problem);
    return plan.splits == config->of[SPLIT_K] &&
           (gpu_is_software(gpu) ? plan.splits == 1
                                 : attention_estimate(gpu, problem, config) <=
                                       1.6 * attention_estimate(gpu, problem, &usual));
}

static bool may_use_accelerators(const problem *problem) {
    return accelerators_take_type(problem) || ((const attention_problem *)problem)->precision;
}

static _Atomic uint64_t shader_hash;

const family attention_family = {
    .name = "attention",
    .problem_bytes = sizeof(attention_problem),
    .keys = attention_keys,
    .parameters = attention_parameters,
    .shaders =
        (const gpu_shader *const[]){
            &shader_attention_tiled_16, &shader_attention_tiled_32, &shader_attention_tiled_64,
            &shader_attention_direct_16, &shader_attention_direct_32, &shader_attention_staged_f16,
            &shader_attention_staged_bf16, &shader_attention_merge_16, &shader_attention_merge_32,
            &shader_attention_merge_64, &shader_attention_summary_16, &shader_attention_summary_32,
            &shader_attention_summary_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = attention_normalize,
    .valid = valid,
    .fallback = attention_fallback,
    .may_use_accelerators = may_use_accelerators,
    .find_accelerators = accelerators_find,
    .record = attention_record,
    .distance = attention_distance,
    .max_distance = 1.5,
    .promising = promising,
    .free_parameters = 1,
    .free_values_promising = split_promising,
    .estimate = attention_estimate,
    .wide_spread = attention_spread,
    .ragged = attention_ragged,
    .cost = attention_cost,
    .describe = attention_describe,
    .reference = attention_reference,
};
