/* The host's side of shaders/matmul/matmul_staged.comp, and for f32 of matmul_split.comp. */
#include "kernels/matmul/fragments.h"

#include "base/numbers.h"
#include "kernels/product/split.h"

extern const gpu_shader shader_matmul_staged_f16, shader_matmul_staged_bf16,
    shader_matmul_split_f16;

static weight_lines columns_of_b(const product *of) {
    const matrix *b = &of->of[MATRIX_B];
    return (weight_lines){
        b->span, of->n, of->k, 1, b->along_k ? b->leading : 1, b->along_k ? 1 : b->leading, 1};
}

void record_split_b(gpu_job *job, product *of) {
    const weight_lines lines = columns_of_b(of);
    of->of[MATRIX_B] = (matrix){split_weights_for(job, &lines, of->gate), VKERN_F32,
                                .leading = split_depth_of(&lines), .along_k = true, .run = 4};
    of->gate = (gpu_span){0};
}

static bool shape_split(const gpu_info *gpu, const product *whole, const config *config,
                        plan *plan) {
    const fragment_tiling tiles = matmul_fragment_tiling(config);
    const int64_t *batch_strides = whole->of[MATRIX_B].batch_strides;
    if (batch_strides[0] || batch_strides[1] ||
        !split_plan_make(gpu, &tiles, true, &plan->fragments))
        return false;
    plan_take_fragments(config, plan);
    plan->kernel.shader = &shader_matmul_split_f16;
    plan->kernel.load_run = 4;
    plan->splits_b = true;
    const weight_lines lines = columns_of_b(whole);
    plan->scratch_bytes = 4 * split_words_of(&lines);
    return true;
}

static bool shape(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                  plan *plan) {
    const fragment_tiling tiles = matmul_fragment_tiling(config);
    const product whole = product_of(matmul, NULL);
    if (matmul->precision)
        return shape_split(gpu, &whole, config, plan);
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
    if (whole->k >= 512 && !own->is_rolled && kernel->tile_k < 8 * kernel->load_run)
        return false;
    return fragments_promising(gpu, whole, config, plan);
}

const algorithm staged_algorithm = {shape, promising};
