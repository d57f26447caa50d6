/* Scatter-add: a stable sort of the indices, and then sums over the runs of equal ones. Nothing
 * here is tuned, so the order of the additions depends on the indices alone. */
#include "kernels/index/index.h"

#include "base/numbers.h"
#include "kernels/sort/sort.h"

extern const gpu_shader shader_index_sum_32, shader_index_sum_64;

/* As in shaders/index/index_sum.comp. */
enum { CHUNK = 32, UNIT_BYTES = 16, CARRY_BYTES = 2 * UNIT_BYTES };

/* The grid's second operand, the indices in other kernels, is the carries. */
enum { CARRIES = INDEX_INDICES };

/* `kernel` has the first level's keys, order and values. */
static void record_levels(gpu_job *job, index_grid grid, grid_kernel kernel) {
    layout *values = &grid.of[INDEX_ELEMENTS], *carries = &grid.of[CARRIES];
    gpu_span *spans = kernel.spans, *carried = &kernel.spans[GRID_SIDE_OUTPUTS];
    while (values->shape[grid.axis] > CHUNK) {
        *carries = *values;
        carries->shape[grid.axis] = 2 * ceil_div(values->shape[grid.axis], CHUNK);
        *carries = layout_dense(carries->ndim, carries->shape);
        carried[0] = job_scratch(job, 4 * carries->shape[grid.axis]);
        carried[1] = job_scratch(job, CARRY_BYTES * layout_count(carries));
        index_grid_dispatch(job, &grid, &kernel);

        *values = *carries;
        spans[GRID_INDICES] = carried[0];
        spans[GRID_FROM] = carried[1];
        spans[GRID_ORDER] = carried[0] = carried[1] = (gpu_span){0};
        kernel.own_constants[1] = false;
    }
    index_grid_dispatch(job, &grid, &kernel);
}

vkern_status index_add(encoder *encoder, const view views[INDEX_OPERANDS], int axis) {
    const gpu_info *gpu = encoder->info;
    const vkern_dtype dtype = views[INDEX_TABLE].dtype;
    const index_problem problem = index_problem_of(views, axis);
    view indices = views[INDEX_INDICES], keys, sorted, order;
    indices.layout = layout_dense(1, &indices.layout.shape[axis]);
    TRY(encoder_scratch(encoder, VKERN_U32, &indices.layout, &keys));
    TRY(encoder_scratch(encoder, VKERN_U32, &indices.layout, &sorted));
    TRY(encoder_scratch(encoder, VKERN_U32, &indices.layout, &order));
    index_resolve(encoder, RESOLVE_KEYS, &indices, problem.length, keys.span);
    TRY(sort_along(encoder, &keys, 0, false, &sorted, &order));

    /* The sums of 16-bit floats take twice their room. */
    const int32_t most_bytes = dtype_widened(dtype) != dtype ? UNIT_BYTES / 2 : UNIT_BYTES;
    const index_grid grid = index_grid_of(&problem, MIN(index_widest_unit(&problem), most_bytes));
    record_levels(
        &encoder->job, grid,
        (grid_kernel){
            .shader = dtype_is_double(dtype) ? &shader_index_sum_64 : &shader_index_sum_32,
            .workgroup = workgroup_up_to(gpu, 128),
            .own_constants = {(int32_t)dtype_real(dtype), true},
            .cut_axis = grid.axis,
            .cut = CHUNK,
            .spans = {[GRID_INDICES] = sorted.span,
                      [GRID_ORDER] = order.span,
                      [GRID_FROM] = views[INDEX_ELEMENTS].span,
                      [GRID_TO] = views[INDEX_TABLE].span},
        });
    return VKERN_OK;
}
