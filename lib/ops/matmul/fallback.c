/* The configuration for a problem that nobody has tuned: of a few that do well on most GPUs, the
 * one with the least estimated time, with k split as far as that helps. */
#include "ops/matmul/contest.h"
#include "ops/matmul/fragments.h"

#include "base/numbers.h"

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

/* Most speeds are those with which the estimate chose best on an H100, among 6900 timings of 160
 * random shapes. The first needs only what Vulkan guarantees, in f64 too. */
static const choice tiles[] = {
    {TILES(64, 32, 32, 8, 4, 8, 1), 0.45},     {TILES(64, 32, 32, 16, 4, 8, 1), 0.5},
    {TILES(64, 64, 64, 16, 8, 8, 1), 0.8},     {TILES(128, 128, 64, 16, 8, 8, 1), 0.96},
    {TILES(128, 64, 128, 8, 8, 4, 1), 0.8},    {TILES(128, 64, 128, 16, 8, 8, 2), 1.11},
    {TILES(128, 48, 128, 16, 12, 8, 2), 0.87}, {TILES(128, 32, 128, 16, 8, 8, 2), 0.69},
};

/* With 96 and 144 sums to an invocation, which GPUs with fewer registers would spill. */
static const choice nvidia_tiles[] = {{TILES(128, 96, 128, 16, 12, 8, 1), 0.99},
                                      {TILES(64, 96, 96, 8, 12, 4, 2), 0.98}};

static const choice staged_fragments[] = {
    {STAGED_FRAGMENTS(2, 2, 1, 4, 4, 64), 6.6},   {STAGED_FRAGMENTS(4, 2, 1, 3, 4, 64), 6.3},
    {STAGED_FRAGMENTS(2, 4, 1, 3, 3, 64), 5.2},   {STAGED_FRAGMENTS(2, 2, 2, 2, 2, 128), 4},
    {STAGED_FRAGMENTS(2, 2, 1, 2, 2, 64), 3.8},   {STAGED_FRAGMENTS(4, 1, 1, 2, 4, 32), 3.7},
    {STAGED_FRAGMENTS(2, 2, 1, 1, 1, 128), 2.25}, {STAGED_FRAGMENTS(1, 1, 1, 2, 2, 32), 2.25},
    {STAGED_FRAGMENTS(1, 2, 2, 1, 1, 256), 1.6},  {STAGED_FRAGMENTS(2, 1, 2, 1, 1, 256), 1.4},
};

static const choice packed_halves[] = {{PACKED_FRAGMENTS(4, 4, 256, 3), 7.3},
                                       {PACKED_FRAGMENTS(2, 2, 128, 4), 5.6}};
static const choice packed_split = {PACKED_FRAGMENTS(4, 2, 64, 2), 2.3};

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
    const int large = product_larger_operand(whole);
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

static void enter_tiles(contest *contest, const choice *choices, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (contest->matmul->base.dtype != VKERN_F64 ||
            choices[i].config.of[TILE_K] == 8) /* Registers run out. */
            contest_enter(contest, choices[i]);
}

static void enter_fragments(contest *contest, const choice *choices, size_t count) {
    for (size_t i = 0; i < count; i++) {
        choice each = choices[i];
        each.config.of[FRAGMENT] = largest_fragment(contest->gpu, contest->matmul->base.dtype);
        contest_enter(contest, each);
    }
}

contest fallback_contest(const gpu_info *gpu, const matmul_problem *matmul, bool is_plain) {
    const bool is_cpu = gpu_is_software(gpu);
    contest contest = contest_for(gpu, matmul, !is_plain && !is_cpu);
    const product *whole = &contest.whole;
    enter_tiles(&contest, tiles, is_cpu ? 1 : COUNT_OF(tiles));
    if (gpu->facts.vendor_id == GPU_VENDOR_NVIDIA)
        enter_tiles(&contest, nvidia_tiles, COUNT_OF(nvidia_tiles));
    /* A CPU takes seconds to compile a long body. */
    if (product_narrowest(whole) <= (is_cpu ? 2 : 16))
        contest_enter(&contest, skinny(gpu, whole, matmul->base.dtype == VKERN_F64 ? 8 : 16));
    else if (!is_cpu)
        contest_enter(&contest,
                      direct(128, 4, 4, CLAMP(floor_pow2(whole->k / 32), 1, 16), 2, 0.28));
    if (is_plain || !gpu->trusts_matrix_units || !largest_fragment(gpu, matmul->base.dtype))
        return contest;
    if (product_narrowest(whole) > 2)
        enter_fragments(&contest, staged_fragments, COUNT_OF(staged_fragments));
    if (matmul->precision)
        enter_fragments(&contest, &packed_split, 1);
    else
        enter_fragments(&contest, packed_halves, COUNT_OF(packed_halves));
    return contest;
}

config matmul_fallback(const gpu_info *gpu, const problem *problem) {
    return fallback_contest(gpu, (const matmul_problem *)problem, false).best.config;
}

config matmul_plain_config(const gpu_info *gpu, const matmul_problem *matmul) {
    return fallback_contest(gpu, matmul, true).best.config;
}
