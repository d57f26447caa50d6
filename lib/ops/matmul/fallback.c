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

static choice with_largest_fragment(const contest *contest, choice choice) {
    choice.config.of[FRAGMENT] = largest_fragment(contest->gpu, contest->matmul->base.dtype);
    return choice;
}

contest fallback_contest(const gpu_info *gpu, const matmul_problem *matmul, bool is_plain) {
    const bool is_cpu = gpu_is_software(gpu);
    contest contest = contest_for(gpu, matmul, !is_plain && !is_cpu);
    const product *whole = &contest.whole;
    for (size_t i = 0; i < (is_cpu ? 1 : COUNT_OF(tiles)); i++)
        if (matmul->base.dtype != VKERN_F64 ||
            tiles[i].config.of[TILE_K] == 8) /* Registers run out. */
            contest_enter(&contest, tiles[i]);
    /* A CPU takes seconds to compile a long body. */
    if (product_narrowest(whole) <= (is_cpu ? 2 : 16))
        contest_enter(&contest, skinny(gpu, whole, matmul->base.dtype == VKERN_F64 ? 8 : 16));
    else if (!is_cpu)
        contest_enter(&contest, direct(128, 4, 4, CLAMP(floor_pow2(whole->k / 32), 1, 16), 2, 0.3));
    if (is_plain || !gpu->trusts_matrix_units || !largest_fragment(gpu, matmul->base.dtype))
        return contest;
    for (size_t i = 0; i < COUNT_OF(staged_fragments) && product_narrowest(whole) > 2; i++)
        contest_enter(&contest, with_largest_fragment(&contest, staged_fragments[i]));
    contest_enter(&contest, with_largest_fragment(&contest, matmul->precision ? packed_split
                                                                              : packed_halves));
    return contest;
}

config matmul_fallback(const gpu_info *gpu, const problem *problem) {
    return fallback_contest(gpu, (const matmul_problem *)problem, false).best.config;
}

config matmul_plain_config(const gpu_info *gpu, const matmul_problem *matmul) {
    return fallback_contest(gpu, matmul, true).best.config;
}
