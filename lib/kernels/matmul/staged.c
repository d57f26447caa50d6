/* The host's side of shaders/matmul/matmul_staged.comp. */
#include "kernels/matmul/fragments.h"

#include "base/numbers.h"

extern const gpu_shader shader_matmul_staged_f16, shader_matmul_staged_bf16;

enum { OWN_STAGES = OWN_FRAGMENT_COUNT, OWN_PREFETCH, OWN_SUBGROUPS_K, OWN_ROLLED };

/* The units that each invocation has on their way from global memory. */
static int32_t units_in_flight(const kernel *kernel) {
    return kernel->own[OWN_PREFETCH] * (kernel->tile_m + kernel->tile_n) * kernel->tile_k /
           UNIT_HALVES / kernel->workgroup;
}

/* A rolled loop holds a row of b's fragments and one of a's. Its compilers, for AMD's and Intel's
 * GPUs, hold those twice, and take more for addresses. */
static int32_t halves_held(const kernel *kernel) {
    const int32_t *own = kernel->own;
    const int32_t lines = (own[OWN_ROLLED] ? 1 : own[OWN_BLOCKS_M]) * own[OWN_FRAGMENT_M] +
                          own[OWN_BLOCKS_N] * own[OWN_FRAGMENT_N];
    const int32_t in_fragments = lines * own[OWN_FRAGMENT_K] / kernel->subgroup;
    return units_in_flight(kernel) * UNIT_HALVES +
           (own[OWN_ROLLED] ? 2 * in_fragments + 64 : in_fragments);
}

static bool shape(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                  plan *plan) {
    const int32_t *of = config->of;
    kernel *kernel = &plan->kernel;
    if (dtype_bytes(matmul->base.dtype) != 2 ||
        !shape_fragments(gpu, matmul->base.dtype, config, plan))
        return false;
    kernel->shader = MATRIX_BUILD_FOR(matmul->base.dtype, shader_matmul_staged);
    kernel->tile_k = of[TILE_K];
    kernel->own[OWN_STAGES] = of[STAGES];
    kernel->own[OWN_PREFETCH] = of[PREFETCH];
    kernel->own[OWN_SUBGROUPS_K] = of[SUBGROUPS_K];
    kernel->own[OWN_ROLLED] = of[ROLLED];
    if (of[TILE_K] % (of[SUBGROUPS_K] * kernel->own[OWN_FRAGMENT_K]) != 0 || of[PREFETCH] > 2 ||
        kernel->workgroup / kernel->subgroup % of[PREFETCH] != 0 || units_in_flight(kernel) > 32)
        return false;
    const product whole = product_of(matmul, NULL);
    const int32_t units =
        of[STAGES] * (slice_units(kernel->tile_m, of[TILE_K], whole.of[MATRIX_A].along_k) +
                      slice_units(kernel->tile_n, of[TILE_K], whole.of[MATRIX_B].along_k));
    kernel->own[OWN_SHARED_UNITS] = MAX(kernel->own[OWN_SHARED_UNITS], units);
    estimate_footprint(plan, halves_held(kernel));
    return units * UNIT_BYTES <= gpu->max_shared_bytes;
}

static bool promising(const gpu_info *gpu, const product *whole, const config *config,
                      const plan *plan) {
    const kernel *kernel = &plan->kernel;
    const int32_t *own = kernel->own;
    const int32_t in_flight = units_in_flight(kernel);
    if (kernel->tile_k > MAX(16, ceil_pow2(whole->k)) || kernel->tile_k < MIN(32, whole->k) ||
        (in_flight < 4 && !own[OWN_ROLLED] && kernel->tile_k < whole->k / 8) ||
        (kernel->tile_k >= whole->k && own[OWN_PREFETCH] + own[OWN_STAGES] > 2))
        return false;
    /* Halves take turns to fetch for want of other workgroups that would hide the wait. */
    if (own[OWN_PREFETCH] > 1 && product_outputs(whole) > 8 * KIB * gpu->processors)
        return false;
    /* Subgroups divide k for want of outputs, and each should still get a few steps. */
    if (own[OWN_SUBGROUPS_K] > 1 &&
        (product_outputs(whole) > 16 * KIB * gpu->processors ||
         (own[OWN_PREFETCH] == 1 &&
          kernel->tile_k < 4 * own[OWN_SUBGROUPS_K] * own[OWN_FRAGMENT_K])))
        return false;
    /* With a long k, what wins is the deepest slice that fits. */
    if (whole->k >= 512 && !own[OWN_ROLLED] && kernel->tile_k < 64)
        return false;
    return fragments_promising(gpu, whole, config, plan);
}

const algorithm staged_algorithm = {shape, promising};
