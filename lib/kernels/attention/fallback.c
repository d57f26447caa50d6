/* The configuration for a problem that nobody has tuned: of a few that fit the device, the one with
 * the least estimated time. */
#include "kernels/attention/plan.h"

#include "base/numbers.h"
#include <math.h>

/* In the unit of COST_OF_A_DISPATCH. */
#define COST_OF_A_SPLIT 1e4

/* How many streamed lines take as long as a tile's first loads and its stores. */
#define LINES_OF_A_TILES_ENDS 48.0

/* Few rows are judged as if they had so many keys, so that a growing cache keeps its pipelines. */
enum { FEW_ROWS = 16, USUAL_KEYS = 2048 };

/* Beside the arithmetic at its peak. Each invocation also loads its fragments, and the workgroup
 * its slices. */
static double speed_of(const gpu_info *gpu, vkern_dtype dtype, const config *config,
                       const attention_plan *plan) {
    const int32_t *of = config->of;
    if (of[ALGORITHM] == DIRECT)
        return 1 / (1.5 + 1.0 / of[THREAD_M]);
    if (of[ALGORITHM] == STAGED) {
        const double units = matrix_speed(gpu, dtype) > 0 ? matrix_speed(gpu, dtype) : 1;
        /* A second block of rows saves loads, but its registers leave room for fewer subgroups. */
        return units / (dtype == VKERN_F32 ? 2.5 : 1) /
               (1.25 + 0.25 * of[BLOCKS_M] + 24.0 / plan->tile_m + 8.0 / plan->tile_k);
    }
    const double across = MIN(of[THREAD_N], of[TILE_K] / of[LANES]);
    return 1 / (1 + 1.5 / of[THREAD_M] + 1.5 / across + 8.0 / plan->tile_m + 4.0 / of[SLICE] +
                0.15 * of[ROLLED]);
}

double attention_estimate(const gpu_info *gpu, const problem *problem, const config *config) {
    const attention_problem *attention = (const attention_problem *)problem;
    attention_plan plan;
    if (!attention_plan_make(gpu, attention, config, &plan))
        return INFINITY;
    const attention_sizes *sizes = &plan.sizes;
    const int64_t groups = plan.tiles * plan.splits, resident = ceil_div(groups, gpu->processors);
    const double lines = (double)round_up(ceil_div(sizes->streamed, plan.splits), plan.tile_k);
    const double depth = (double)(sizes->depth + sizes->has_slopes * sizes->width + plan.tile_n);
    const double invocations = (double)resident * plan.footprint.workgroup;
    const double multiplying = (double)resident * plan.tile_m * (lines + LINES_OF_A_TILES_ENDS) *
                               depth / speed_of(gpu, problem->dtype, config, &plan) /
                               MIN(1, sqrt(invocations / gpu->busy_invocations));
    /* Memory is busy only with many loads in flight, and only the direct algorithm has those. */
    const double in_flight = (double)groups * plan.tile_k *
                             (double)((sizes->depth + sizes->width) * dtype_bytes(problem->dtype));
    const double loading = cost_of_moving(gpu, attention_cost(problem).bytes) *
                           (config->of[ALGORITHM] == DIRECT ? 1 : 1.5) /
                           MIN(1, in_flight / (48.0 * KIB * gpu->processors));
    return hypot(multiplying, loading) + COST_OF_A_SPLIT * (double)plan.splits +
           COST_OF_A_DISPATCH * (1 + (plan.has_parts && !plan.merges_parts));
}

typedef struct search {
    const gpu_info *gpu;
    const attention_problem *wanted;
    attention_problem judged;
    config best;
    double least;
} search;

static void enter(search *in, config each) {
    const gpu_info *gpu = in->gpu;
    const parameter *splits = &attention_parameters[SPLIT_K];
    attention_plan plan;
    each.of[SPLIT_K] = 1;
    if (!attention_plan_make(gpu, in->wanted, &each, &plan) || !footprint_fits(gpu, plan.footprint))
        return;
    if (each.of[ALGORITHM] == TILED)
        each.of[SUBGROUP] = footprint_subgroup(gpu, plan.footprint);
    for (int i = 0; i < (plan.tiles < INT64_C(4) * gpu->processors ? splits->count : 1); i++) {
        each.of[SPLIT_K] = splits->values[i];
        const double cost = attention_estimate(gpu, &in->judged.base, &each);
        if (cost < in->least) {
            in->best = each;
            in->least = cost;
        }
    }
}

#define TILES(workgroup, rows, columns, lanes, keys, slice)                                        \
    {                                                                                              \
        {                                                                                          \
            TILED, workgroup, [THREAD_M] = (rows), columns, lanes, keys,                           \
                              slice, [ROLLED] = 1, [SPLIT_K] = 1                                   \
        }                                                                                          \
    }

/* The first needs only what Vulkan guarantees, in f64 too. */
static const config tiles[] = {
    TILES(64, 2, 4, 8, 32, 8),    TILES(128, 1, 4, 16, 64, 16), TILES(64, 4, 8, 8, 32, 8),
    TILES(128, 2, 8, 8, 32, 16),  TILES(128, 4, 4, 8, 32, 16),  TILES(128, 4, 8, 8, 32, 8),
    TILES(256, 4, 4, 16, 64, 16), TILES(256, 4, 8, 16, 64, 16), TILES(128, 4, 8, 8, 64, 16),
    TILES(128, 4, 12, 8, 64, 16), TILES(128, 4, 16, 8, 64, 16), TILES(128, 8, 4, 8, 64, 16),
    TILES(128, 8, 8, 8, 32, 16),  TILES(128, 8, 8, 16, 64, 16), TILES(128, 8, 8, 8, 64, 16),
    TILES(128, 8, 4, 16, 64, 32),
};

static void enter_direct(search *in, const attention_sizes *sizes) {
    const gpu_info *gpu = in->gpu;
    const int64_t units =
        ceil_div(MAX(sizes->depth, sizes->width) * dtype_bytes(in->wanted->base.dtype), UNIT_BYTES);
    const parameter *rows = &attention_parameters[THREAD_M];
    const int32_t workgroup = workgroup_up_to(gpu, 256);
    const int32_t subgroup = gpu_shuffling_subgroup(gpu, workgroup);
    for (int i = 0; subgroup && i < rows->count; i++)
        for (int32_t prefetch = 4; prefetch >= 2; prefetch /= 2)
            enter(in, (config){{DIRECT, workgroup, [THREAD_M] = rows->values[i],
                                [LANES] = (int32_t)CLAMP(ceil_pow2(units), 4, MIN(subgroup, 64)),
                                [PREFETCH] = prefetch, [SUBGROUP] = subgroup}});
}

static void enter_matrix_units(search *in) {
    const gpu_info *gpu = in->gpu;
    config each = {{STAGED, [FRAGMENT] = largest_fragment(gpu, in->wanted->base.dtype),
                    [ROLLED] = takes_rolled_loops(gpu), [SUBGROUP] = gpu_narrowest_subgroup(gpu)}};
    int32_t *of = each.of;
    for (of[SUBGROUPS_M] = 2; of[SUBGROUPS_M] <= 16; of[SUBGROUPS_M] *= 2)
        for (of[BLOCKS_M] = 1; of[BLOCKS_M] <= 2; of[BLOCKS_M]++)
            for (of[TILE_K] = 16; of[TILE_K] <= 64; of[TILE_K] *= 2)
                for (of[STAGES] = 2; of[STAGES] >= 1; of[STAGES]--)
                    enter(in, each);
}

config attention_fallback(const gpu_info *gpu, const problem *problem) {
    const attention_problem *wanted = (const attention_problem *)problem;
    const attention_sizes sizes = attention_sizes_of(wanted);
    search in = {gpu, wanted, *wanted, tiles[0], INFINITY};
    /* A CPU takes long to compile large tiles, and gains nothing by a split. */
    if (gpu_is_software(gpu))
        return tiles[0];
    if (sizes.rows <= FEW_ROWS && !wanted->gradient) {
        in.judged.base.shape[ATTENTION_KEYS] = USUAL_KEYS;
        enter_direct(&in, &sizes);
    }
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        config each = tiles[i];
        /* Only the longest slices gain by being unrolled. */
        each.of[ROLLED] = each.of[SLICE] < 32 || takes_rolled_loops(gpu);
        enter(&in, each);
    }
    if ((dtype_bytes(problem->dtype) == 2 || wanted->precision) &&
        matrix_speed(gpu, problem->dtype) > 0)
        enter_matrix_units(&in);
    return in.best;
}
