/* What tuning and benchmarks need of the scan family. */
#include "kernels/scan/scan.h"

#include "select/example.h"
#include <inttypes.h>
#include <math.h>

void scan_spread(const gpu_info *gpu, problem_list *list) {
    const int64_t large = large_array_elements(gpu);
    const int64_t side = floor_pow2((int64_t)sqrt((double)large));
    for (int axis = 0; axis < 2; axis++)
        problem_list_add(list, "scan f32 %" PRId64 "x%" PRId64 " op=sum axis=%d", large / side,
                         side, axis);
}

void scan_ragged(const problem *problem, problem_list *list) {
    static const char *const along_rows[] = {"70001", "131x1028 axis=1", "1031x7 axis=1", NULL};
    static const char *const along_columns[] = {"20001x4 axis=0", "3x67x1044 axis=1", NULL};
    const scan_problem *scan = (const scan_problem *)problem;
    const line_shape own = scan_shape_of(scan);
    const char *in = vkern_dtype_name(problem->dtype), *op = scan_op_names[scan->op];
    const char *out = vkern_dtype_name(scan_out_dtype(scan));
    const bool rows = own.inner == 1;
    /* Variants for a short axis are not valid on a long one. */
    if (own.extent < 64)
        problem_list_add(list, "scan %s %dx%" PRId64 "x%d axis=1 op=%s out=%s", in, rows ? 1031 : 3,
                         own.extent, rows ? 1 : 1044, op, out);
    for (const char *const *shape = rows ? along_rows : along_columns; *shape; shape++)
        problem_list_add(list, "scan %s %s op=%s out=%s", in, *shape, op, out);
}

problem_cost scan_cost(const problem *problem) {
    const scan_problem *scan = (const scan_problem *)problem;
    const line_shape shape = scan_shape_of(scan);
    const double count = (double)(shape.outer * shape.extent * shape.inner);
    const int64_t bytes = dtype_bytes(problem->dtype) + dtype_bytes(scan_out_dtype(scan));
    return (problem_cost){.bytes = (double)bytes * count, .flops = count};
}

void scan_describe(const problem *problem, example *example) {
    const scan_problem *scan = (const scan_problem *)problem;
    const vkern_dtype out = scan_out_dtype(scan);
    const layout dense = layout_dense(problem->ndim, problem->shape);
    const double length = (double)scan_shape_of(scan).extent;
    example->operand_count = 2;
    example->operands[0] = example_input(problem->dtype, dense, scan->align);
    example->operands[1] = example_output(out, dense, MAX(scan->align, dtype_bytes(out)));
    example->reference_cost = length;
    example->scale = 1;
    if (dtype_is_integer(out))
        return;
    const double epsilon = dtype_epsilon(dtype_widened(dtype_real(out)));
    example->rounding = dtype_epsilon(dtype_real(out));
    if (scan->op == SCAN_SUM) {
        example->scale = sqrt(length / 3);
        example->tolerance = (16 + log2(length)) * epsilon;
    } else {
        /* So few differ from 1 in size that no product leaves the range of its type. */
        example->operands[0].content = EXAMPLE_FACTORS;
        example->operands[0].bound = (uint32_t)(UINT32_MAX * MIN(0.5, 4 / length));
    }
}

/* The elements that one result takes in. */
typedef struct prefix {
    int64_t first, last, step;
} prefix;

static double integer_reference(const scan_problem *scan, const example *example, prefix of) {
    uint64_t result = scan->op == SCAN_PROD;
    for (int64_t at = of.first; at <= of.last; at += of.step) {
        const uint64_t value = dtype_is_long(scan->base.dtype)
                                   ? (uint64_t)example_cell(example, 0, 2 * at + 1) << 32 |
                                         example_cell(example, 0, 2 * at)
                                   : (uint64_t)(int64_t)example_value(example, 0, at);
        result = scan->op == SCAN_PROD ? result * value : result + value;
    }
    return dtype_integer_value(scan_out_dtype(scan), result);
}

/* In long double, since a serial sum in f64 would err more than the kernel does. */
static double floating_reference(const scan_problem *scan, const example *example, prefix of,
                                 int64_t part) {
    const int64_t parts = dtype_parts(scan->base.dtype);
    const bool multiplies = scan->op == SCAN_PROD;
    long double real = multiplies, imaginary = 0;
    for (int64_t at = of.first; at <= of.last; at += of.step) {
        const double x = example_value(example, 0, parts * at);
        const double y = parts == 2 ? example_value(example, 0, 2 * at + 1) : 0;
        const long double next = multiplies ? real * x - imaginary * y : real + x;
        imaginary = multiplies ? real * y + imaginary * x : imaginary + y;
        real = next;
    }
    return (double)(part == 0 ? real : imaginary);
}

double scan_reference(const problem *problem, const example *example, int64_t index) {
    const scan_problem *scan = (const scan_problem *)problem;
    const line_shape shape = scan_shape_of(scan);
    const int64_t parts = dtype_parts(problem->dtype), last = index / parts;
    const prefix of = {last - last / shape.inner % shape.extent * shape.inner, last, shape.inner};
    return dtype_is_integer(scan_out_dtype(scan))
               ? integer_reference(scan, example, of)
               : floating_reference(scan, example, of, index % parts);
}
