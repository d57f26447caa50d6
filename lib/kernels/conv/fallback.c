/* The configuration for a problem that nobody has tuned: of a few that fit the device, the one with
 * the least estimated time. */
#include "kernels/conv/plan.h"

#include "base/numbers.h"
#include <math.h>

/* In the time of one multiplication on one processor. The figures here and below are rounded from a
 * fit to 900 timings of ResNet-18's layers on an H100. */
#define DEPTH_OF_A_TILES_ENDS 17.0
#define SHARE_OF_A_BYTES_COST (5.0 / 7)

static double estimate_plain(const gpu_info *gpu, const int32_t *of, const conv_plan *plan) {
    const bool is_tiled = of[ALGORITHM] == TILED;
    const double sums = plan->sums;
    /* For each k, beside its multiplications, an invocation loads fragments, gathers, and waits. */
    const double steps = is_tiled ? sums + 0.5 * (of[THREAD_M] + plan->tiled.constants.thread_n) +
                                        10 * sums / of[TILE_M] + 200.0 / of[TILE_K]
                                  : 5 * sums + 16;
    const double resident = (double)ceil_div(plan->groups, gpu->processors) * of[WORKGROUP];
    const double busy =
        MIN(1, sqrt(resident / (gpu->busy_invocations * (sums >= 32 ? 1.25 : 2.5))));
    const double ends = is_tiled ? DEPTH_OF_A_TILES_ENDS * sums : 4 * steps;
    return resident * (steps * (double)plan->split_depth + ends) /
           (busy * (of[ROLLED] ? SPEED_OF_A_ROLLED_LOOP : 1));
}

/* For each channel, an invocation loads its fragments, and its share of the patches and the
 * filters. */
static double estimate_winograd(const gpu_info *gpu, const int32_t *of, const conv_plan *plan) {
    const double steps = 1.2 * plan->sums + 20 + 120.0 / of[TILE_K];
    const double resident = (double)ceil_div(plan->groups, gpu->processors) * of[WORKGROUP];
    const double busy = MIN(1, sqrt(resident / (gpu->busy_invocations * 1.25)));
    return resident * steps * ((double)plan->split_depth + DEPTH_OF_A_TILES_ENDS) /
           (busy * (of[ROLLED] ? SPEED_OF_A_ROLLED_LOOP : 1));
}

/* The same for matrix units, from ResNet-50's layers. However little a slice holds, it takes the
 * time of a load from the cache, which only other workgroups can hide. */
#define DEPTH_OF_A_STAGED_TILES_ENDS 120.0
#define COST_OF_A_LOAD 4e4

static double estimate_staged(const gpu_info *gpu, vkern_dtype dtype, const int32_t *of,
                              const conv_plan *plan) {
    const fragment_plan *staged = &plan->staged;
    const double scale =
        matrix_speed(gpu, dtype) > 0 ? matrix_speed(gpu, dtype) / GPU_FASTEST_MATRIX_UNITS : 1;
    const int64_t resident = ceil_div(plan->groups, gpu->processors);
    const int64_t together = MAX(MIN(gpu->processor_registers / (plan->footprint.workgroup *
                                                                 (plan->footprint.registers + 48)),
                                     gpu->processor_shared_bytes / plan->footprint.shared_bytes),
                                 1);
    const double products =
        (double)staged->tile_m * staged->tile_n *
        ((double)plan->split_depth + DEPTH_OF_A_STAGED_TILES_ENDS) /
        ((dtype == VKERN_F32 ? split_speed(staged, false) : staging_speed(staged)) * scale);
    /* Split slices are so long that they hide their own loads. */
    if (dtype == VKERN_F32)
        return products *
               MAX((double)resident, 0.8 * gpu->busy_invocations / plan->footprint.workgroup);
    const double loads = (double)plan->split_depth / (of[TILE_K] * of[PREFETCH]) + 2 +
                         (plan->finishing_bytes ? 2.5 * (double)plan->splits : 0);
    return hypot((double)resident * products,
                 (double)ceil_div(resident, together) * (loads * COST_OF_A_LOAD + products / 2));
}

/* An invocation finds its patch and loads its window, and then each element of x under the patch.
 */
static double estimate_depthwise(const gpu_info *gpu, const conv_problem *conv, const int32_t *of,
                                 const conv_plan *plan) {
    const double channels = (double)plan->sums / (of[THREAD_M] * of[THREAD_N]),
                 taps = (double)plan->sizes.taps;
    const double under = (double)(((of[THREAD_M] - 1) * conv->stride[0] + conv->window[0]) *
                                  ((of[THREAD_N] - 1) * conv->stride[1] + conv->window[1]));
    const double steps =
        120 + 3 * taps * channels + under * (8 + channels) + plan->sums * (taps + 4);
    const double resident = (double)ceil_div(plan->groups, gpu->processors) * of[WORKGROUP];
    return MAX(resident, 3.0 * gpu->busy_invocations) * steps;
}

double conv_estimate(const gpu_info *gpu, const problem *problem, const config *config) {
    const conv_problem *conv = (const conv_problem *)problem;
    conv_plan plan;
    if (!conv_plan_make(gpu, conv, config, &plan))
        return INFINITY;
    const int32_t *of = config->of;
    if (of[ALGORITHM] == DEPTHWISE)
        return estimate_depthwise(gpu, conv, of, &plan);
    const int64_t parts = plan.splits > 1 ? plan.splits * plan.sizes.outputs *
                                                dtype_bytes(dtype_widened(problem->dtype))
                                          : 0;
    const int64_t copied = plan.copied_bytes[CONV_X] + plan.copied_bytes[CONV_W];
    return (of[ALGORITHM] == STAGED     ? estimate_staged(gpu, problem->dtype, of, &plan)
            : of[ALGORITHM] == WINOGRAD ? estimate_winograd(gpu, of, &plan)
                                        : estimate_plain(gpu, of, &plan)) +
           cost_of_moving(gpu, 2 * SHARE_OF_A_BYTES_COST * (double)(parts + copied)) +
           COST_OF_A_DISPATCH * ((copied > 0) + (plan.splits > 1 && !plan.finishing_bytes));
}

int32_t conv_loader_registers(const tiling *of) {
    return 3 * (int32_t)ceil_div((int64_t)of->tile_n * of->tile_k / 4, of->workgroup) + 12;
}

typedef struct cheapest {
    config best;
    double least;
} cheapest;

static void enter(cheapest *found, const gpu_info *gpu, const problem *problem, config each) {
    for (int split = 0; split < conv_parameters[SPLIT_K].count; split++) {
        each.of[SPLIT_K] = conv_parameters[SPLIT_K].values[split];
        const double cost = conv_estimate(gpu, problem, &each);
        if (cost < found->least)
            *found = (struct cheapest){each, cost};
    }
}

static void enter_tiles(cheapest *found, const gpu_info *gpu, const problem *problem,
                        const config *choices, size_t count) {
    for (size_t i = 0; i < count; i++) {
        config each = choices[i];
        tiling tiles = conv_tiling(&each);
        if (!tiling_fit(gpu, problem->dtype, conv_loader_registers(&tiles), &tiles))
            continue;
        each.of[ROLLED] = tiles.is_rolled;
        each.of[SUBGROUP] = tiles.subgroup;
        enter(found, gpu, problem, each);
    }
}

static void enter_matrix_units(cheapest *found, const gpu_info *gpu, const problem *problem) {
    size_t count = 0;
    const fragment_tiling *usual =
        (problem->dtype == VKERN_F32 ? usual_splits : usual_stagings)(gpu, &count);
    for (size_t i = 0; i < 2 * count; i += problem->dtype == VKERN_F32 ? 2 : 1) {
        const fragment_tiling *of = &usual[i / 2];
        /* In 16 bits, either side may be the filters'. */
        const int32_t subgroups[] = {of->subgroups_m, of->subgroups_n},
                      blocks[] = {of->blocks_m, of->blocks_n};
        const config each = {{STAGED, [FRAGMENT] = largest_fragment(gpu, problem->dtype),
                              subgroups[i % 2], subgroups[1 - i % 2], of->subgroups_k,
                              blocks[i % 2], blocks[1 - i % 2], [TILE_K] = of->tile_k, [STAGES] = 1,
                              [PREFETCH] = 1, [ROLLED] = takes_rolled_loops(gpu),
                              [SUBGROUP] = gpu_narrowest_subgroup(gpu), [SPLIT_K] = 1}};
        conv_plan plan;
        if (conv_plan_make(gpu, (const conv_problem *)problem, &each, &plan) &&
            (each.of[ROLLED] ? footprint_fits(gpu, plan.footprint)
                             : plan.footprint.registers <= gpu->registers))
            enter(found, gpu, problem, each);
    }
}

static void enter_winograd(cheapest *found, const gpu_info *gpu, const problem *problem) {
    for (int32_t rows = 4; rows <= 8; rows *= 2)
        for (int32_t channels = 4; channels <= 8; channels *= 2) {
            config each = {{WINOGRAD, 256, [TILE_K] = channels, [THREAD_M] = rows, [STAGES] = 1,
                            [ROLLED] = takes_rolled_loops(gpu), [SPLIT_K] = 1}};
            conv_plan plan;
            if (!conv_plan_make(gpu, (const conv_problem *)problem, &each, &plan) ||
                MIN(plan.sizes.channels, plan.sizes.filters) < LEAST_FOR_WINOGRAD ||
                !footprint_fits(gpu, plan.footprint))
                continue;
            each.of[SUBGROUP] = footprint_subgroup(gpu, plan.footprint);
            enter(found, gpu, problem, each);
        }
}

static void enter_patches(cheapest *found, const gpu_info *gpu, const problem *problem) {
    const conv_problem *conv = (const conv_problem *)problem;
    /* In rows, neighbours should load and store neighbouring quads, or else neighbouring elements.
     */
    const bool is_last = conv->channels_last & Y_IS_LAST;
    const int32_t in_rows = conv_sizes_of(conv).out[1] % 4 == 0 ? 4 : conv->window[1] > 4 ? 2 : 1;
    static const int32_t heights[] = {1, 2, 4, 7, 8};
    /* Under a stride, rows of quads share too little of x to pay for the registers. */
    const bool is_flat = gpu_is_software(gpu) || (!is_last && in_rows == 4 && conv->stride[0] > 1);
    for (size_t i = 0; i < (is_flat ? 1 : COUNT_OF(heights)); i++)
        for (int32_t columns = 1; columns <= 4; columns *= 2) {
            const int32_t rows = heights[i];
            if (!is_last && columns != in_rows)
                continue;
            const config each = {
                {DEPTHWISE, 128, [THREAD_M] = rows, [THREAD_N] = columns, [SPLIT_K] = 1}};
            conv_plan plan;
            if (conv_plan_make(gpu, conv, &each, &plan) && plan.sums <= 32 &&
                plan.footprint.registers <= gpu->registers)
                enter(found, gpu, problem, each);
        }
}

config conv_fallback(const gpu_info *gpu, const problem *problem) {
#define TILES(workgroup, m, n, k, rows, lanes, stages)                                             \
    {                                                                                              \
        { TILED, workgroup, [TILE_M] = (m), n, k, rows, [LANES_N] = (lanes), stages }              \
    }
    static const config tiles[] = {
        TILES(64, 32, 64, 16, 4, 8, 1),   TILES(128, 64, 128, 16, 8, 8, 2),
        TILES(64, 32, 32, 8, 4, 8, 1),    TILES(64, 16, 128, 8, 4, 8, 2),
        TILES(128, 32, 128, 16, 8, 8, 2), TILES(64, 64, 32, 16, 8, 4, 1),
        TILES(128, 64, 128, 16, 8, 4, 1), TILES(128, 128, 64, 16, 8, 4, 1),
        TILES(64, 48, 64, 8, 12, 8, 1),   TILES(128, 32, 128, 8, 4, 8, 1),
    };
    static const config lighter_tiles[] = {
        TILES(128, 16, 128, 8, 4, 8, 1), TILES(128, 32, 128, 8, 8, 8, 1),
        TILES(256, 64, 64, 16, 4, 8, 1), TILES(128, 64, 64, 8, 8, 8, 1),
        TILES(256, 64, 128, 8, 8, 8, 1), TILES(256, 128, 128, 8, 8, 8, 1),
    };
    cheapest found = {.least = INFINITY};
    if (conv_is_depthwise((const conv_problem *)problem))
        enter_patches(&found, gpu, problem);
    if (found.least < INFINITY)
        return found.best;
    /* A CPU takes long to compile tiles, and gains nothing by a split. */
    if (gpu_is_software(gpu))
        return (config){{DIRECT, 64, [THREAD_M] = 8, [SPLIT_K] = 1}};
    enter(&found, gpu, problem, (config){{DIRECT, 128, [THREAD_M] = 1}});
    enter(&found, gpu, problem, (config){{DIRECT, 128, [THREAD_M] = 4}});
    enter_tiles(&found, gpu, problem, tiles, COUNT_OF(tiles));
    if (!gpu_has_many_registers(gpu))
        enter_tiles(&found, gpu, problem, lighter_tiles, COUNT_OF(lighter_tiles));
    enter_winograd(&found, gpu, problem);
    if ((dtype_bytes(problem->dtype) == 2 || ((const conv_problem *)problem)->precision) &&
        matrix_speed(gpu, problem->dtype) > 0)
        enter_matrix_units(&found, gpu, problem);
    return found.best;
}
