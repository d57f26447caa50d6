/* What tuning and benchmarks need of the matmul family. */
#include "kernels/matmul/matmul.h"

#include "kernels/map/reference.h"
#include "kernels/product/fragments.h"
#include "select/example.h"
#include <math.h>

void matmul_spread(const gpu_info *gpu, problem_list *list) {
    if (gpu_is_software(gpu)) {
        problem_list_add(list, "matmul f32 256x256x256");
        return;
    }
    const bool is_big =
        gpu->facts.kind == VKERN_DEVICE_DISCRETE && gpu_memory_for_problems(gpu) >= 4 * GIB;
    const int largest = is_big ? 4096 : 2048;
    static const char *const types[] = {"f32", "f16"};
    for (size_t i = 0; i < (gpu->features & GPU_STORAGE_16 ? COUNT_OF(types) : 1); i++) {
        for (int side = largest; side >= 256; side /= side == 1024 ? 4 : 2)
            problem_list_add(list, "matmul %s %dx%dx%d", types[i], side, side, side);
        problem_list_add(list, "matmul %s 1x%dx%d trans=nt", types[i], largest, largest);
        problem_list_add(list, "matmul %s 16x%dx%d trans=nt", types[i], largest, largest);
        problem_list_add(list, "matmul %s 64x64x64 batch=%d", types[i], largest / 4);
    }
    if (gpu->features & GPU_MATRIX_F16)
        problem_list_add(list, "matmul f32 %dx%dx%d precision=split", largest, largest, largest);
}

void matmul_wide_spread(const gpu_info *gpu, problem_list *list) {
    matmul_spread(gpu, list);
    if (gpu_is_software(gpu))
        return;
    problem_list_add(list, "matmul i32 2048x2048x2048");
    problem_list_add(list, "matmul i8 2048x2048x2048 trans=nt out=i32");
    problem_list_add(list, "matmul i8 16x2048x2048 trans=nt out=i32");
}

/* Parts of tiles, with nothing aligned and then with wide accesses. A long sum of bools is always
 * true, so theirs are mostly short. */
static void add_ragged_integers(const matmul_problem *matmul, const char *keys,
                                problem_list *list) {
    const char *dtype = vkern_dtype_name(matmul->base.dtype),
               *out = vkern_dtype_name(matmul_type_of(matmul, MATRIX_C));
    const bool is_bool = matmul->base.dtype == VKERN_BOOL;
    problem_list_add(list, "matmul %s 259x261x%d %s out=%s", dtype, is_bool ? 3 : 277, keys, out);
    problem_list_add(list, "matmul %s 144x272x%d %s out=%s batch=2", dtype, is_bool ? 16 : 304,
                     keys, out);
    problem_list_add(list, "matmul %s 272x144x768 %s out=%s", dtype, keys, out);
}

void matmul_ragged(const problem *problem, problem_list *list) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    short_text keys = {""};
    text_append(keys.text, sizeof keys.text, "trans=%s precision=%s",
                matmul_trans_names[matmul->trans], matmul->precision ? "split" : "full");
    const char *dtype = vkern_dtype_name(problem->dtype);
    text_append(keys.text, sizeof keys.text, " weights=%s block=%d",
                matmul_weights_names[matmul->weights], (int)matmul->block);
    if (dtype_is_whole(problem->dtype)) {
        add_ragged_integers(matmul, keys.text, list);
        return;
    }
    if (matmul_bits_of(matmul, MATRIX_B)) {
        problem_list_add(list, "matmul %s 259x261x768 %s out=f32 bias=n", dtype, keys.text);
        problem_list_add(list, "matmul %s 3x136x%d %s", dtype, 19 * (int)matmul->block, keys.text);
        return;
    }
    /* Parts of tiles: with nothing aligned and a result that hides no error in its rounding, and
     * then with wide accesses, with and without a part of a slice. */
    problem_list_add(list, "matmul %s 259x261x277 %s out=%s accumulate=yes bias=m", dtype,
                     keys.text, vkern_dtype_name(matmul_sum_type(problem->dtype)));
    problem_list_add(list, "matmul %s 136x264x296 %s batch=2 bias=n activation=relu", dtype,
                     keys.text);
    problem_list_add(list, "matmul %s 264x136x768 %s", dtype, keys.text);
}

static int64_t bias_length(const matmul_problem *matmul) {
    return matmul->bias ? matmul->base.shape[matmul->bias == BIAS_M ? MATMUL_M : MATMUL_N] : 0;
}

problem_cost matmul_cost(const problem *problem) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    int64_t bytes = bias_length(matmul) * dtype_bytes(matmul_bias_type(matmul));
    double flops = 2 * (double)matmul_batches(matmul);
    for (int i = 0; i < MATRIX_COUNT; i++) {
        bytes += matmul_bytes_of(matmul, i) * (i == MATRIX_C && matmul->accumulate ? 2 : 1);
        flops *= (double)problem->shape[i];
    }
    return (problem_cost){.bytes = (double)bytes,
                          .flops = flops,
                          .matrix_feature =
                              matrix_feature_of(matmul->precision ? VKERN_F16 : problem->dtype),
                          .matrix_passes = matmul->precision ? 3 : 1};
}

void matmul_describe(const problem *problem, example *example) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    const vkern_dtype out = matmul_type_of(matmul, MATRIX_C), sum_type = matmul_sum_type(out);
    const layout c = matmul_stored_layout(matmul, MATRIX_C);
    example->operand_count = MATMUL_SPAN_C + 1;
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++)
        example->operands[matrix] =
            example_input(matmul_type_of(matmul, matrix), matmul_stored_layout(matmul, matrix),
                          matmul->align[matrix]);
    const int bits = matmul_bits_of(matmul, MATRIX_B);
    if (bits) {
        const int64_t codes = problem->shape[MATMUL_N] * problem->shape[MATMUL_K];
        example->operands[MATMUL_SPAN_B] =
            example_input(VKERN_U32, layout_dense(1, (int64_t[]){codes * bits / 32}), 16);
        example->operands[MATMUL_SPAN_SCALES] =
            example_input(VKERN_BF16, layout_dense(1, (int64_t[]){codes / matmul->block}), 16);
    }
    if (matmul->accumulate)
        example->operands[MATMUL_SPAN_C_IN] = example_input(out, c, matmul->align[MATRIX_C]);
    if (matmul->bias)
        example->operands[MATMUL_SPAN_BIAS] = example_input(
            matmul_bias_type(matmul), layout_dense(1, (int64_t[]){bias_length(matmul)}), 16);
    example->operands[MATMUL_SPAN_C] = example_output(out, c, matmul->align[MATRIX_C]);
    example->scalars[MATMUL_ALPHA].real =
        (matmul->accumulate ? 0.75 : 1) / (bits ? 1 << (bits - 1) : 1);
    example->scalars[MATMUL_BETA].real = matmul->accumulate ? -0.5 : 0;

    const double k = (double)problem->shape[MATMUL_K];
    example->reference_cost = (problem->dtype == VKERN_F32 ? 2 : 8) * k;
    example->scale = dtype_is_whole(out) ? 1 : sqrt(k) / 3;
    if (dtype_is_whole(out))
        return;
    /* The roundings of one running sum add up like a random walk. Matrix units cut theirs short
     * instead, and so err to one side. */
    const double one_sided = problem->dtype == sum_type ? 0 : k / 8;
    example->tolerance = (8 + 4 * sqrt(k) + one_sided) * dtype_epsilon(sum_type);
    /* Matrix units take quantized weights in the type of a. */
    example->tolerance +=
        bits && problem->dtype != sum_type ? 2 * dtype_epsilon(problem->dtype) : 0;
    example->rounding = out == sum_type ? 0 : dtype_epsilon(out) / 2;
}

double activation_reference(int64_t activation, double x) {
    if (activation == VKERN_ACTIVATION_GELU)
        return op_real_value(VKERN_OP_GELU, x, 0, 0);
    return activation == VKERN_ACTIVATION_RELU ? MAX(x, 0) : x;
}

static double element_of_b(const matmul_problem *matmul, const example *example, int64_t offset) {
    const int bits = matmul_bits_of(matmul, MATRIX_B);
    if (!bits)
        return example_value(example, MATMUL_SPAN_B, offset);
    const uint32_t code =
        example_cell(example, MATMUL_SPAN_B, offset * bits / 32) >> offset * bits % 32;
    return (bits == 8 ? (int8_t)code : (int)(code % 16) - 8) *
           example_value(example, MATMUL_SPAN_SCALES, offset / matmul->block);
}

static double integer_reference(const matmul_problem *matmul, const example *example,
                                const int64_t starts[2], const int64_t steps[2]) {
    uint64_t sum = 0;
    for (int64_t k = 0; k < matmul->base.shape[MATMUL_K]; k++)
        sum += (uint64_t)(int64_t)example_value(example, MATMUL_SPAN_A,
                                                starts[MATRIX_A] + k * steps[MATRIX_A]) *
               (uint64_t)(int64_t)example_value(example, MATMUL_SPAN_B,
                                                starts[MATRIX_B] + k * steps[MATRIX_B]);
    const vkern_dtype out = matmul_type_of(matmul, MATRIX_C);
    return out == VKERN_BOOL ? sum != 0 : dtype_integer_value(out, sum);
}

double matmul_reference(const problem *problem, const example *example, int64_t index) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    const int64_t m = problem->shape[MATMUL_M], n = problem->shape[MATMUL_N];
    const int64_t batch = index / (m * n), lines[] = {index / n % m, index % n};
    int64_t starts[2], steps[2];
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++) {
        const layout stored = matmul_stored_layout(matmul, matrix);
        const int64_t *strides = stored.strides;
        const bool along_k =
            matrix == MATRIX_A ? !(matmul->trans & MATMUL_TRANS_A) : matmul->trans & MATMUL_TRANS_B;
        steps[matrix] = strides[along_k ? STORED_COLUMNS : STORED_ROWS];
        starts[matrix] = batch / matmul->batch[1] * strides[STORED_OUTER] +
                         batch % matmul->batch[1] * strides[STORED_INNER] +
                         lines[matrix] * strides[along_k ? STORED_ROWS : STORED_COLUMNS];
    }
    if (dtype_is_whole(problem->dtype))
        return integer_reference(matmul, example, starts, steps);
    long double sum = 0; /* It also judges f64. */
    for (int64_t k = 0; k < problem->shape[MATMUL_K]; k++)
        sum += (long double)example_value(example, MATMUL_SPAN_A,
                                          starts[MATRIX_A] + k * steps[MATRIX_A]) *
               element_of_b(matmul, example, starts[MATRIX_B] + k * steps[MATRIX_B]);
    sum *= example->scalars[MATMUL_ALPHA].real;
    if (matmul->accumulate)
        sum += example->scalars[MATMUL_BETA].real *
               example_value(example, MATMUL_SPAN_C_IN,
                             layout_offset_of(&example->operands[MATMUL_SPAN_C].layout, index));
    if (matmul->bias)
        sum += example_value(example, MATMUL_SPAN_BIAS, lines[matmul->bias == BIAS_N]);
    return activation_reference(matmul->activation, (double)sum);
}
