/* The host's side of shaders/matmul/matmul_tiled.comp. */
#include "kernels/matmul/plan.h"

#include "base/numbers.h"

extern const gpu_shader shader_matmul_tiled_16, shader_matmul_tiled_32, shader_matmul_tiled_64;

tiling matmul_tiling(const config *config) {
    const int32_t *of = config->of;
    return (tiling){of[WORKGROUP], of[TILE_M], of[TILE_N], of[TILE_K], of[THREAD_M],
                    of[LANES_N],   of[STAGES], of[ROLLED], of[PAIRS],  of[SUBGROUP]};
}

config matmul_config_of(const tiling *of) {
    return (config){{[ALGORITHM] = TILED,
                     [WORKGROUP] = of->workgroup,
                     [TILE_M] = of->tile_m,
                     [TILE_N] = of->tile_n,
                     [TILE_K] = of->tile_k,
                     [THREAD_M] = of->thread_m,
                     [LANES_N] = of->lanes_n,
                     [STAGES] = of->stages,
                     [ROLLED] = of->is_rolled,
                     [PAIRS] = of->has_pairs,
                     [SUBGROUP] = of->subgroup}};
}

int32_t tiled_load_run(vkern_dtype dtype, const config *config) {
    return config->of[PAIRS] && dtype_bytes(dtype) == 1 ? 16 : 4;
}

static bool shape(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                  plan *plan) {
    const tiling tiles = matmul_tiling(config);
    tiling_plan tiled;
    if ((tiles.has_pairs && matmul->weights) ||
        !tiling_plan_make(gpu, matmul->base.dtype, &tiles, &tiled))
        return false;
    plan->sums = tiled.sums;
    plan->footprint = tiled.footprint;
    plan->max_depth = depth_within_loop_limit(gpu, plan->sums);
    plan->kernel = (kernel){.shader = BUILD_FOR_FACTORS(matmul, shader_matmul_tiled),
                            .workgroup = tiles.workgroup,
                            .tile_m = tiles.tile_m,
                            .tile_n = tiles.tile_n,
                            .tile_k = tiles.tile_k,
                            .band = config->of[BAND],
                            .subgroup = tiles.subgroup,
                            .tiles_in_group = 1,
                            .load_run = tiled_load_run(matmul->base.dtype, config),
                            .store_slots = {4, 4},
                            .rows = {tiles.lanes_n, tiled.constants.thread_n / 4, tiles.workgroup,
                                     tiled.footprint.shared_bytes}};
    for (int side = MATRIX_A; side <= MATRIX_B && !tiles.has_pairs; side++)
        plan->kernel.load_slots[side] = tiling_loads(&tiles, side == MATRIX_B);
    memcpy(plan->kernel.own, &tiled.constants, sizeof tiled.constants);
    return true;
}

static bool promising(const gpu_info *gpu, const product *whole, const config *config,
                      const plan *plan) {
    const int32_t *of = config->of;
    const tiling tiles = matmul_tiling(config);
    const int32_t thread_n = plan->sums / of[THREAD_M],
                  rows = tiling_rows(whole->of[MATRIX_A].dtype, &tiles);
    const int32_t fetched = (of[TILE_M] + of[TILE_N]) * rows / of[WORKGROUP];
    if (rows < 8 || of[TILE_K] > MAX(8, ceil_pow2(whole->k)) || of[WORKGROUP] > 256 ||
        fetched < 4 || fetched > 48 ||
        plan->sums * rows < 16 * (int32_t)MIN(32, whole->k) / (1 + of[ROLLED]) ||
        plan->sums * rows > 1536 || !tiling_promising(gpu, whole->of[MATRIX_A].dtype, 0, &tiles))
        return false;
    /* Dot products do four times the work, unless k is too short for their slices. */
    if (dtype_bytes(whole->of[MATRIX_A].dtype) == 1 && (gpu->features & GPU_DOT_BYTES) &&
        !tiles.has_pairs && whole->k >= 128)
        return false;
    if (product_narrowest(whole) <= 32)
        return product_narrowest(whole) > 2 &&
               MIN(of[TILE_M], of[TILE_N]) <= MAX(16, ceil_pow2(product_narrowest(whole)));
    const int32_t team_m = 32 / of[LANES_N] * of[THREAD_M], team_n = of[LANES_N] * thread_n;
    return is_near_square(team_m, team_n, 2) && tile_suits_the_work(gpu, whole, plan, 16, 512);
}

const algorithm tiled_algorithm = {shape, promising};
