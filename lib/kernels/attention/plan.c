/* What each algorithm takes of a device. */
#include "kernels/attention/plan.h"

#include "base/numbers.h"
#include "kernels/product/counters.h"

enum { OTHER_REGISTERS = 32, MOST_FRAGMENT_STEPS = 64, LEAST_KEYS_OF_A_SPLIT = 64 };

static bool shape_tiled(const attention_problem *attention, const int32_t *of,
                        attention_plan *plan) {
    const attention_sizes *sizes = &plan->sizes;
    const int32_t words = attention->base.dtype == VKERN_F64 ? 2 : 1, slice_quads = of[SLICE] / 4;
    const int32_t thread_k = of[TILE_K] / of[LANES];
    plan->shader = BUILD_FOR(attention->base.dtype, shader_attention_tiled);
    plan->tile_m = of[WORKGROUP] / of[LANES] * of[THREAD_M];
    plan->tile_n = of[LANES] * of[THREAD_N];
    plan->tile_k = of[TILE_K];
    plan->store_slots = 1;
    const int32_t quads = MAX((plan->tile_m + plan->tile_k) * (slice_quads | 1),
                              plan->tile_m * (plan->tile_k / 4 | 1)) +
                          slice_quads * plan->tile_n;
    const int32_t own[] = {of[THREAD_M], of[LANES], of[SLICE], of[ROLLED], quads};
    memcpy(plan->own, own, sizeof own);
    const int32_t held = of[THREAD_M] * (of[THREAD_N] + thread_k * (1 + sizes->has_slopes) + 2);
    const int32_t fetched = (plan->tile_m + plan->tile_k) * of[SLICE] / of[WORKGROUP];
    plan->footprint = (footprint){
        of[WORKGROUP], words * (held + fetched + 4 * MAX(thread_k, of[THREAD_N])) + OTHER_REGISTERS,
        words * (16 * quads + 4 * plan->tile_m * of[LANES])};
    plan->turns =
        (ceil_div(sizes->depth, of[SLICE]) + sizes->has_slopes * ceil_div(sizes->width, of[SLICE]) +
         of[TILE_K] / of[SLICE] + 3) *
        (1 + of[ROLLED] * (slice_quads + 1));
    return of[LANES] >= 4 && of[LANES] <= 32 && of[TILE_K] % (4 * of[LANES]) == 0 &&
           of[TILE_K] % of[SLICE] == 0 && words * held <= 208;
}

static bool shape_direct(const gpu_info *gpu, const attention_problem *attention, const int32_t *of,
                         attention_plan *plan) {
    const attention_sizes *sizes = &plan->sizes;
    const vkern_dtype dtype = attention->base.dtype;
    if (attention->gradient || dtype == VKERN_F64 || of[LANES] > of[SUBGROUP] ||
        !gpu_can_shuffle(gpu))
        return false;
    const int32_t unit = UNIT_BYTES / (int32_t)dtype_bytes(dtype),
                  teams = of[WORKGROUP] / of[LANES];
    const int64_t units = ceil_div(sizes->depth, (int64_t)unit * of[LANES]) +
                          ceil_div(sizes->width, (int64_t)unit * of[LANES]);
    const int64_t row_bytes = teams * (sizes->width / 4 + 1) * UNIT_BYTES;
    if (units * (unit * of[THREAD_M] + 4 * of[PREFETCH]) > 208 || teams > 64)
        return false;
    const int32_t rows_at_once = (int32_t)CLAMP(
        MIN(gpu->max_shared_bytes - UNIT_BYTES, 26 * KIB) / row_bytes, 1, of[THREAD_M]);
    plan->shader = dtype == VKERN_F32 ? &shader_attention_direct_32 : &shader_attention_direct_16;
    plan->tile_m = of[THREAD_M];
    plan->tile_n = (int32_t)sizes->width;
    plan->tile_k = teams * of[PREFETCH];
    plan->store_slots = 1;
    plan->merges_parts =
        plan->has_parts &&
        can_finish_splits(gpu, sizes->matrices * ceil_div(sizes->own, plan->tile_m));
    const int32_t own[] = {of[LANES], of[PREFETCH], rows_at_once, plan->merges_parts};
    memcpy(plan->own, own, sizeof own);
    plan->footprint = (footprint){
        of[WORKGROUP], (int32_t)units * (unit * of[THREAD_M] + 4 * of[PREFETCH]) + OTHER_REGISTERS,
        rows_at_once * (int32_t)row_bytes + UNIT_BYTES};
    plan->turns = 2;
    return true;
}

static bool shape_staged(const gpu_info *gpu, const attention_problem *attention, const int32_t *of,
                         attention_plan *plan) {
    const attention_sizes *sizes = &plan->sizes;
    const vkern_dtype dtype = attention->base.dtype;
    const int32_t fragment_n = of[FRAGMENT] / 100 % 100,
                  padding = MAX(fragment_n, of[FRAGMENT] % 100);
    const int64_t padded = round_up(sizes->depth, padding) + round_up(sizes->width, padding);
    const int32_t planes = attention->precision ? 2 : 1;
    if (dtype_bytes(dtype) / 2 != planes || of[STAGES] * planes > 2 ||
        padded > (int64_t)MOST_FRAGMENT_STEPS * padding ||
        !(gpu->subgroup_operations & SUBGROUPS_VOTE) || gpu->loop_limit)
        return false;
    const fragment_tiling tiles = {of[FRAGMENT],
                                   of[SUBGROUPS_M],
                                   1,
                                   1,
                                   of[BLOCKS_M],
                                   (int32_t)ceil_div(sizes->columns, fragment_n),
                                   .subgroup = of[SUBGROUP]};
    const bool goes_by_lane = gpu->fragments_lie_alike && of[FRAGMENT] == 161616;
    fragment_plan fragments;
    if (!fragment_plan_make(gpu, dtype, &tiles, &fragments))
        return false;
    fragment_constants *constants = &fragments.constants;
    const int32_t workgroup = fragments.footprint.workgroup, lines = of[SUBGROUPS_M] * constants->m;
    const int32_t own_depth =
        (int32_t)(sizes->has_slopes ? padded : round_up(sizes->depth, padding));
    const int32_t in_loop = of[STAGES] * of[TILE_K] * (planes * (int32_t)padded / UNIT_HALVES + 1) +
                            lines * (fragment_n / 4 + 1);
    const int32_t units = MAX(in_loop, lines * (own_depth / UNIT_HALVES | 1));
    /* Its way out takes no more memory than it has anyway. */
    while (constants->stored_blocks > 1 &&
           (constants->blocks_n % constants->stored_blocks != 0 ||
            lines * (constants->stored_blocks * fragment_n / 4 + 2) > units))
        constants->stored_blocks--;
    constants->shared_units = MAX(units, lines * (fragment_n / 4 + 2));
    constants->slots =
        CLAMP(constants->m * constants->stored_blocks * fragment_n / 4 / constants->subgroup, 1,
              constants->slots);
    constants->stages = of[STAGES];
    constants->is_rolled = of[ROLLED];
    memcpy(plan->own, constants, sizeof *constants);
    plan->own[COUNT_OF(plan->own) - 1] = goes_by_lane;
    plan->shader = MATRIX_BUILD_FOR(dtype, shader_attention_staged);
    plan->tile_m = fragments.tile_m;
    plan->tile_n = fragments.tile_n;
    plan->tile_k = of[TILE_K];
    plan->subgroup = constants->subgroup;
    plan->store_slots = constants->slots;
    const int32_t rows = of[BLOCKS_M] * constants->m;
    const int32_t floats =
        planes * fragments.sums +
        rows * (of[TILE_K] * (1 + sizes->has_slopes) + (3 + sizes->has_slopes) * fragment_n) /
            plan->subgroup;
    const int32_t halves = rows * own_depth / plan->subgroup * (1 + of[ROLLED]) +
                           of[TILE_K] * (int32_t)padded / workgroup;
    plan->footprint = (footprint){workgroup, fragment_registers(floats, planes * halves),
                                  constants->shared_units * UNIT_BYTES + UNIT_BYTES +
                                      (goes_by_lane ? UNIT_BYTES : 2 * lines * (padding + 8))};
    return of[TILE_K] % padding == 0 && of[TILE_K] <= workgroup && plan->footprint.registers <= 384;
}

int64_t attention_part_bytes(const attention_problem *attention) {
    const attention_sizes sizes = attention_sizes_of(attention);
    return sizes.matrices * sizes.rows * (sizes.width + 4) *
           dtype_bytes(dtype_widened(attention->base.dtype));
}

bool attention_plan_make(const gpu_info *gpu, const attention_problem *attention,
                         const config *config, attention_plan *plan) {
    const int32_t *of = config->of;
    *plan = (attention_plan){.sizes = attention_sizes_of(attention), .subgroup = of[SUBGROUP]};
    const attention_sizes *sizes = &plan->sizes;
    /* Whether there are parts does not depend on the keys, so a growing cache keeps its pipelines.
     */
    const int64_t room = MIN((int64_t)gpu->facts.max_array_bytes / 4, 64 * MIB);
    const int64_t most =
        attention->gradient ? 1 : CLAMP(room / attention_part_bytes(attention), 1, of[SPLIT_K]);
    plan->has_parts = most > 1;
    const bool is_shaped = of[ALGORITHM] == TILED    ? shape_tiled(attention, of, plan)
                           : of[ALGORITHM] == DIRECT ? shape_direct(gpu, attention, of, plan)
                                                     : shape_staged(gpu, attention, of, plan);
    if (!is_shaped || plan->footprint.shared_bytes > gpu->max_shared_bytes ||
        !gpu_allows_workgroup(gpu, plan->footprint.workgroup) ||
        !gpu_allows_subgroups(gpu, plan->subgroup, plan->footprint.workgroup))
        return false;
    plan->tiles = sizes->matrices * ceil_div(sizes->own, plan->tile_m) *
                  ceil_div(sizes->columns, plan->tile_n);
    plan->splits = CLAMP(sizes->keys / MAX(plan->tile_k, LEAST_KEYS_OF_A_SPLIT), 1, most);
    /* Half of the cap is left for the way out. */
    return !gpu->loop_limit ||
           ceil_div(sizes->streamed, plan->tile_k) * plan->turns <= gpu->loop_limit / 2;
}
