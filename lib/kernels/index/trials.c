/* What tuning and benchmarks need of the index family. */
#include "kernels/index/index.h"

#include "select/example.h"
#include <inttypes.h>

void index_spread(const gpu_info *gpu, problem_list *list) {
    problem_list_add(list, "index f32 %" PRId64 "x256", large_array_elements(gpu) / 256);
}

void index_ragged(const problem *problem, problem_list *list) {
    static const char *const shapes[] = {"67x1040 length=131", "1031x16 length=5 indices=i32",
                                         "3x37x255 axis=1 length=11", "70001 length=1009",
                                         "33x77 axis=1 length=50 strides=50,1/77,1/77,1"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        problem_list_add(list, "index %s %s", vkern_dtype_name(problem->dtype), shapes[i]);
}

/* The indices that differ. */
static layout own_indices(const index_problem *of) {
    layout indices = index_layout_of(of, INDEX_INDICES);
    for (int axis = 0; axis < indices.ndim; axis++)
        if (indices.strides[axis] == 0)
            indices.shape[axis] = 1;
    return indices;
}

problem_cost index_cost(const problem *problem) {
    const index_problem *of = (const index_problem *)problem;
    const layout elements = index_layout_of(of, INDEX_ELEMENTS), indices = own_indices(of);
    const int64_t moved = layout_count(&elements) * dtype_bytes(problem->dtype);
    return (problem_cost){
        .bytes = (double)(2 * moved + layout_count(&indices) * dtype_bytes(index_type(of)))};
}

void index_describe(const problem *problem, example *example) {
    const index_problem *of = (const index_problem *)problem;
    example->operand_count = INDEX_OPERANDS;
    example->operands[INDEX_TABLE] =
        example_input(problem->dtype, index_layout_of(of, INDEX_TABLE), of->align);
    example->operands[INDEX_INDICES] = (example_operand){.dtype = index_type(of),
                                                         .layout = own_indices(of),
                                                         .content = EXAMPLE_SMALL_INTEGERS,
                                                         .bound = (uint32_t)of->length};
    example->operands[INDEX_ELEMENTS] =
        example_output(problem->dtype, index_layout_of(of, INDEX_ELEMENTS), of->align);
    example->scale = 1;
    example->reference_cost = 16;
}

double index_reference(const problem *problem, const example *example, int64_t index) {
    const index_problem *of = (const index_problem *)problem;
    const int axis = index_axis(of);
    const int64_t parts = dtype_parts(problem->dtype), element = index / parts;
    const layout indices = index_layout_of(of, INDEX_INDICES);
    layout table = index_layout_of(of, INDEX_TABLE);
    const int64_t step = table.strides[axis];
    table.shape[axis] = problem->shape[axis];
    table.strides[axis] = 0;
    const int64_t chosen =
        (int64_t)example_value(example, INDEX_INDICES, layout_offset_of(&indices, element));
    const int64_t offset = layout_offset_of(&table, element) + chosen * step;
    return example_value(example, INDEX_TABLE, offset * parts + index % parts);
}
