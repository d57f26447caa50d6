/* What tuning and benchmarks need of the norm family. */
#include "kernels/norm/norm.h"

#include "select/example.h"
#include <inttypes.h>
#include <math.h>

void norm_spread(const gpu_info *gpu, problem_list *list) {
    for (int length = 128; length <= 8192; length *= 8) {
        const int64_t rows = large_array_elements(gpu) / 4 / length;
        problem_list_add(list, "norm f32 %" PRId64 "x%d op=softmax", rows, length);
        problem_list_add(list, "norm f32 %" PRId64 "x%d op=layer weight=yes bias=yes", rows,
                         length);
    }
}

void norm_ragged(const problem *problem, problem_list *list) {
    const norm_problem *norm = (const norm_problem *)problem;
    const char *dtype = vkern_dtype_name(problem->dtype), *op = norm_op_names[norm->op];
    problem_list_add(list, "norm %s 262x12 op=%s add=131", dtype, op);
    problem_list_add(list, "norm %s 9x2004 op=%s", dtype, op);
    problem_list_add(list, "norm %s 9x1031 op=%s add=3 repeat=3%s", dtype, op,
                     norm_divides_by_spread(norm->op) ? " weight=yes bias=yes" : "");
}

static int64_t rows_of(const norm_problem *norm, int operand) {
    const int64_t rows[NORM_OPERANDS] = {norm->base.shape[0], norm->add, norm->weight, norm->bias,
                                         norm->base.shape[0]};
    return rows[operand];
}

problem_cost norm_cost(const problem *problem) {
    int64_t rows = 0;
    const norm_problem *norm = (const norm_problem *)problem;
    for (int i = 0; i < NORM_OPERANDS - (norm->op == NORM_LOG_SUM); i++)
        rows += rows_of(norm, i);
    return (problem_cost){.bytes = (double)(rows * problem->shape[1] * dtype_bytes(problem->dtype)),
                          .flops = 5 * (double)(problem->shape[0] * problem->shape[1])};
}

void norm_describe(const problem *problem, example *example) {
    const norm_problem *norm = (const norm_problem *)problem;
    const double length = (double)problem->shape[1];
    example->operand_count = NORM_OPERANDS;
    for (int i = 0; i < NORM_OPERANDS; i++)
        if (rows_of(norm, i) > 0)
            example->operands[i] = (i == NORM_Y ? example_output : example_input)(
                problem->dtype, layout_dense(2, (int64_t[]){rows_of(norm, i), problem->shape[1]}),
                norm->align);
    if (norm->op == NORM_LOG_SUM)
        example->operands[NORM_Y] =
            example_output(dtype_widened(problem->dtype),
                           layout_dense(2, (int64_t[]){problem->shape[0], 2}), norm->align);
    /* The epsilon is large enough that a short row of nearly equal elements is no harder. */
    example->scalars[NORM_SCALE].real = norm_divides_by_spread(norm->op) ? 1 : 1.5;
    example->scalars[NORM_EPSILON].real = 0.125;
    example->scale = norm->op == NORM_SOFTMAX ? 4 / length : 4;
    const double epsilon = dtype_epsilon(dtype_widened(problem->dtype));
    /* f16 has no digits below 2^-24. */
    example->tolerance = (16 + sqrt(length) / 4) * epsilon +
                         (problem->dtype == VKERN_F16 ? 0x1p-24 / example->scale : 0);
    example->rounding = norm->op == NORM_LOG_SUM ? epsilon : dtype_epsilon(problem->dtype);
    example->reference_cost = 8 * length;
}

static long double element_at(const norm_problem *norm, const example *example, int64_t row,
                              int64_t column) {
    const int64_t length = norm->base.shape[1];
    const long double scaled = (long double)example->scalars[NORM_SCALE].real *
                               example_value(example, NORM_X, row * length + column);
    return norm->add ? scaled + example_value(example, NORM_ADD,
                                              row / norm->repeat % norm->add * length + column)
                     : scaled;
}

/* The elements are small and their mean is near 0, so the plain formulas do. */
double norm_reference(const problem *problem, const example *example, int64_t index) {
    const norm_problem *norm = (const norm_problem *)problem;
    const int64_t length = problem->shape[1], results = norm->op == NORM_LOG_SUM ? 2 : length;
    const int64_t row = index / results, column = index % results;
    long double sum = 0, squares = 0, largest = -INFINITY;
    for (int64_t i = 0; i < length; i++) {
        const long double value = element_at(norm, example, row, i);
        sum += norm_divides_by_spread(norm->op) ? value : exp((double)value);
        squares += value * value;
        largest = fmaxl(largest, value);
    }
    if (norm->op == NORM_LOG_SUM)
        return (double)(column == 0 ? largest : logl(sum) - largest);
    const long double own = element_at(norm, example, row, column),
                      mean = norm->op == NORM_RMS ? 0 : sum / length;
    if (!norm_divides_by_spread(norm->op))
        return (double)(norm->op == NORM_SOFTMAX ? expl(own) / sum : own - logl(sum));
    const long double spread =
        sqrtl(squares / length - mean * mean + example->scalars[NORM_EPSILON].real);
    return (double)((own - mean) / spread *
                        (norm->weight ? example_value(example, NORM_WEIGHT, column) : 1) +
                    (norm->bias ? example_value(example, NORM_BIAS, column) : 0));
}
