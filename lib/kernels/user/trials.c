/* What tuning and benchmarks need of a user's kernel. */
#include "kernels/user/user.h"

#include <inttypes.h>
#include <math.h>

enum { DEFAULT_BOUND = 1000, LARGEST_KEPT_SIZE = 8 };

/* No two sizes come out equal, so that a shader which mixes them up is found out. Small ones, such
 * as a filter's width, are likely to mean something, and stay. */
static int64_t ragged_size(const problem *problem, int index, int64_t unit) {
    static const int64_t reach[] = {70001, 259, 67, 19};
    const int64_t size = problem->shape[index], about = MIN(size, reach[MIN(problem->ndim, 4) - 1]);
    return size <= LARGEST_KEPT_SIZE ? size : ((about / unit | 1) + 2 * (int64_t)index) * unit;
}

/* The size at `odd_one`, if that is not -1, gets no unit. */
static void add_ragged(const problem *problem, int64_t unit, int odd_one, problem_list *list) {
    struct problem ragged = *problem;
    double growth = 1;
    for (int i = 0; i < problem->ndim; i++) {
        ragged.shape[i] = ragged_size(problem, i, i == odd_one ? 1 : unit);
        growth *= (double)ragged.shape[i] / (double)problem->shape[i];
    }
    if ((unit == 1 || growth <= 4) && problem->family->normalize(&ragged) == VKERN_OK)
        problem_list_add(list, "%s", problem_print(&ragged).text);
}

/* Constraints may rule odd sizes out, so there are odd multiples of each power of two, and each
 * size alone is odd among round ones. */
void user_ragged(const problem *problem, problem_list *list) {
    for (int64_t unit = 1; unit <= 1024; unit *= 2)
        add_ragged(problem, unit, -1, list);
    for (int i = 0; i < problem->ndim && problem->ndim > 1; i++)
        add_ragged(problem, 64, i, list);
}

problem_cost user_cost(const problem *problem) {
    const user_kernel *kernel = user_kernel_of(problem);
    problem_cost cost = {0};
    for (int i = 0; i < kernel->buffer_count; i++) {
        const user_buffer *buffer = &kernel->buffers[i];
        layout of = {0};
        user_layout(kernel, i, problem->shape, &of);
        cost.bytes += (double)(layout_count(&of) * dtype_bytes(buffer->dtype)) *
                      (buffer->is_read + buffer->is_written);
    }
    return cost;
}

static double element_of(const void *context, int buffer, const double *indices, int count) {
    const example *example = context;
    const layout *of = &example->operands[buffer].layout;
    int64_t offset = 0;
    for (int axis = 0; axis < count; axis++) {
        const int64_t length = count == 1 ? layout_count(of) : of->shape[axis];
        if (!(indices[axis] >= 0 && indices[axis] < (double)length))
            return NAN;
        offset = offset * length + (int64_t)indices[axis];
    }
    return example_value(example, buffer, offset);
}

static formula_values values_at(const problem *problem, const example *example, int output,
                                int64_t index) {
    const user_kernel *kernel = user_kernel_of(problem);
    formula_values values = user_values(kernel, problem->shape);
    values.element = element_of;
    values.context = example;
    for (int i = 0; i < kernel->scalar_count; i++)
        values.of[first_scalar_of(kernel) + i] = dtype_decode(
            kernel->scalars[i].dtype, (uint32_t[]){(uint32_t)example->scalars[i].bits});
    const layout *of = &example->operands[output].layout;
    for (int axis = of->ndim - 1; axis >= 0; index /= of->shape[axis--])
        values.of[kernel->scope.count + axis] = (double)(index % of->shape[axis]);
    return values;
}

vkern_status user_bound(const user_kernel *kernel, int buffer, const int64_t *sizes,
                        uint32_t *bound) {
    formula_values values = user_values(kernel, sizes);
    double below = DEFAULT_BOUND;
    if (kernel->buffers[buffer].bound)
        TRY(formula_compute(&kernel->nodes, kernel->buffers[buffer].bound, &values, &below));
    *bound = below >= 1 ? (uint32_t)MIN(below, INT32_MAX) : 1;
    return VKERN_OK;
}

void user_describe(const problem *problem, example *example) {
    const user_kernel *kernel = user_kernel_of(problem);
    example->operand_count = kernel->buffer_count;
    example->further_outputs = kernel->buffer_count - kernel->input_count - 1;
    example->scale = example->reference_cost = 1;
    example->tolerance = kernel->absolute_tolerance;
    example->rounding = kernel->relative_tolerance;
    for (int i = 0; i < kernel->scalar_count; i++)
        example->scalars[i] = kernel->scalars[i].example;
    for (int i = 0; i < kernel->buffer_count; i++) {
        const user_buffer *buffer = &kernel->buffers[i];
        example->operands[i] =
            (example_operand){.dtype = buffer->dtype, .content = buffer->content};
        user_bound(kernel, i, problem->shape, &example->operands[i].bound);
        user_layout(kernel, i, problem->shape, &example->operands[i].layout);
    }
    for (int i = kernel->input_count; i < kernel->buffer_count; i++) {
        const int64_t middle = layout_count(&example->operands[i].layout) / 2;
        formula_values values = values_at(problem, example, i, middle);
        const double steps = formula_steps(&kernel->nodes, kernel->buffers[i].reference, &values);
        example->reference_cost = MAX(example->reference_cost, steps);
    }
}

double user_reference(const problem *problem, const example *example, int64_t index) {
    const user_kernel *kernel = user_kernel_of(problem);
    int output = kernel->input_count;
    while (index >= layout_count(&example->operands[output].layout))
        index -= layout_count(&example->operands[output++].layout);
    formula_values values = values_at(problem, example, output, index);
    values.turns_left = USER_MAX_REFERENCE_STEPS; /* Bounds may come from the data. */
    return formula_value(&kernel->nodes, kernel->buffers[output].reference, &values);
}
