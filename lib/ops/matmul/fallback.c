/* The configuration for a problem that nobody has tuned: of a few that do well on most GPUs, the
 * one with the least estimated time, with k split as far as that helps. */
#include "ops/matmul/fragments.h"

#include "base/numbers.h"
#include <math.h>

typedef struct choice {
    config config;
    double speed; /* as a share of the best in f32, on a problem that fills the GPU */
} choice;

#define TILES(group, m, n, k, rows, lanes, stages)                                                 \
    {                                                                                              \
        {                                                                                          \
            [ALGORITHM] = TILED, [WORKGROUP] = (group), [TILE_M] = (m), [TILE_N] = (n),            \
            [TILE_K] = (k), [THREAD_M] = (rows), [LANES_N] = (lanes), [STAGES] = (stages)          \
        }                                                                                          \
    }
#define FRAGMENTS(down, across, m, n, k)                                                           \
    [SUBGROUPS_M] = (down), [SUBGROUPS_N] = (across), [BLOCKS_M] = (m), [BLOCKS_N] = (n),          \
    [TILE_K] = (k)
#define STAGED_FRAGMENTS(down, across, deep, m, n, k)                                              \
    {                                                                                              \
        {                                                                                          \
            [ALGORITHM] = STAGED,                                                                  \
            FRAGMENTS(down, across, m, n, k), [SUBGROUPS_K] = (deep), [STAGES] = 1, [PREFETCH] = 1 \
        }                                                                                          \
    }
#define PACKED_FRAGMENTS(m, n, k, steps)                                                           \
    {                                                                                              \
        { [ALGORITHM] = PACKED, FRAGMENTS(2, 2, m, n, k), [PREFETCH] = (steps), [BY_LANE] = 1 }    \
    }

/* The speeds are an H200's. The first needs only what Vulkan guarantees, in f64 too. */
static const choice tiles[] = {
    {TILES(64, 32, 32, 8, 4, 8, 1), 0.5},      {TILES(64, 32, 32, 16, 4, 8, 1), 0.55},
    {TILES(64, 64, 64, 16, 8, 8, 1), 0.93},    {TILES(128, 128, 64, 16, 8, 8, 1), 0.97},
    {TILES(128, 64, 128, 8, 8, 4, 1), 0.95},   {TILES(128, 64, 128, 16, 8, 8, 2), 1},
    {TILES(128, 48, 128, 16, 12, 8, 2), 0.95},
};

static const choice staged_fragments[] = {
    {STAGED_FRAGMENTS(2, 2, 1, 4, 4, 64), 7},    {STAGED_FRAGMENTS(2, 4, 1, 3, 3, 64), 6},
    {STAGED_FRAGMENTS(2, 2, 1, 4, 2, 64), 5.2},  {STAGED_FRAGMENTS(4, 1, 1, 2, 4, 32), 4.8},
    {STAGED_FRAGMENTS(1, 2, 2, 4, 2, 128), 4.5}, {STAGED_FRAGMENTS(2, 2, 1, 1, 1, 128), 2},
    {STAGED_FRAGMENTS(1, 1, 1, 2, 2, 32), 2},    {STAGED_FRAGMENTS(1, 2, 2, 1, 1, 256), 1.5},
    {STAGED_FRAGMENTS(2, 1, 2, 1, 1, 256), 1.5},
};

static const choice packed_halves = {PACKED_FRAGMENTS(4, 4, 256, 3), 8.5};
static const choice packed_split = {PACKED_FRAGMENTS(4, 2, 64, 2), 2.3};

/* Costs count the f32 multiplications that the GPU could have done meanwhile. */
#define COST_OF_A_BYTE 7.0
#define COST_OF_A_DISPATCH_FOR_EACH_PROCESSOR 4e5

typedef struct contest {
    const gpu_info *gpu;
    const matmul_problem *matmul;
    product whole;
    bool may_take_scratch;
    config best;
    double least_cost;
} contest;

static double cost_of(const contest *contest, const choice *choice, const plan *plan) {
    const product *whole = &contest->whole;
    const double processors = contest->gpu->processors;
    const double invocations = (double)(plan_groups(whole, plan) * plan->kernel.workgroup);
    const double busy = MIN(1, sqrt(invocations / processors / (plan->sums >= 32 ? 256 : 512)));
    double fill = plan_fill(contest->gpu, whole, plan);
    if (product_narrowest(whole) <= 16) {
        /* Overhang still costs in full, but fewer than all processors can keep the memory busy. */
        const double inside =
            (double)(whole->m * whole->n) / (double)(round_up(whole->m, plan->kernel.tile_m) *
                                                     round_up(whole->n, plan->kernel.tile_n));
        fill = inside * cbrt(fill / inside);
    }
    double speed = choice->speed * busy * fill;
    const int32_t algorithm = choice->config.of[ALGORITHM];
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++)
        if (whole->of[matrix].run < plan->kernel.load_run && !plan->pads[matrix] &&
            algorithm != PACKED)
            speed *= algorithm != STAGED ? 0.93 : plan->kernel.tile_k > 32 ? 0.4 : 0.6;
    const int dispatches = (plan->splits > 1) + (plan->pads[MATRIX_A] || plan->pads[MATRIX_B]) +
                           (algorithm != PACKED          ? 0
                            : contest->matmul->precision ? 5
                                                         : 1);
    return exp2(product_magnitude(whole)) / speed +
           2 * COST_OF_A_BYTE * (double)plan->scratch_bytes +
           dispatches * processors * COST_OF_A_DISPATCH_FOR_EACH_PROCESSOR;
}

/* False if splitting further cannot help. */
static bool weigh(contest *contest, const choice *choice) {
    plan plan;
    if (!config_is_valid(contest->gpu, &contest->matmul->base, &choice->config) ||
        !plan_make(contest->gpu, contest->matmul, &choice->config, 0, &plan))
        return false;
    const double cost = cost_of(contest, choice, &plan);
    if (cost < contest->least_cost) {
        contest->least_cost = cost;
        contest->best = choice->config;
    }
    return contest->may_take_scratch && plan.split_depth >= 256 &&
           plan_groups(&contest->whole, &plan) * plan.kernel.workgroup <
               1024 * (int64_t)contest->gpu->processors;
}

static void enter(contest *contest, choice choice) {
    int32_t *of = choice.config.of;
    const product *whole = &contest->whole;
    if (of[ALGORITHM] >= STAGED)
        of[FRAGMENT] = largest_fragment(contest->gpu, contest->matmul->base.dtype);
    of[BAND] = product_narrowest(whole) >= 1024 ? 8 : 1;
    const bool is_misaligned =
        MIN(whole->of[MATRIX_A].run, whole->of[MATRIX_B].run) < (of[ALGORITHM] == STAGED ? 8 : 4);
    of[PAD] = contest->may_take_scratch && is_misaligned && of[ALGORITHM] != PACKED &&
              product_narrowest(whole) >= 512;
    const parameter *splits = &matmul_parameters[SPLIT_K];
    for (int i = 0; i < splits->count; i++) {
        of[SPLIT_K] = splits->values[i];
        if (!weigh(contest, &choice))
            break;
    }
}

static choice direct(int32_t workgroup, int64_t thread_m, int64_t thread_n, int64_t lanes,
                     int32_t prefetch, double speed) {
    return (choice){{{[ALGORITHM] = DIRECT,
                      [WORKGROUP] = workgroup,
                      [THREAD_M] = (int32_t)thread_m,
                      [THREAD_N] = (int32_t)thread_n,
                      [LANES_K] = (int32_t)lanes,
                      [PREFETCH] = prefetch}},
                    speed};
}

/* The narrow side is one tile, and the speed is that of reading the large operand. */
static choice skinny(const gpu_info *gpu, const product *whole, int64_t most_lines) {
    const int large = whole->m > whole->n ? MATRIX_A : MATRIX_B;
    const int64_t extent = product_extent(whole, large),
                  narrow = MIN(ceil_pow2(product_narrowest(whole)), most_lines);
    const bool along_k = whole->of[large].along_k;
    const int64_t lines = MIN(along_k && narrow <= 2 ? 2 : 4, ceil_pow2(extent));
    const int32_t workgroup =
        gpu_is_software(gpu) ? 32 : workgroup_up_to(gpu, along_k || narrow > 2 ? 128 : 256);
    const int64_t spare = workgroup / MIN(ceil_pow2(ceil_div(extent, lines)), along_k ? 4 : 8);
    const int64_t lanes = CLAMP(floor_pow2(whole->k / 16), 1, narrow >= 8 ? MIN(spare, 16) : spare);
    const int32_t prefetch = narrow > 4 || gpu_is_software(gpu) ? 1 : 2;
    const double speed =
        MIN((double)narrow / (COST_OF_A_BYTE * (double)dtype_bytes(whole->of[large].dtype)), 0.4);
    return large == MATRIX_A ? direct(workgroup, lines, narrow, lanes, prefetch, speed)
                             : direct(workgroup, narrow, lines, lanes, prefetch, speed);
}

static config choose(const gpu_info *gpu, const matmul_problem *matmul, bool is_plain) {
    const bool is_cpu = gpu_is_software(gpu);
    contest contest = {gpu, matmul, product_of(matmul, NULL), !is_plain && !is_cpu,
                       .least_cost = INFINITY};
    const product *whole = &contest.whole;
    for (size_t i = 0; i < (is_cpu ? 1 : COUNT_OF(tiles)); i++)
        if (matmul->base.dtype != VKERN_F64 ||
            tiles[i].config.of[TILE_K] == 8) /* Registers run out. */
            enter(&contest, tiles[i]);
    /* A CPU takes seconds to compile a long body. */
    if (product_narrowest(whole) <= (is_cpu ? 2 : 16))
        enter(&contest, skinny(gpu, whole, matmul->base.dtype == VKERN_F64 ? 8 : 16));
    else if (!is_cpu)
        enter(&contest, direct(128, 4, 4, CLAMP(floor_pow2(whole->k / 32), 1, 16), 2, 0.3));
    if (is_plain || !gpu->trusts_matrix_units || !largest_fragment(gpu, matmul->base.dtype))
        return contest.best;
    for (size_t i = 0; i < COUNT_OF(staged_fragments) && product_narrowest(whole) > 2; i++)
        enter(&contest, staged_fragments[i]);
    enter(&contest, matmul->precision ? packed_split : packed_halves);
    return contest.best;
}

config matmul_fallback(const gpu_info *gpu, const problem *problem) {
    return choose(gpu, (const matmul_problem *)problem, false);
}

config matmul_plain_config(const gpu_info *gpu, const matmul_problem *matmul) {
    return choose(gpu, matmul, true);
}
