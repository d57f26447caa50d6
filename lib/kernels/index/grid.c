/* Dispatching the shaders that are built on shaders/include/index_grid.glsl. */
#include "kernels/index/index.h"

#include "base/numbers.h"

enum { PUSHED_AXES = 3, AXIS_WORDS = 4 };

index_grid index_grid_of(const index_problem *problem, int32_t unit_bytes) {
    const int64_t in_unit = unit_bytes / dtype_bytes(problem->base.dtype);
    const int last = problem->base.ndim - 1;
    index_grid grid = {
        .unit_bytes = unit_bytes, .axis = index_axis(problem), .table_length = problem->length};
    for (int i = 0; i < INDEX_OPERANDS; i++) {
        grid.of[i] = index_layout_of(problem, i);
        grid.of[i].shape[last] /= in_unit;
        for (int axis = 0; axis < last && i != INDEX_INDICES; axis++)
            grid.of[i].strides[axis] /= in_unit;
    }
    return grid;
}

void index_grid_dispatch(gpu_job *job, const index_grid *grid, grid_kernel *kernel) {
    const layout *shape = &grid->of[INDEX_ELEMENTS];
    struct {
        uint32_t invocations, table_length, cut_length;
        uint32_t axes[VKERN_MAX_DIMS * AXIS_WORDS];
    } arguments = {1, (uint32_t)grid->table_length, (uint32_t)shape->shape[kernel->cut_axis], {0}};
    uint32_t *word = arguments.axes;
    for (int axis = 0; axis < shape->ndim; axis++) {
        for (int i = 0; i < INDEX_OPERANDS; i++)
            *word++ = (uint32_t)grid->of[i].strides[axis];
        *word = (uint32_t)ceil_div(shape->shape[axis], axis == kernel->cut_axis ? kernel->cut : 1);
        arguments.invocations *= *word++;
    }
    if (shape->ndim > PUSHED_AXES)
        kernel->spans[0] = job_table(job, arguments.axes, AXIS_WORDS * shape->ndim);

    const int32_t *own = kernel->own_constants;
    const int32_t size = __builtin_ctz((unsigned)grid->unit_bytes);
    const int32_t constants[] = {
        kernel->workgroup, size, shape->ndim, grid->axis, own[0], own[1], own[2], own[3]};
    job_dispatch(job, &(gpu_dispatch){
                          .shader = kernel->shader,
                          .groups = ceil_div(arguments.invocations, kernel->workgroup),
                          .constants = constants,
                          .constant_bytes = sizeof constants,
                          .spans = kernel->spans,
                          .input_count = GRID_TO,
                          .output_count = GRID_SPANS - GRID_TO,
                          .arguments = &arguments,
                          .argument_bytes = sizeof(uint32_t[3 + PUSHED_AXES * AXIS_WORDS]),
                      });
}
