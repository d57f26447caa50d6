/* The host's side of shaders/matmul/matmul_packed.comp, and of the two that prepare its operands:
 * matmul_largest.comp and matmul_pack.comp. */
#include "kernels/matmul/fragments.h"

#include "base/numbers.h"

extern const gpu_shader shader_matmul_packed_f16, shader_matmul_packed_bf16;
extern const gpu_shader shader_matmul_pack_f16, shader_matmul_pack_bf16, shader_matmul_largest;

enum {
    OWN_PLANES = OWN_FRAGMENT_COUNT,
    OWN_BY_LANE,
    OWN_PREFETCH,
    OWN_ROLLED,
    OWN_PACKS_B = OWN_PREFETCH
};
enum { PACK_DEPTH = 64, PACK_SUBGROUPS = 4, GATE_WORDS = 4, MAX_STEPS = 16 };

/* An operand once it is packed. Sizes count halves. */
typedef struct panels {
    int64_t batch[2];
    int32_t lines;
    int64_t count, depth, panel_size, bytes;
} panels;

static int32_t panel_lines(const kernel *kernel, int matrix) {
    return kernel->own[OWN_FRAGMENT_M + matrix] * kernel->own[OWN_BLOCKS_M + matrix];
}

static panels panels_of(const product *of, const kernel *kernel, int matrix) {
    const int64_t planes = kernel->own[OWN_PLANES];
    panels result = {.lines = panel_lines(kernel, matrix),
                     .depth = round_up(of->k, kernel->tile_k)};
    product_own_batches(of, matrix, result.batch);
    result.count = ceil_div(product_extent(of, matrix), result.lines);
    const int64_t header = (planes - 1) * kernel->own[OWN_FRAGMENT_K];
    result.panel_size = (header + result.depth) * result.lines * planes;
    result.bytes = 2 * result.batch[0] * result.batch[1] * result.count * result.panel_size;
    return result;
}

static int32_t pack_units(const product *of, const kernel *kernel, int matrix) {
    return kernel->own[OWN_PLANES] *
           slice_units(panel_lines(kernel, matrix), PACK_DEPTH, of->of[matrix].along_k);
}

static int64_t line_count(const product *of, int matrix) {
    int64_t batch[2];
    product_own_batches(of, matrix, batch);
    return batch[0] * batch[1] * product_extent(of, matrix);
}

static int64_t largest_words(const product *of) {
    return GATE_WORDS + line_count(of, MATRIX_A) + line_count(of, MATRIX_B);
}

static bool fragments_are_units(const kernel *kernel) {
    const int32_t *own = kernel->own;
    return own[OWN_FRAGMENT_M] == own[OWN_FRAGMENT_N] &&
           own[OWN_FRAGMENT_M] * own[OWN_FRAGMENT_K] == UNIT_HALVES * kernel->subgroup;
}

/* By each invocation, of a and b. */
static int32_t halves_held(const kernel *kernel) {
    const int32_t *own = kernel->own;
    return own[OWN_PLANES] * own[OWN_PREFETCH] * own[OWN_FRAGMENT_K] *
           (panel_lines(kernel, MATRIX_A) + panel_lines(kernel, MATRIX_B)) / kernel->subgroup;
}

static bool shape(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                  plan *plan) {
    const int32_t *of = config->of;
    const vkern_dtype dtype = matmul->base.dtype;
    kernel *kernel = &plan->kernel;
    const int32_t *own = kernel->own, planes = matmul->precision == VKERN_PRECISION_SPLIT ? 2 : 1;
    const fragment_tiling tiles = matmul_fragment_tiling(config);
    if ((dtype == VKERN_F32 && planes == 1) || matmul->weights ||
        !fragment_plan_make(gpu, dtype, &tiles, &plan->fragments))
        return false;
    plan_take_fragments(config, plan);
    kernel->shader = MATRIX_BUILD_FOR(dtype, shader_matmul_packed);
    kernel->own[OWN_PREFETCH] = of[PREFETCH];
    kernel->own[OWN_PLANES] = planes;
    kernel->own[OWN_BY_LANE] = of[BY_LANE];
    kernel->own[OWN_ROLLED] = of[ROLLED];
    plan->footprint.registers =
        fragment_registers(plan->sums, halves_held(kernel) * (of[ROLLED] ? 2 : 1));
    const int32_t steps = of[TILE_K] / own[OWN_FRAGMENT_K];
    if (steps < of[PREFETCH] || steps > MAX_STEPS || halves_held(kernel) > 256 ||
        (of[BY_LANE] && !fragments_are_units(kernel)) ||
        PACK_SUBGROUPS * kernel->subgroup > gpu->max_invocations)
        return false;
    const product whole = product_of(matmul, NULL);
    plan->scratch_bytes = planes == 2 ? 4 * largest_words(&whole) : 0;
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++) {
        if (pack_units(&whole, kernel, matrix) * UNIT_BYTES > gpu->max_shared_bytes)
            return false;
        plan->scratch_bytes += panels_of(&whole, kernel, matrix).bytes;
    }
    return true;
}

/* The product whose a is this operand, for the shaders that take one at a time. */
static product operand_alone(const product *of, int matrix, int64_t depth) {
    product alone = {.m = product_extent(of, matrix),
                     .n = depth,
                     .k = of->k,
                     .of = {of->of[matrix]},
                     .gate = of->gate};
    product_own_batches(of, matrix, alone.batch);
    return alone;
}

static matrix largest_of(const product *alone, const product *of, int matrix, gpu_span all) {
    const int64_t first = GATE_WORDS + (matrix == MATRIX_B ? line_count(of, MATRIX_A) : 0);
    return dense_matrices(span_advanced(all, 4 * first), VKERN_F32, alone->batch, alone->m, 1);
}

gpu_span record_largest(gpu_job *job, product *of) {
    const int64_t words = round_up(largest_words(of), 4);
    const gpu_span all = job_scratch(job, 4 * words);
    product zeros = {.m = 1, .n = words, .batch = {1, 1}};
    zeros.of[MATRIX_C] = dense_matrices(all, VKERN_F32, zeros.batch, words, words);
    record_finish(job, &zeros, &(matrix){.dtype = VKERN_F32}, 0);
    of->gate = all;
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++) {
        product alone = operand_alone(of, matrix, of->k);
        alone.of[MATRIX_C] = largest_of(&alone, of, matrix, all);
        const bool along_k = of->of[matrix].along_k;
        const int32_t depth = along_k ? 1024 : 64;
        product_dispatch(job, &alone,
                         &(kernel){.shader = &shader_matmul_largest,
                                   .workgroup = 128,
                                   .tile_m = along_k ? 4 : 128,
                                   .tile_n = depth,
                                   .tile_k = depth,
                                   .band = 1,
                                   .tiles_in_group = 1,
                                   .load_run = 4});
    }
    return all;
}

void record_packing(gpu_job *job, const plan *plan, gpu_span largest, product *of) {
    const product unpacked = *of;
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++) {
        const panels shape = panels_of(&unpacked, &plan->kernel, matrix);
        const vkern_dtype dtype = unpacked.of[matrix].dtype;
        product alone = operand_alone(&unpacked, matrix, shape.depth);
        if (dtype == VKERN_F32)
            alone.of[MATRIX_B] = largest_of(&alone, &unpacked, matrix, largest);
        of->of[matrix] = alone.of[MATRIX_C] =
            dense_matrices(job_scratch(job, shape.bytes), VKERN_F16, shape.batch,
                           shape.count * shape.panel_size, shape.panel_size);
        kernel pack = {.shader = MATRIX_BUILD_FOR(dtype, shader_matmul_pack),
                       .workgroup = PACK_SUBGROUPS * plan->kernel.subgroup,
                       .subgroup = plan->kernel.subgroup,
                       .tile_m = shape.lines,
                       .tile_n = PACK_DEPTH,
                       .tile_k = PACK_DEPTH,
                       /* Workgroups that run together then read neighbouring memory. */
                       .band = unpacked.of[matrix].along_k ? 1 : 16,
                       .goes_past_k = shape.depth > unpacked.k,
                       .tiles_in_group = 1,
                       .load_run = UNIT_BYTES / (int32_t)dtype_bytes(dtype)};
        memcpy(pack.own, plan->kernel.own, sizeof pack.own);
        pack.own[OWN_BLOCKS_M] = pack.own[OWN_BLOCKS_N] = pack.own[OWN_STORED_BLOCKS] = 1;
        pack.own[OWN_SHARED_UNITS] = pack_units(&unpacked, &plan->kernel, matrix);
        pack.own[OWN_PACKS_B] = matrix == MATRIX_B;
        product_dispatch(job, &alone, &pack);
    }
}

static bool promising(const gpu_info *gpu, const product *whole, const config *config,
                      const plan *plan) {
    const kernel *kernel = &plan->kernel;
    const int32_t planes = kernel->own[OWN_PLANES];
    /* Packing pays only if its elements are then read many times. */
    if (product_narrowest(whole) < 256 || product_magnitude(whole) < 29 ||
        planes * config->of[PREFETCH] < 2 || kernel->tile_k < 4 * kernel->own[OWN_FRAGMENT_K] ||
        config->of[BY_LANE] != (gpu->keeps_fragment_layouts && fragments_are_units(kernel)))
        return false;
    return fragments_promising(gpu, whole, config, plan);
}

const algorithm packed_algorithm = {shape, promising};
