/* The configuration for a problem that nobody has tuned: of a few kernels that fit the device, the
 * one with the least estimated time, with k split as far as that helps. */
#include "kernels/matmul/cost_model.h"

#include "base/numbers.h"
#include <math.h>

typedef struct tile_choice {
    tiling tiling;
    double speed;
} tile_choice;

#define TILES(group, m, n, k, rows, lanes, stages)                                                 \
    { group, m, n, k, rows, lanes, stages, false, false, 0 }

/* Most speeds are those with which the estimate chose best on an H100, among 6900 timings of 160
 * random shapes. The first needs only what Vulkan guarantees, in f64 too. */
static const tile_choice tiles[] = {
    {TILES(64, 32, 32, 8, 4, 8, 1), 0.45},     {TILES(64, 32, 32, 16, 4, 8, 1), 0.5},
    {TILES(64, 64, 64, 16, 8, 8, 1), 0.8},     {TILES(128, 128, 64, 16, 8, 8, 1), 0.96},
    {TILES(128, 64, 128, 8, 8, 4, 1), 0.8},    {TILES(128, 64, 128, 16, 8, 8, 2), 1.11},
    {TILES(128, 48, 128, 16, 12, 8, 2), 0.87}, {TILES(128, 32, 128, 16, 8, 8, 2), 0.69},
    {TILES(128, 96, 128, 16, 12, 8, 1), 0.99}, {TILES(64, 96, 96, 8, 12, 4, 2), 0.98},
};

/* More invocations share each tile, so that each holds fewer sums and fetches less. Their speeds
 * are those of one large product on an H100. */
static const tile_choice lighter_tiles[] = {
    {TILES(256, 128, 128, 8, 8, 8, 1), 0.96}, {TILES(256, 128, 64, 16, 8, 8, 1), 0.87},
    {TILES(256, 128, 64, 8, 8, 8, 1), 0.81},  {TILES(128, 64, 64, 8, 8, 8, 1), 0.8},
    {TILES(128, 32, 128, 8, 8, 8, 1), 0.7},   {TILES(256, 64, 64, 16, 4, 8, 1), 0.66},
    {TILES(256, 64, 64, 8, 4, 8, 1), 0.6},
};

/* On a GPU whose shared memory is only its cache, tiles there cost copies and barriers. */
#define SPEED_WITHOUT_SHARED_MEMORY 0.4

/* Of reading a skinny product's large operand, for each line of the small one. */
#define SPEED_OF_A_BYTE (1.0 / 7)

/* Beside plain products of integers. One instruction does the work of four, and loads take a share.
 */
#define SPEED_OF_DOTS_OF_BYTES 3.0

/* A multiple of the speed of plain products, or 0 if the problem has no use for them. */
static double speed_of_dots(const cost_model *model, bool is_plain) {
    const gpu_info *gpu = model->gpu;
    const vkern_dtype dtype = model->matmul->base.dtype;
    if (dtype_bytes(dtype) == 1)
        return gpu->features & GPU_DOT_BYTES && !gpu_is_software(gpu) ? SPEED_OF_DOTS_OF_BYTES : 0;
    return dtype == VKERN_F16 && !is_plain && !model->matmul->weights ? gpu->accelerators.dot_f16
                                                                      : 0;
}

static void enter_fitted(cost_model *model, tile_choice each) {
    const gpu_info *gpu = model->gpu;
    if (!tiling_fit(gpu, model->matmul->base.dtype, 0, &each.tiling))
        return;
    each.speed *= (each.tiling.is_rolled ? SPEED_OF_A_ROLLED_LOOP : 1) *
                  (gpu->shared_memory_is_cache ? SPEED_WITHOUT_SHARED_MEMORY : 1);
    cost_model_enter(model, (choice){matmul_config_of(&each.tiling), each.speed});
}

static void enter_tiles(cost_model *model, const tile_choice *choices, size_t count,
                        bool is_plain) {
    const vkern_dtype dtype = model->matmul->base.dtype;
    const double dot_speed = speed_of_dots(model, is_plain);
    for (size_t i = 0; i < count; i++) {
        tile_choice each = choices[i];
        if (dtype != VKERN_F64 || each.tiling.tile_k == 8) /* Registers run out. */
            enter_fitted(model, each);
        each.tiling.has_pairs = true;
        each.tiling.tile_k *= tiling_k_in_word(dtype);
        each.speed *= dot_speed;
        if (dot_speed > 0)
            enter_fitted(model, each);
    }
}

/* The direct algorithm has dot products for 8-bit integers alone. */
static double direct_gain(const cost_model *model) {
    return MAX(speed_of_dots(model, true), 1);
}

/* Loads less far ahead, and then halves the longer side of its tile, until it fits. */
static void enter_direct(cost_model *model, int32_t workgroup, int64_t thread_m, int64_t thread_n,
                         int64_t lanes, int32_t prefetch, double speed) {
    const gpu_info *gpu = model->gpu;
    choice each = {{{[ALGORITHM] = DIRECT,
                     [WORKGROUP] = workgroup,
                     [THREAD_M] = (int32_t)thread_m,
                     [THREAD_N] = (int32_t)thread_n,
                     [LANES_K] = (int32_t)lanes,
                     [PREFETCH] = prefetch,
                     [BAND] = 1,
                     [SPLIT_K] = 1}},
                   speed};
    int32_t *of = each.config.of;
    plan plan;
    while (plan_make(gpu, model->matmul, &each.config, 0, &plan) &&
           plan.footprint.registers > gpu->registers && plan.sums > 1) {
        each.speed *= of[PREFETCH] > 1 ? 1 : 0.75;
        of[of[PREFETCH] > 1 ? PREFETCH : of[THREAD_M] >= of[THREAD_N] ? THREAD_M : THREAD_N] /= 2;
    }
    of[SUBGROUP] = footprint_subgroup(gpu, plan.footprint);
    if (of[SUBGROUP] == 0 && lanes > 1)
        of[SUBGROUP] = gpu_shuffling_subgroup(gpu, workgroup);
    cost_model_enter(model, each);
}

/* The narrow side is one tile, and the speed is that of reading the large operand. */
static void enter_skinny(cost_model *model, int64_t most_lines) {
    const gpu_info *gpu = model->gpu;
    const product *whole = &model->whole;
    const int large = product_larger_operand(whole);
    const int64_t extent = product_extent(whole, large),
                  narrow = MIN(ceil_pow2(product_narrowest(whole)), most_lines);
    const bool along_k = whole->of[large].along_k;
    const int64_t lines = MIN(along_k && narrow <= 2 ? 2 : 4, ceil_pow2(extent));
    /* Few long lines leave the device waiting for its loads, unless each has more in flight. */
    const bool has_few_lines =
        !gpu->is_common && along_k && narrow <= 2 && whole->k >= 512 &&
        ceil_div(extent, lines) * whole->batch[0] * whole->batch[1] < INT64_C(16) * gpu->processors;
    const int32_t usual = (along_k || narrow > 2) && !has_few_lines ? 128 : 256;
    const int32_t workgroup = gpu_is_software(gpu) ? 32 : workgroup_up_to(gpu, usual);
    const int64_t spare = workgroup / MIN(ceil_pow2(ceil_div(extent, lines)), along_k ? 4 : 8);
    int64_t lanes = CLAMP(floor_pow2(whole->k / 16), 1, narrow >= 8 ? MIN(spare, 16) : spare);
    int32_t prefetch = narrow > 4 || gpu_is_software(gpu) ? 1 : has_few_lines ? 4 : 2;
    /* They wait only once if a single turn takes all of k. */
    if (has_few_lines && !gpu_is_software(gpu) && whole->k <= INT64_C(16) * workgroup) {
        lanes = ceil_pow2(ceil_div(whole->k, 16));
        prefetch = (int32_t)ceil_div(whole->k, 4 * lanes);
    }
    /* A quad of bytes is one word, so it takes more of them to keep the memory busy. */
    if (dtype_bytes(whole->of[large].dtype) == 1 && !gpu_is_software(gpu))
        prefetch = (int32_t)CLAMP(floor_pow2(whole->k / (4 * lanes)), 1,
                                  narrow > 4   ? 2
                                  : narrow > 2 ? 4
                                               : 8);
    const double speed =
        MIN((double)narrow * SPEED_OF_A_BYTE / (double)dtype_bytes(whole->of[large].dtype),
            0.4 * direct_gain(model));
    enter_direct(model, workgroup, large == MATRIX_A ? lines : narrow,
                 large == MATRIX_A ? narrow : lines, lanes, prefetch, speed);
}

/* Decoding a weight takes as long as so many multiplications. */
#define COST_OF_DECODING 2.6

/* A lane's part of a row of a should be short, or its neighbours would read different cache lines.
 */
static void enter_quantized(cost_model *model) {
    const gpu_info *gpu = model->gpu;
    const product *whole = &model->whole;
    const matrix *b = &whole->of[MATRIX_B];
    const int32_t rows = (int32_t)MIN(ceil_pow2(whole->m), 4),
                  workgroup = gpu_is_software(gpu) ? 32 : 128;
    const int32_t longest =
        (int32_t)MIN(MIN(128 / b->bits, b->block), 64 / dtype_bytes(whole->of[MATRIX_A].dtype));
    const double speed =
        MIN(rows * SPEED_OF_A_BYTE * 8 / b->bits, 1.2 * rows / (rows + COST_OF_DECODING));
    for (int32_t run = gpu_is_software(gpu) ? 8 : longest, lines = 4; lines >= 1;
         *(run > 8 ? &run : &lines) /= 2) {
        const config each = {
            {QUANTIZED, workgroup, [TILE_K] = run, [THREAD_M] = rows, [THREAD_N] = lines,
             [LANES_K] =
                 (int32_t)CLAMP(ceil_pow2(whole->k / run), 1, gpu_is_software(gpu) ? 4 : 32),
             [PREFETCH] = 1, [SUBGROUP] = gpu_shuffling_subgroup(gpu, workgroup), [BAND] = 1,
             [SPLIT_K] = 1}};
        plan plan;
        if (plan_make(gpu, model->matmul, &each, 0, &plan) &&
            plan.footprint.registers <= gpu->registers) {
            cost_model_enter(model, (choice){each, speed});
            return;
        }
    }
}

cost_model fallback_model(const gpu_info *gpu, const matmul_problem *matmul, bool is_plain) {
    const bool is_cpu = gpu_is_software(gpu);
    cost_model model = cost_model_for(gpu, matmul, !is_plain && !is_cpu);
    const product *whole = &model.whole;
    enter_tiles(&model, tiles, is_cpu ? 1 : COUNT_OF(tiles), is_plain);
    if (!gpu_has_many_registers(gpu))
        enter_tiles(&model, lighter_tiles, COUNT_OF(lighter_tiles), is_plain);
    /* A CPU takes seconds to compile a long body. */
    if (whole->of[MATRIX_B].bits && whole->m <= (is_cpu ? 2 : 16))
        enter_quantized(&model);
    else if (product_narrowest(whole) <= (is_cpu ? 2 : 16))
        enter_skinny(&model, matmul->base.dtype == VKERN_F64 ? 8 : 16);
    else if (!is_cpu || model.least_cost == INFINITY)
        enter_direct(&model, 128, 4, 4, CLAMP(floor_pow2(whole->k / 32), 1, 16), 2,
                     0.28 * direct_gain(&model));
    if (!is_plain && dtype_is_floating(matmul->base.dtype))
        enter_matrix_units(&model);
    if (model.least_cost == INFINITY) { /* Nothing fits the registers, so something must spill. */
        tiling smallest = tiles[0].tiling;
        smallest.is_rolled = true;
        cost_model_enter(&model, (choice){matmul_config_of(&smallest), tiles[0].speed});
    }
    return model;
}

config matmul_fallback(const gpu_info *gpu, const problem *problem) {
    return fallback_model(gpu, (const matmul_problem *)problem, false).best.config;
}

config matmul_plain_config(const gpu_info *gpu, const matmul_problem *matmul) {
    return fallback_model(gpu, matmul, true).best.config;
}
