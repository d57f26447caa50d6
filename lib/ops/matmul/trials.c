/* What tuning and benchmarks need of the matmul family. */
#include "ops/matmul/matmul.h"

#include "kernel/example.h"
#include <float.h>
#include <math.h>

void matmul_spread(const gpu_info *gpu, problem_list *list) {
    if (gpu_is_software(gpu)) {
        problem_list_add(list, "matmul f32 256x256x256");
        return;
    }
    const bool is_big =
        gpu->facts.kind == VKERN_DEVICE_DISCRETE && gpu->facts.memory_bytes >= 4 * GIB;
    const int largest = is_big ? 4096 : 2048;
    for (int side = largest; side >= 256; side /= side == 1024 ? 4 : 2)
        problem_list_add(list, "matmul f32 %dx%dx%d", side, side, side);
    problem_list_add(list, "matmul f32 %dx%dx%d trans=nt", largest, largest, largest / 4);
    problem_list_add(list, "matmul f32 64x64x64 batch=%d", largest / 4);
}

void matmul_ragged(const problem *problem, problem_list *list) {
    const char *trans = matmul_trans_names[((const matmul_problem *)problem)->trans];
    /* Parts of tiles with scalar loads, and then with wide ones. */
    problem_list_add(list, "matmul f32 259x261x37 trans=%s accumulate=yes", trans);
    problem_list_add(list, "matmul f32 132x260x68 trans=%s batch=3", trans);
}

problem_cost matmul_cost(const problem *problem) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    problem_cost cost = {0};
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++) {
        layout stored = matmul_stored_layout(matmul, matrix);
        if (stored.strides[0] == 0)
            stored.shape[0] = 1;
        const double elements = (double)layout_count(&stored);
        cost.bytes += 4 * elements * (matrix == MATRIX_C && matmul->accumulate ? 2 : 1);
        cost.flops = 2 * elements * (double)problem->shape[MATMUL_K];
    }
    return cost;
}

void matmul_describe(const problem *problem, example *example) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    const double k = (double)problem->shape[MATMUL_K];
    const layout c = matmul_stored_layout(matmul, MATRIX_C);
    example->operand_count = 4;
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++)
        example->operands[matrix] =
            example_input(VKERN_F32, matmul_stored_layout(matmul, matrix), matmul->align);
    if (matmul->accumulate)
        example->operands[MATMUL_SPAN_C_IN] = example_input(VKERN_F32, c, matmul->align);
    example->operands[MATMUL_SPAN_C] = example_output(VKERN_F32, c, matmul->align);
    example->scalars[MATMUL_ALPHA].real = matmul->accumulate ? 0.75 : 1;
    example->scalars[MATMUL_BETA].real = matmul->accumulate ? -0.5 : 0;
    example->scale = sqrt(k) / 3;
    /* The roundings of one running sum add up like a random walk. */
    example->tolerance = (8 + 4 * sqrt(k)) * FLT_EPSILON;
    example->reference_cost = 2 * k;
}

double matmul_reference(const problem *problem, const example *example, int64_t index) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    const int64_t m = problem->shape[MATMUL_M], n = problem->shape[MATMUL_N];
    const int64_t batch = index / (m * n), row = index / n % m, column = index % n;
    const int64_t *a = example->operands[MATMUL_SPAN_A].layout.strides;
    const int64_t *b = example->operands[MATMUL_SPAN_B].layout.strides;
    const int a_k_axis = matmul->trans & MATMUL_TRANS_A ? 1 : 2;
    const int b_k_axis = matmul->trans & MATMUL_TRANS_B ? 2 : 1;
    const int64_t a_start = batch * a[0] + row * a[3 - a_k_axis];
    const int64_t b_start = batch * b[0] + column * b[3 - b_k_axis];
    double sum = 0;
    for (int64_t k = 0; k < problem->shape[MATMUL_K]; k++)
        sum += example_real(example, MATMUL_SPAN_A, a_start + k * a[a_k_axis]) *
               example_real(example, MATMUL_SPAN_B, b_start + k * b[b_k_axis]);
    sum *= example->scalars[MATMUL_ALPHA].real;
    if (!matmul->accumulate)
        return sum;
    const int64_t at = layout_offset_of(&example->operands[MATMUL_SPAN_C].layout, index);
    return sum + example->scalars[MATMUL_BETA].real * example_real(example, MATMUL_SPAN_C_IN, at);
}
