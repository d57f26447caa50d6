/* The host's side of shaders/matmul/matmul_staged.comp. */
#include "kernels/matmul/fragments.h"

#include "base/numbers.h"

extern const gpu_shader shader_matmul_staged_f16, shader_matmul_staged_bf16;

static bool shape(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                  plan *plan) {
    const fragment_tiling tiles = matmul_fragment_tiling(config);
    const product whole = product_of(matmul, NULL);
    const bool along_k[] = {whole.of[MATRIX_A].along_k, whole.of[MATRIX_B].along_k};
    if (!staging_plan_make(gpu, matmul->base.dtype, &tiles, along_k, &plan->fragments))
        return false;
    plan_take_fragments(config, plan);
    plan->kernel.shader = MATRIX_BUILD_FOR(matmul->base.dtype, shader_matmul_staged);
    return true;
}

static bool promising(const gpu_info *gpu, const product *whole, const config *config,
                      const plan *plan) {
    const kernel *kernel = &plan->kernel;
    const fragment_constants *own = &plan->fragments.constants;
    const int32_t in_flight = plan->fragments.units_in_flight;
    if (kernel->tile_k > MAX(16, ceil_pow2(whole->k)) || kernel->tile_k < MIN(32, whole->k) ||
        (in_flight < 4 && !own->is_rolled && kernel->tile_k < whole->k / 8) ||
        (kernel->tile_k >= whole->k && own->prefetch + own->stages > 2))
        return false;
    /* Halves take turns to fetch for want of other workgroups that would hide the wait. */
    if (own->prefetch > 1 && product_outputs(whole) > 8 * KIB * gpu->processors)
        return false;
    /* Subgroups divide k for want of outputs, and each should still get a few steps. */
    if (own->subgroups_k > 1 &&
        (product_outputs(whole) > 16 * KIB * gpu->processors ||
         (own->prefetch == 1 && kernel->tile_k < 4 * own->subgroups_k * own->k)))
        return false;
    /* With a long k, what wins is the deepest slice that fits. */
    if (whole->k >= 512 && !own->is_rolled && kernel->tile_k < 64)
        return false;
    return fragments_promising(gpu, whole, config, plan);
}

const algorithm staged_algorithm = {shape, promising};
