/* What each algorithm makes of a problem. */
#include "kernels/conv/plan.h"

#include "base/numbers.h"

/* The rows and the columns of x under a patch, which are all written out. */
enum { LONGEST_REACH = 40, MOST_PATCH_PRODUCTS = 2048, OTHER_REGISTERS = 32 };

int64_t conv_most_scratch_bytes(const gpu_info *gpu) {
    return MIN((int64_t)gpu->facts.max_array_bytes, 4 * GIB) / 4;
}

bool conv_has_wide_y(const conv_problem *conv) {
    const conv_sizes sizes = conv_sizes_of(conv);
    const int64_t run = !(conv->channels_last & Y_IS_LAST) ? sizes.plane
                        : conv_is_depthwise(conv)          ? conv->filters
                                                           : sizes.filters;
    return run % 4 == 0 && conv->align == 16;
}

weight_lines conv_weight_lines(const conv_problem *conv, gpu_span span) {
    const layout w = conv_layout(conv, CONV_W);
    return (weight_lines){span,         w.shape[0],   w.shape[1],  w.shape[2] * w.shape[3],
                          w.strides[0], w.strides[1], w.strides[3]};
}

/* These return the count of tiles, or 0 if the configuration is not valid. */

static int64_t shape_tiled(const gpu_info *gpu, const conv_problem *conv, const config *config,
                           conv_plan *plan) {
    const tiling tiles = conv_tiling(config);
    const conv_sizes *sizes = &plan->sizes;
    if (!tiling_plan_make(gpu, conv->base.dtype, &tiles, &plan->tiled))
        return 0;
    plan->sums = plan->tiled.sums;
    plan->padded_channels = round_up(sizes->channels, 4);
    plan->depth = round_up(plan->padded_channels * sizes->taps, tiles.tile_k);
    plan->copied_bytes[CONV_W] = conv->groups * plan->depth *
                                 round_up(sizes->filters, PACKED_FILTERS) *
                                 dtype_bytes(dtype_widened(conv->base.dtype));
    return plan->copied_bytes[CONV_W] > conv_most_scratch_bytes(gpu)
               ? 0
               : conv->groups * ceil_div(sizes->filters, tiles.tile_m) *
                     ceil_div(sizes->columns, tiles.tile_n);
}

static fragment_tiling fragment_tiling_of(const int32_t *of) {
    return (fragment_tiling){of[FRAGMENT], of[SUBGROUPS_M], of[SUBGROUPS_N], of[SUBGROUPS_K],
                             of[BLOCKS_M], of[BLOCKS_N],    of[TILE_K],      of[STAGES],
                             of[PREFETCH], of[ROLLED],      of[SUBGROUP]};
}

/* Takes over what `staged` has. */
static int64_t count_staged_tiles(const conv_problem *conv, int32_t loader_registers,
                                  conv_plan *plan) {
    const fragment_plan *staged = &plan->staged;
    const int32_t pixels = conv->channels_last & Y_IS_LAST ? staged->tile_m : staged->tile_n,
                  filters = staged->tile_m + staged->tile_n - pixels;
    plan->sums = staged->sums;
    plan->subgroup = staged->constants.subgroup;
    plan->footprint = staged->footprint;
    plan->footprint.registers += loader_registers;
    return conv->groups * ceil_div(plan->sizes.filters, filters) *
           ceil_div(plan->sizes.columns, pixels);
}

static int64_t shape_split(const gpu_info *gpu, const conv_problem *conv, const int32_t *of,
                           conv_plan *plan) {
    const fragment_tiling tiles = fragment_tiling_of(of);
    const weight_lines lines = conv_weight_lines(conv, (gpu_span){0});
    plan->padded_channels = round_up(lines.channels, 4);
    plan->depth = split_depth_of(&lines);
    plan->copied_bytes[CONV_W] = 4 * split_words_of(&lines);
    return !conv->channels_last && split_plan_make(gpu, &tiles, false, &plan->staged) &&
                   plan->copied_bytes[CONV_W] <= conv_most_scratch_bytes(gpu)
               ? count_staged_tiles(conv, 12, plan)
               : 0;
}

static int64_t shape_staged(const gpu_info *gpu, const conv_problem *conv, const int32_t *of,
                            conv_plan *plan) {
    const conv_sizes *sizes = &plan->sizes;
    const int64_t *shape = conv->base.shape, padded = round_up(sizes->channels, UNIT_HALVES);
    const bool is_padded = padded != sizes->channels, y_is_last = conv->channels_last & Y_IS_LAST;
    plan->is_pointwise = sizes->taps * conv->stride[0] * conv->stride[1] == 1 &&
                         !(conv->pad[0] | conv->pad[1] | conv->pad[2] | conv->pad[3]);
    const bool takes_planes = plan->is_pointwise && !conv_lies_last(conv, CONV_X) &&
                              sizes->plane % UNIT_HALVES == 0 && !is_padded;
    plan->padded_channels = padded;
    plan->depth = padded * sizes->taps;
    if (is_padded || !(takes_planes || conv_lies_last(conv, CONV_X)))
        plan->copied_bytes[CONV_X] = 2 * shape[0] * conv->groups * padded * shape[2] * shape[3];
    if (is_padded || !conv_lies_last(conv, CONV_W))
        plan->copied_bytes[CONV_W] = 2 * conv->filters * plan->depth;
    const fragment_tiling tiles = fragment_tiling_of(of);
    const bool along_k[] = {!takes_planes || !y_is_last, !takes_planes || y_is_last};
    fragment_plan *staged = &plan->staged;
    if (!staging_plan_make(gpu, conv->base.dtype, &tiles, along_k, staged) || gpu->loop_limit ||
        plan->copied_bytes[CONV_X] + plan->copied_bytes[CONV_W] > 2 * conv_most_scratch_bytes(gpu))
        return 0;
    return count_staged_tiles(conv, staged->units_in_flight * (plan->is_pointwise ? 1 : 2), plan);
}

static int64_t shape_depthwise(const conv_problem *conv, const int32_t *of, conv_plan *plan) {
    const conv_sizes *sizes = &plan->sizes;
    const bool is_last = conv->channels_last & Y_IS_LAST;
    /* Four windows of more taps would leave no registers for a patch. */
    const int32_t channels = is_last && conv_has_wide_y(conv) && sizes->taps <= 16 ? 4 : 1,
                  patch[] = {of[THREAD_M], of[THREAD_N]};
    int64_t reach[2];
    for (int axis = 0; axis < 2; axis++)
        reach[axis] = (patch[axis] - 1) * conv->stride[axis] +
                      (conv->window[axis] - 1) * conv->dilation[axis] + 1;
    plan->sums = patch[0] * patch[1] * channels;
    if (!conv_is_depthwise(conv) ||
        (is_last ? !conv_lies_last(conv, CONV_X) : conv->channels_last & X_IS_LAST) ||
        MAX(reach[0], reach[1]) > LONGEST_REACH || plan->sums * sizes->taps > MOST_PATCH_PRODUCTS)
        return 0;
    const int64_t held = plan->sums + (sizes->taps + 2 * reach[1]) * channels;
    plan->footprint.registers =
        (int32_t)held * (conv->base.dtype == VKERN_F64 ? 2 : 1) + OTHER_REGISTERS;
    return ceil_div(conv->base.shape[0] * conv->filters / channels *
                        ceil_div(sizes->out[0], patch[0]) * ceil_div(sizes->out[1], patch[1]),
                    of[WORKGROUP]);
}

/* Reproducible results keep to plain sums. */
static int64_t shape_winograd(const gpu_info *gpu, const conv_problem *conv, const int32_t *of,
                              conv_plan *plan) {
    const conv_sizes *sizes = &plan->sizes;
    if (of[WORKGROUP] < 256)
        return 0;
    const int32_t filters = winograd_tile_filters(of),
                  slice = POINTS * of[TILE_K] * (filters + PATCHES);
    plan->sums = 8 * of[THREAD_M];
    plan->depth = round_up(sizes->channels, PACKED_CHANNELS);
    plan->copied_bytes[CONV_W] =
        4 * conv->groups * round_up(sizes->filters, filters) * plan->depth * POINTS;
    plan->footprint = (footprint){
        of[WORKGROUP], plan->sums + POINTS + of[TILE_K] * of[THREAD_M] / 4 + 8 + OTHER_REGISTERS,
        4 * of[STAGES] * slice};
    if (!conv_takes_winograd(conv) || gpu->is_common || gpu->loop_limit || of[THREAD_M] % 4 != 0 ||
        of[TILE_K] * PATCHES > of[WORKGROUP] ||
        plan->footprint.shared_bytes > gpu->max_shared_bytes ||
        plan->copied_bytes[CONV_W] > conv_most_scratch_bytes(gpu))
        return 0;
    const int64_t patches =
        conv->base.shape[0] * ceil_div(sizes->out[0], 2) * ceil_div(sizes->out[1], 2);
    return conv->groups * ceil_div(sizes->filters, filters) * ceil_div(patches, PATCHES);
}

static void split_k(const gpu_info *gpu, const conv_problem *conv, const int32_t *of,
                    conv_plan *plan) {
    const int64_t room =
        MIN(conv_most_scratch_bytes(gpu) / dtype_bytes(dtype_widened(conv->base.dtype)), 8 * MIB);
    const bool is_whole = of[ALGORITHM] == DEPTHWISE;
    const int64_t splits = is_whole ? 1 : CLAMP(room / plan->sizes.outputs, 1, of[SPLIT_K]);
    const int64_t deepest = is_whole ? 0 : depth_within_loop_limit(gpu, plan->sums);
    plan->split_depth = round_up(ceil_div(plan->depth, splits), MAX(of[TILE_K], 1));
    plan->split_depth = deepest ? MIN(plan->split_depth, deepest) : plan->split_depth;
    plan->splits = ceil_div(plan->depth, plan->split_depth);
}

bool conv_plan_make(const gpu_info *gpu, const conv_problem *conv, const config *config,
                    conv_plan *plan) {
    const int32_t *of = config->of;
    const conv_sizes sizes = conv_sizes_of(conv);
    *plan = (conv_plan){.sizes = sizes,
                        .footprint.workgroup = of[WORKGROUP],
                        .sums = of[THREAD_M],
                        .subgroup = of[SUBGROUP],
                        .depth = sizes.channels * sizes.taps};
    const int64_t tiles =
        of[ALGORITHM] == TILED ? shape_tiled(gpu, conv, config, plan)
        : of[ALGORITHM] == STAGED
            ? (conv->precision ? shape_split : shape_staged)(gpu, conv, of, plan)
        : of[ALGORITHM] == WINOGRAD ? shape_winograd(gpu, conv, of, plan)
        : of[ALGORITHM] == DEPTHWISE
            ? shape_depthwise(conv, of, plan)
            : conv->groups * ceil_div(sizes.filters, of[THREAD_M]) * sizes.columns;
    if (tiles == 0 || !gpu_allows_workgroup(gpu, plan->footprint.workgroup) ||
        !gpu_allows_subgroups(gpu, plan->subgroup, plan->footprint.workgroup))
        return false;
    split_k(gpu, conv, of, plan);
    plan->groups = ceil_div(tiles * plan->splits, of[ALGORITHM] == DIRECT ? of[WORKGROUP] : 1);
    if (of[ALGORITHM] == STAGED && !conv->precision)
        plan->finishing_bytes = staging_finishing_bytes(gpu, &plan->staged, tiles, plan->splits,
                                                        conv_most_scratch_bytes(gpu));
    return true;
}
