/* What tuning and benchmarks need of the sort family. */
#include "kernels/sort/sort.h"

#include "select/example.h"
#include <inttypes.h>

void sort_spread(const gpu_info *gpu, problem_list *list) {
    const int64_t count = large_array_elements(gpu) / 16;
    problem_list_add(list, "sort f32 %" PRId64, count);
    problem_list_add(list, "sort f32 %" PRId64 "x256", count / 256);
}

void sort_ragged(const problem *problem, problem_list *list) {
    const sort_problem *sort = (const sort_problem *)problem;
    const int64_t length = MIN(sort_length(problem), 9001);
    const int64_t shapes[][2] = {{1, 20011}, {3, length}, {ceil_div(9001, length), length * 7 / 8}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        problem_list_add(list, "sort %s %" PRId64 "x%" PRId64 " gives=%s indices=%s",
                         vkern_dtype_name(problem->dtype), shapes[i][0], MAX(shapes[i][1], 1),
                         sort_gives_names[sort->gives], vkern_dtype_name(sort_order_dtype(sort)));
}

problem_cost sort_cost(const problem *problem) {
    const sort_problem *sort = (const sort_problem *)problem;
    const int64_t bytes = dtype_bytes(problem->dtype) * (sort->gives == GIVES_ORDER ? 1 : 2) +
                          (sort->gives == GIVES_KEYS ? 0 : dtype_bytes(sort_order_dtype(sort)));
    return (problem_cost){.bytes = (double)(bytes * sort_rows(problem) * sort_length(problem))};
}

enum { BINS = 256, TYPICAL_SWEEPS = 5 };

void sort_describe(const problem *problem, example *example) {
    const sort_problem *sort = (const sort_problem *)problem;
    const layout dense = layout_dense(problem->ndim, problem->shape);
    example->operands[example->operand_count++] = example_input(problem->dtype, dense, 16);
    if (sort->gives != GIVES_ORDER)
        example->operands[example->operand_count++] = example_output(problem->dtype, dense, 16);
    if (sort->gives != GIVES_KEYS)
        example->operands[example->operand_count++] =
            example_output(sort_order_dtype(sort), dense, 16);
    example->further_outputs = sort->gives == GIVES_BOTH;
    example->reference_cost = TYPICAL_SWEEPS * (double)(sort_length(problem) + BINS);
    example->scale = 1;
}

/* The reference finds the element of one rank without storing the row: each sweep sorts the values
 * that are still in question into bins, and keeps the bin that holds the rank. */
typedef struct bin {
    double least, largest;
    int64_t count;
} bin;

static bin narrowed(const example *example, int64_t first, int64_t end, bin range, int64_t *rank) {
    bin bins[BINS] = {0};
    for (int64_t at = first; at < end; at++) {
        const double value = example_value(example, 0, at);
        if (value < range.least || value > range.largest)
            continue;
        bin *own = &bins[(int)((value - range.least) / (range.largest - range.least) * (BINS - 1))];
        own->least = own->count ? MIN(own->least, value) : value;
        own->largest = own->count ? MAX(own->largest, value) : value;
        own->count++;
    }
    const bin *holder = bins;
    for (; *rank >= holder->count; holder++)
        *rank -= holder->count;
    return *holder;
}

double sort_reference(const problem *problem, const example *example, int64_t index) {
    const sort_problem *sort = (const sort_problem *)problem;
    const int64_t length = sort_length(problem), count = sort_rows(problem) * length;
    const int64_t first = index % count / length * length;
    const double reach = dtype_is_floating(problem->dtype) ? 1 : 0x1p64;
    int64_t rank = index % length;
    bin range = {.least = -reach, .largest = reach};
    while (range.least < range.largest)
        range = narrowed(example, first, first + length, range, &rank);
    if (sort->gives != GIVES_ORDER && index < count)
        return range.least;
    int64_t at = first;
    while (example_value(example, 0, at) != range.least || rank-- > 0)
        at++;
    return (double)(at - first);
}
