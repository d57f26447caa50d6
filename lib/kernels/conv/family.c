/* Which variants of conv there are, and which to take or to try. */
#include "kernels/conv/plan.h"

#include "base/numbers.h"
#include <math.h>

enum { T = 1 << TILED };

static const parameter parameters[] = {
    [ALGORITHM] = PARAMETER("algorithm", TILED, DIRECT),
    [WORKGROUP] = PARAMETER("workgroup", 32, 64, 128, 256),
    [TILE_M] = PARAMETER_OF(T, "tile_m", 16, 32, 48, 64, 96, 128),
    [TILE_N] = PARAMETER_OF(T, "tile_n", 32, 64, 96, 128, 256),
    [TILE_K] = PARAMETER_OF(T, "tile_k", 4, 8, 16),
    [THREAD_M] = PARAMETER("thread_m", 1, 4, 8, 12, 16),
    [LANES_N] = PARAMETER_OF(T, "lanes_n", 4, 8),
    [STAGES] = PARAMETER_OF(T, "stages", 1, 2),
    [ROLLED] = SWITCH_OF(T, "rolled"),
    [SUBGROUP] = SUBGROUP_PARAMETER,
    [SPLIT_K] = PARAMETER("split_k", 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 32, 64, 128, 256, 512),
    {0},
};

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    conv_plan plan;
    return conv_plan_make(gpu, (const conv_problem *)problem, config, &plan);
}

/* In the time of one multiplication on one processor. The figures here and below are rounded from a
 * fit to 900 timings of ResNet-18's layers on an H100. */
#define DEPTH_OF_A_TILES_ENDS 12.0
#define SHARE_OF_A_BYTES_COST (5.0 / 7)
#define COST_OF_A_DISPATCH 6e5

static double estimate(const gpu_info *gpu, const problem *problem, const config *config) {
    conv_plan plan;
    if (!conv_plan_make(gpu, (const conv_problem *)problem, config, &plan))
        return INFINITY;
    const int32_t *of = config->of;
    const bool is_tiled = of[ALGORITHM] == TILED;
    const double sums = plan.tiled.sums;
    /* For each k, beside its multiplications, an invocation loads fragments, gathers, and waits. */
    const double steps = is_tiled ? sums + 0.5 * (of[THREAD_M] + plan.tiled.constants.thread_n) +
                                        10 * sums / of[TILE_M] + 200.0 / of[TILE_K]
                                  : 5 * sums + 16;
    const double resident = (double)ceil_div(plan.groups, gpu->processors) * of[WORKGROUP];
    const double busy =
        MIN(1, sqrt(resident / (gpu->busy_invocations * (sums >= 32 ? 1.25 : 2.5))));
    const double depth = (double)plan.split_depth + (is_tiled ? DEPTH_OF_A_TILES_ENDS : 4);
    const double parts = plan.splits > 1 ? (double)(plan.splits * plan.sizes.outputs) : 0;
    const double moved =
        2 * (parts + (double)plan.packed_weights) * (double)dtype_bytes(problem->dtype);
    const double speed = busy * (of[ROLLED] ? SPEED_OF_A_ROLLED_LOOP : 1);
    return resident * steps * depth / speed +
           moved * SHARE_OF_A_BYTES_COST * gpu->multiplications_per_byte / gpu->processors +
           COST_OF_A_DISPATCH * (is_tiled + (plan.splits > 1));
}

/* A corner and an origin for each load of x, and what gathering them takes. */
static int32_t loader_registers(const tiling *of) {
    return 3 * (int32_t)ceil_div((int64_t)of->tile_n * of->tile_k / 4, of->workgroup) + 12;
}

typedef struct cheapest {
    config best;
    double least;
} cheapest;

static void enter(cheapest *found, const gpu_info *gpu, const problem *problem, config each) {
    for (int split = 0; split < parameters[SPLIT_K].count; split++) {
        each.of[SPLIT_K] = parameters[SPLIT_K].values[split];
        const double cost = estimate(gpu, problem, &each);
        if (cost < found->least)
            *found = (struct cheapest){each, cost};
    }
}

static void enter_tiles(cheapest *found, const gpu_info *gpu, const problem *problem,
                        const config *choices, size_t count) {
    for (size_t i = 0; i < count; i++) {
        config each = choices[i];
        tiling tiles = conv_tiling(&each);
        if (!tiling_fit(gpu, problem->dtype, loader_registers(&tiles), &tiles))
            continue;
        each.of[ROLLED] = tiles.is_rolled;
        each.of[SUBGROUP] = tiles.subgroup;
        enter(found, gpu, problem, each);
    }
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    static const config tiles[] = {
        {{TILED, 64, 32, 32, 8, 4, 8, 1}},    {{TILED, 64, 16, 128, 8, 4, 8, 2}},
        {{TILED, 128, 32, 128, 16, 8, 8, 2}}, {{TILED, 64, 64, 32, 16, 8, 4, 1}},
        {{TILED, 128, 64, 128, 16, 8, 4, 1}}, {{TILED, 128, 128, 64, 16, 8, 4, 1}},
    };
    static const config lighter_tiles[] = {
        {{TILED, 128, 16, 128, 8, 4, 8, 1}}, {{TILED, 128, 32, 128, 8, 8, 8, 1}},
        {{TILED, 256, 64, 64, 16, 4, 8, 1}}, {{TILED, 128, 64, 64, 8, 8, 8, 1}},
        {{TILED, 256, 64, 128, 8, 8, 8, 1}}, {{TILED, 256, 128, 128, 8, 8, 8, 1}},
    };
    /* A CPU takes long to compile tiles, and gains nothing by a split. */
    if (gpu_is_software(gpu))
        return (config){{DIRECT, 64, [THREAD_M] = 8, [SPLIT_K] = 1}};
    cheapest found = {.least = INFINITY};
    enter(&found, gpu, problem, (config){{DIRECT, 128, [THREAD_M] = 1}});
    enter(&found, gpu, problem, (config){{DIRECT, 128, [THREAD_M] = 4}});
    enter_tiles(&found, gpu, problem, tiles, COUNT_OF(tiles));
    if (!gpu_has_many_registers(gpu))
        enter_tiles(&found, gpu, problem, lighter_tiles, COUNT_OF(lighter_tiles));
    return found.best;
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    conv_plan plan;
    conv_plan_make(gpu, (const conv_problem *)problem, config, &plan);
    if (of[ALGORITHM] == DIRECT)
        return of[SUBGROUP] == 0 && of[THREAD_M] <= round_up(plan.sizes.filters, 4) &&
               (plan.sizes.filters <= 16 || gpu_is_software(gpu));
    const tiling tiles = conv_tiling(config);
    const int32_t sums = plan.tiled.sums, fetched = plan.tiled.fetched;
    const int32_t team_m = 32 / of[LANES_N] * of[THREAD_M];
    const int32_t team_n = of[LANES_N] * plan.tiled.constants.thread_n;
    return of[TILE_M] <= MAX(16, ceil_pow2(plan.sizes.filters)) && fetched >= 4 && fetched <= 32 &&
           sums * of[TILE_K] >= 128 && sums * of[TILE_K] <= (gpu_is_software(gpu) ? 256 : 1536) &&
           MAX(team_m, team_n) <= 4 * MIN(team_m, team_n) &&
           tiling_promising(gpu, problem->dtype, loader_registers(&tiles), &tiles);
}

static bool split_promising(const gpu_info *gpu, const problem *problem, const config *config) {
    conv_plan plan;
    conv_plan_make(gpu, (const conv_problem *)problem, config, &plan);
    const struct config usual = fallback(gpu, problem);
    return (config->of[SPLIT_K] == 1 ||
            (plan.splits == config->of[SPLIT_K] && plan.split_depth >= 64)) &&
           (gpu_is_software(gpu)
                ? config->of[SPLIT_K] == 1
                : estimate(gpu, problem, config) <= 1.4 * estimate(gpu, problem, &usual));
}

static _Atomic uint64_t shader_hash;

const family conv_family = {
    .name = "conv",
    .problem_bytes = sizeof(conv_problem),
    .keys = conv_keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_conv_tiled_32, &shader_conv_tiled_64,
                                           &shader_conv_direct_32, &shader_conv_direct_64,
                                           &shader_conv_pack_32, &shader_conv_pack_64,
                                           &shader_conv_finish_32, &shader_conv_finish_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = conv_normalize,
    .valid = valid,
    .fallback = fallback,
    .record = conv_record,
    .distance = conv_distance,
    .max_distance = 1.5,
    .promising = promising,
    .free_parameters = 1,
    .free_values_promising = split_promising,
    .estimate = estimate,
    .wide_spread = conv_spread,
    .ragged = conv_ragged,
    .cost = conv_cost,
    .describe = conv_describe,
    .reference = conv_reference,
};
