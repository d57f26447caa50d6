#include "kernels/matmul/product.h"

#include "base/numbers.h"
#include <math.h>

/* As in shaders/include/quantized.glsl. */
enum { QUANTIZED_TYPES = 16 };

/* `steps` has the bits of every count of elements that runs must divide. */
static int64_t longest_run(int64_t steps, vkern_dtype dtype, int64_t align) {
    const int64_t by_address = align == 16 ? matrix_longest_run(dtype) : align / dtype_bytes(dtype);
    const uint64_t bits = (uint64_t)(steps | by_address);
    return (int64_t)(bits & (0 - bits));
}

static matrix matrix_of(const matmul_problem *matmul, int which, gpu_span span) {
    const layout stored = matmul_stored_layout(matmul, which);
    const int bits = matmul_bits_of(matmul, which);
    int64_t rows = stored.shape[STORED_ROWS], columns = stored.shape[STORED_COLUMNS];
    matrix result = {.span = span,
                     .dtype = matmul_type_of(matmul, which),
                     .bits = bits,
                     .block = bits ? (int32_t)matmul->block : 0,
                     .leading = stored.strides[STORED_ROWS],
                     .along_k = which == MATRIX_A ? !(matmul->trans & MATMUL_TRANS_A)
                                                  : (matmul->trans & MATMUL_TRANS_B) != 0};
    for (int axis = 0; axis < 2; axis++)
        result.batch_strides[axis] = stored.shape[axis] > 1 ? stored.strides[axis] : 0;
    if (which != MATRIX_C && !result.along_k && columns == 1 && result.leading == 1) {
        result.along_k = true; /* A dense vector runs along k, whichever way it is written. */
        result.leading = columns = rows;
        rows = 1;
    }
    const int64_t steps = columns | result.batch_strides[0] | result.batch_strides[1] |
                          (rows > 1 ? result.leading : 0);
    result.run = longest_run(steps, result.dtype, matmul->align[which]);
    /* Shaders reach wide runs of a and b by an unsigned index, which a driver may take in 32 bits.
     */
    const int64_t reach = ((rows - 1) * result.leading + columns) * dtype_bytes(result.dtype);
    if (which != MATRIX_C && (result.leading < 0 || reach >= 4 * GIB))
        result.run = 1;
    return result;
}

product product_of(const matmul_problem *matmul, const operands *operands) {
    static const struct operands none;
    const gpu_span *spans = (operands ? operands : &none)->spans;
    const scalar *scalars = (operands ? operands : &none)->scalars;
    return (product){.m = matmul->base.shape[MATMUL_M],
                     .n = matmul->base.shape[MATMUL_N],
                     .k = matmul->base.shape[MATMUL_K],
                     .batch = {matmul->batch[0], matmul->batch[1]},
                     .of = {matrix_of(matmul, MATRIX_A, spans[MATMUL_SPAN_A]),
                            matrix_of(matmul, MATRIX_B, spans[MATMUL_SPAN_B]),
                            matrix_of(matmul, MATRIX_C, spans[MATMUL_SPAN_C])},
                     .alpha = scalars[MATMUL_ALPHA].real,
                     .beta = scalars[MATMUL_BETA].real,
                     .c_in = spans[MATMUL_SPAN_C_IN],
                     .gate = spans[MATMUL_SPAN_SCALES],
                     .accumulates = matmul->accumulate,
                     .epilogue = {spans[MATMUL_SPAN_BIAS],
                                  matmul->bias ? matmul_bias_type(matmul) : 0,
                                  matmul->base.shape[matmul->bias == BIAS_M ? MATMUL_M : MATMUL_N],
                                  matmul->bias == BIAS_M, matmul->activation}};
}

double product_magnitude(const product *of) {
    return log2((double)product_outputs(of) * (double)of->k);
}

void product_own_batches(const product *of, int matrix, int64_t batch[2]) {
    for (int axis = 0; axis < 2; axis++)
        batch[axis] = of->of[matrix].batch_strides[axis] == 0 ? 1 : of->batch[axis];
}

matrix dense_matrices(gpu_span span, vkern_dtype dtype, const int64_t batch[2], int64_t size,
                      int64_t leading) {
    return (matrix){.span = span,
                    .dtype = dtype,
                    .batch_strides = {batch[0] > 1 ? batch[1] * size : 0, batch[1] > 1 ? size : 0},
                    .leading = leading,
                    .run = longest_run(leading, dtype, 16)};
}

int64_t product_tiles(const product *of, const kernel *kernel) {
    const int64_t splits = of->split_depth ? ceil_div(of->k, of->split_depth) : 1;
    const int64_t tiles = of->batch[0] * of->batch[1] * ceil_div(of->m, kernel->tile_m) *
                          ceil_div(of->n, kernel->tile_n);
    return of->whole_tiles + splits * (tiles - of->whole_tiles);
}

/* A tile of fewer lines than a run cannot take a run across them. */
static bool loads_wide(const matrix *of, const kernel *kernel, int32_t lines) {
    return of->run >= kernel->load_run && (of->along_k || lines >= kernel->load_run);
}

static int list_arguments(const product *of, uint32_t *words) {
    int count = 0;
    const int64_t sizes[] = {
        of->m, of->n, of->k, of->split_depth, of->batch[0] * of->batch[1], of->batch[1]};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        words[count++] = (uint32_t)sizes[i];
    for (const matrix *each = of->of; each < of->of + MATRIX_COUNT; each++) {
        words[count++] = (uint32_t)each->batch_strides[0];
        words[count++] = (uint32_t)each->batch_strides[1];
        words[count++] = (uint32_t)each->leading;
    }
    if (dtype_is_whole(of->of[MATRIX_C].dtype)) {
        words[count++] = (uint32_t)of->alpha;
        words[count++] = (uint32_t)of->beta;
        return count;
    }
    return count + dtype_encode_reals(of->of[MATRIX_C].dtype, (double[]){of->alpha, of->beta}, 2,
                                      words + count);
}

void product_dispatch(gpu_job *job, const product *of, const kernel *kernel) {
    const matrix *a = &of->of[MATRIX_A], *b = &of->of[MATRIX_B], *c = &of->of[MATRIX_C];
    const struct {
        int32_t workgroup, tile_m, tile_n, tile_k, band, batch_axes, splits_k, gate, type;
        int32_t a_along_k, b_along_k, wide_a, wide_b, whole, out_type, wide_c;
        int32_t accumulate, is_bias_of_rows, b_type, block;
    } common = {.workgroup = kernel->workgroup,
                .tile_m = kernel->tile_m,
                .tile_n = kernel->tile_n,
                .tile_k = kernel->tile_k,
                /* Shaders count the tiles of a swizzled group in 32 bits. */
                .band = kernel->band * of->n > INT32_MAX ? 1 : kernel->band,
                .batch_axes = of->batch[0] > 1 ? 2 : of->batch[1] > 1,
                .splits_k = (of->split_depth > 0) + of->finishes_splits,
                .gate = (int32_t)of->gate_kind,
                .type = (int32_t)a->dtype,
                .a_along_k = a->along_k,
                .b_along_k = b->along_k,
                .wide_a = loads_wide(a, kernel, kernel->tile_m),
                .wide_b = loads_wide(b, kernel, kernel->tile_n),
                .whole = (of->m % kernel->tile_m == 0) | (of->n % kernel->tile_n == 0) << 1 |
                         (of->k % kernel->tile_k == 0 && !kernel->goes_past_k) << 2,
                .out_type = (int32_t)c->dtype,
                .wide_c = c->run >= 4 && kernel->tile_n >= 4,
                .accumulate = of->accumulates,
                .is_bias_of_rows = of->epilogue.is_bias_of_rows,
                .b_type = b->bits ? QUANTIZED_TYPES + b->bits : (int32_t)b->dtype,
                .block = b->block};
    int32_t constants[sizeof common / sizeof(int32_t) + KERNEL_OWN_CONSTANTS];
    memcpy(constants, &common, sizeof common);
    memcpy(constants + sizeof common / sizeof(int32_t), kernel->own, sizeof kernel->own);
    uint32_t arguments[GPU_PUSH_WORDS];
    const int argument_count = list_arguments(of, arguments);
    const int32_t vector = common.wide_c ? 4 : 1;
    bound_nest epilogue;
    const hook_site sites[GPU_MAX_HOOKS] = {
        [OUTPUT_HOOK] = {4, c->dtype, vector, kernel->store_slots[common.wide_c],
                         .row_length = of->gate_kind ? 0 : of->n, kernel->rows},
        [FIRST_HOOK] = {0, a->dtype, 4, .slots = common.wide_a ? kernel->load_slots[MATRIX_A] : 0},
        [SECOND_HOOK] = {1, b->dtype, 4,
                         .slots = common.wide_b && !b->bits ? kernel->load_slots[MATRIX_B] : 0},
        [INNER_HOOK] =
            product_epilogue_site(&of->epilogue, matmul_sum_type(c->dtype), vector, &epilogue)};
    hooks_dispatch(
        job, sites,
        &(gpu_dispatch){
            .shader = kernel->shader,
            .groups = ceil_div(product_tiles(of, kernel), kernel->tiles_in_group),
            .flops = kernel->multiplies ? 2 * (double)product_outputs(of) * (double)of->k : 0,
            .subgroup_size = kernel->subgroup,
            .constants = constants,
            .constant_bytes = sizeof constants,
            .spans = (gpu_span[]){a->span, b->span, of->c_in, of->gate, c->span},
            .input_count = of->finishes_splits ? 2 : 4,
            .output_count = of->finishes_splits ? 3 : 1,
            .arguments = arguments,
            .argument_bytes = 4 * (size_t)argument_count,
        });
}
