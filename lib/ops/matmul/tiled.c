/* The host's side of shaders/matmul_tiled.comp. */
#include "ops/matmul/plan.h"

#include "base/numbers.h"

extern const gpu_shader shader_matmul_tiled_16, shader_matmul_tiled_32, shader_matmul_tiled_64;

int32_t tiling_thread_n(const gpu_info *gpu, vkern_dtype dtype, const tiling *of) {
    const int32_t real_bytes = dtype == VKERN_F64 ? 8 : 4;
    if (of->thread_m % 4 != 0 || of->tile_k > 32 ||
        real_bytes * of->stages * of->tile_k * (of->tile_m + of->tile_n + 8) >
            gpu->max_shared_bytes)
        return 0;
    const int32_t team_rows = 32 / of->lanes_n * of->thread_m, teams_down = of->tile_m / team_rows;
    if (of->tile_m % team_rows != 0 || of->workgroup / 32 % teams_down != 0)
        return 0;
    const int32_t lanes_across = of->workgroup / 32 / teams_down * of->lanes_n;
    const int32_t thread_n = of->tile_n / lanes_across;
    const bool fits = thread_n <= 16 && of->thread_m * thread_n * real_bytes <= 576;
    return fits && of->tile_n % (4 * lanes_across) == 0 ? thread_n : 0;
}

static bool shape(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                  plan *plan) {
    const int32_t *of = config->of;
    const int32_t thread_n =
        tiling_thread_n(gpu, matmul->base.dtype,
                        &(tiling){of[WORKGROUP], of[TILE_M], of[TILE_N], of[TILE_K], of[THREAD_M],
                                  of[LANES_N], of[STAGES]});
    if (thread_n == 0)
        return false;
    plan->sums = of[THREAD_M] * thread_n;
    plan->max_depth = depth_within_loop_limit(gpu, plan->sums);
    plan->kernel = (kernel){.shader = BUILD_FOR(matmul->base.dtype, shader_matmul_tiled),
                            .workgroup = of[WORKGROUP],
                            .tile_m = of[TILE_M],
                            .tile_n = of[TILE_N],
                            .tile_k = of[TILE_K],
                            .band = of[BAND],
                            .tiles_in_group = 1,
                            .load_run = 4,
                            .own = {of[THREAD_M], thread_n, of[LANES_N], of[STAGES]}};
    return true;
}

static bool promising(const gpu_info *gpu, const product *whole, const config *config,
                      const plan *plan) {
    (void)gpu;
    const int32_t *of = config->of;
    const int32_t thread_n = plan->sums / of[THREAD_M];
    const int32_t fetched = (of[TILE_M] + of[TILE_N]) * of[TILE_K] / of[WORKGROUP];
    if (of[TILE_K] < 8 || of[TILE_K] > MAX(8, ceil_pow2(whole->k)) || of[WORKGROUP] > 256 ||
        fetched < 4 || fetched > 48 || plan->sums * of[TILE_K] < 16 * (int32_t)MIN(32, whole->k) ||
        plan->sums * of[TILE_K] > 1536)
        return false;
    if (product_narrowest(whole) <= 32)
        return product_narrowest(whole) > 2 &&
               MIN(of[TILE_M], of[TILE_N]) <= MAX(16, ceil_pow2(product_narrowest(whole)));
    const int32_t team_m = 32 / of[LANES_N] * of[THREAD_M], team_n = of[LANES_N] * thread_n;
    return is_near_square(team_m, team_n, 2) && tile_suits_the_work(whole, plan, 16, 512);
}

const algorithm tiled_algorithm = {shape, promising};
