/* The host's side of shaders/matmul/matmul_direct.comp and matmul_quantized.comp. */
#include "kernels/matmul/plan.h"

#include "base/numbers.h"

extern const gpu_shader shader_matmul_direct_16, shader_matmul_direct_32, shader_matmul_direct_64,
    shader_matmul_quantized_16, shader_matmul_quantized_32;

enum { OTHER_REGISTERS = 32 };

/* Neighbouring invocations should read neighbouring elements. Neighbouring tiles lie along n and
 * share their rows of a, so b decides unless it is narrow. */
static bool lanes_are_adjacent(const matmul_problem *matmul) {
    const product whole = product_of(matmul, NULL);
    return whole.of[whole.n <= 32 ? product_larger_operand(&whole) : MATRIX_B].along_k;
}

/* A lane takes `run` elements of k at a time, and holds so many words of a and b. */
static bool shape_lanes(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                        int32_t run, int32_t fetched, plan *plan) {
    const int32_t *of = config->of;
    const int32_t quad_bytes = matmul->base.dtype == VKERN_F64 ? 32 : 16;
    const int32_t sum_quads = of[THREAD_M] * ((of[THREAD_N] + 3) / 4);
    plan->sums = of[THREAD_M] * of[THREAD_N];
    if (of[THREAD_M] == 12 || sum_quads * quad_bytes > 512 || of[LANES_K] > of[WORKGROUP] ||
        of[PREFETCH] * (of[THREAD_M] + of[THREAD_N]) > 48 ||
        (of[LANES_K] > 1 && MIN(sum_quads, 4) * quad_bytes * of[WORKGROUP] > gpu->max_shared_bytes))
        return false;
    plan->footprint =
        (footprint){of[WORKGROUP], (plan->sums + fetched) * quad_bytes / 16 + OTHER_REGISTERS,
                    of[LANES_K] > 1 ? MIN(sum_quads, 4) * quad_bytes * of[WORKGROUP] : 0};
    const int32_t tile_k = run * of[PREFETCH] * of[LANES_K];
    plan->max_depth = depth_within_loop_limit(gpu, plan->sums) * of[LANES_K] / tile_k * tile_k;
    plan->max_depth = gpu_loop_limit_for_sums(gpu) ? MAX(plan->max_depth, tile_k) : 0;
    plan->kernel =
        (kernel){.shader = BUILD_FOR_FACTORS(matmul, shader_matmul_direct),
                 .workgroup = of[WORKGROUP],
                 .subgroup = of[SUBGROUP],
                 .tile_m = of[THREAD_M],
                 .tile_n = of[THREAD_N],
                 .tile_k = tile_k,
                 .band = of[BAND],
                 .tiles_in_group = of[WORKGROUP] / of[LANES_K],
                 .load_run = 4,
                 .own = {of[LANES_K], of[LANES_K] > 1 && lanes_are_adjacent(matmul), run},
                 .store_slots = {MIN(of[THREAD_N], 4), 1}};
    return true;
}

static bool shape(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                  plan *plan) {
    const int32_t *of = config->of;
    const vkern_dtype dtype = matmul->base.dtype;
    /* Narrow integers wait as they lie in memory, and take some more room while they are unpacked.
     */
    const int32_t quad_words = dtype_is_whole(dtype) ? (int32_t)dtype_bytes(dtype) : 4;
    const int32_t line_words = quad_words * of[PREFETCH] + (quad_words < 4 ? 2 : 0);
    if (!shape_lanes(gpu, matmul, config, 4, line_words * (of[THREAD_M] + of[THREAD_N]), plan))
        return false;
    /* A wide operand that runs across has whole quads of lines. */
    plan->kernel.load_slots[MATRIX_A] = of[PREFETCH] * of[THREAD_M];
    plan->kernel.load_slots[MATRIX_B] = of[PREFETCH] * of[THREAD_N];
    return true;
}

/* The narrow side fits in a tile or two, and neighbours read whole cache lines of the large
 * operand. */
static bool suits_skinny(const product *whole, const int32_t *of) {
    const int large = product_larger_operand(whole);
    const int32_t narrow_lines = of[large == MATRIX_A ? THREAD_N : THREAD_M];
    const int64_t lines = of[large == MATRIX_A ? THREAD_M : THREAD_N];
    if (narrow_lines < MIN(floor_pow2(product_narrowest(whole)), 8) || lines > 8)
        return false;
    if (whole->of[large].along_k)
        return of[LANES_K] >= MIN(8, floor_pow2(whole->k / 4)) &&
               lines * 4 >= MIN(narrow_lines, product_extent(whole, large));
    return lines >= MIN(4, floor_pow2(product_extent(whole, large))) &&
           of[WORKGROUP] / of[LANES_K] * lines >= MIN(32, product_extent(whole, large));
}

static bool promising(const gpu_info *gpu, const product *whole, const config *config,
                      const plan *plan) {
    const int32_t *of = config->of;
    if (of[WORKGROUP] < 128 || of[WORKGROUP] > (plan->sums <= 8 ? 512 : 256) || of[PREFETCH] == 3 ||
        plan->sums * of[PREFETCH] > 128 || plan->kernel.tile_k > MAX(4, ceil_pow2(whole->k)))
        return false;
    const bool subgroups_matter =
        of[LANES_K] > 1 || gpu->min_subgroup_size < gpu->max_subgroup_size;
    if (!footprint_may_fit(gpu, plan->footprint, of[SUBGROUP]) ||
        (of[SUBGROUP] && !subgroups_matter))
        return false;
    if (whole->of[MATRIX_B].bits && whole->m <= 16)
        return false;
    if (product_narrowest(whole) <= 16)
        return suits_skinny(whole, of);
    /* Otherwise shared memory is faster, except on small products and on mobile GPUs. */
    const bool is_small = product_magnitude(whole) < 28;
    if (!is_small && MAX(whole->m, whole->n) > 32 && gpu->facts.kind == VKERN_DEVICE_DISCRETE)
        return false;
    return MIN(of[THREAD_M], of[THREAD_N]) >= 4 && plan->sums <= 64 &&
           of[LANES_K] <= (is_small ? 32 : 1);
}

const algorithm direct_algorithm = {shape, promising};

static bool shape_quantized(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                            plan *plan) {
    const int32_t *of = config->of;
    const int32_t run = of[TILE_K], bits = matmul_bits_of(matmul, MATRIX_B),
                  bytes = (int32_t)dtype_bytes(matmul->base.dtype);
    if (run < 8 || run * bits > 128 || run > matmul->block || !bits)
        return false;
    const int32_t fetched =
        of[PREFETCH] * (of[THREAD_M] * run * bytes / 4 + of[THREAD_N] * (run * bits / 32 + 2)) +
        of[THREAD_M] * of[THREAD_N];
    const matrix a = product_of(matmul, NULL).of[MATRIX_A];
    if (!a.along_k || a.run * bytes < 16 || fetched > 192 ||
        !shape_lanes(gpu, matmul, config, run, fetched, plan))
        return false;
    plan->kernel.shader = bytes == 2 ? &shader_matmul_quantized_16 : &shader_matmul_quantized_32;
    return true;
}

static bool quantized_promising(const gpu_info *gpu, const product *whole, const config *config,
                                const plan *plan) {
    const int32_t *of = config->of;
    return whole->m <= 16 && of[THREAD_M] >= MIN(floor_pow2(whole->m), 4) && of[THREAD_N] <= 8 &&
           of[WORKGROUP] >= 64 && of[WORKGROUP] <= 256 && of[LANES_K] >= 4 &&
           plan->kernel.tile_k <= 2 * whole->k &&
           footprint_may_fit(gpu, plan->footprint, of[SUBGROUP]) &&
           of[SUBGROUP] == gpu_shuffling_subgroup(gpu, of[WORKGROUP]);
}

const algorithm quantized_algorithm = {shape_quantized, quantized_promising};
