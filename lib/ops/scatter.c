/* The public calls that write by indices. */
#include "kernels/index/index.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

static void store_last(encoder *encoder, const view *views, const view *dense_indices, int axis) {
    const layout *values = &views[INDEX_ELEMENTS].layout;
    const int64_t length = views[INDEX_TABLE].layout.shape[axis];
    gpu_span last_positions = {0};
    if (values->shape[axis] > 1 && values->strides[axis] != 0) {
        last_positions = job_scratch(&encoder->job, 4 * length);
        index_resolve(encoder, RESOLVE_CLEAR, dense_indices, length, last_positions);
        index_resolve(encoder, RESOLVE_CLAIM, dense_indices, length, last_positions);
    }
    index_scatter(encoder, views, axis, last_positions);
}

static vkern_status scatter(encoder *encoder, const vkern_array *values, const vkern_array *indices,
                            int wanted, bool adds, vkern_array *target) {
    view views[INDEX_OPERANDS], *table = &views[INDEX_TABLE], *elements = &views[INDEX_ELEMENTS];
    view chosen = indices->view;
    int axis = 0;
    layout shape;
    TRY(call_target(encoder, target, table));
    TRY(layout_find_axis(&table->layout, wanted, &axis));
    encoder->what = (operation){.kind = adds ? OPERATION_SCATTER_ADD : OPERATION_SCATTER,
                                .inputs = {values, indices, target},
                                .details.axis = axis};
    const int64_t length = table->layout.shape[axis];
    TRY(index_check(encoder, indices, length, layout_count(&chosen.layout) > 0));
    TRY(shape_with_axes_replaced(&table->layout, axis, 1, &chosen.layout, &shape));
    TRY(shape_check_size(table->dtype, shape.ndim, shape.shape));
    TRY(index_take_values(encoder, values, table, &shape, elements));
    if (layout_count(&shape) == 0)
        return index_only_check(encoder, chosen, length);
    if (!layout_join_axes(&elements->layout, axis, chosen.layout.ndim)) {
        TRY(encoder_pack(encoder, elements));
        layout_join_axes(&elements->layout, axis, chosen.layout.ndim);
    }
    if (!layout_is_dense(&chosen.layout) || views_may_overlap(&chosen, table))
        TRY(encoder_pack(encoder, &chosen));
    views[INDEX_INDICES] = indices_along(&chosen, &elements->layout, axis);
    if (adds)
        return index_add(encoder, views, axis);
    store_last(encoder, views, &chosen, axis);
    return VKERN_OK;
}

static vkern_status run_scatter(const char *function, const vkern_array *values,
                                const vkern_array *indices, int axis, bool adds,
                                vkern_array *target) {
    const char *missing = !values ? "values" : !indices ? "indices" : "target";
    if (!values || !indices || !target)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: %s is NULL", function, missing);
    encoder call;
    call_begin(&call, target->storage->device);
    return call_end(&call, function, scatter(&call, values, indices, axis, adds, target));
}

vkern_status vkern_scatter(const vkern_array *values, const vkern_array *indices, int axis,
                           vkern_array *target) {
    return run_scatter(__func__, values, indices, axis, false, target);
}

vkern_status vkern_scatter_add(const vkern_array *values, const vkern_array *indices, int axis,
                               vkern_array *target) {
    return run_scatter(__func__, values, indices, axis, true, target);
}

static vkern_status one_hot(encoder *encoder, const vkern_array *indices, size_t classes,
                            vkern_dtype dtype, vkern_array **out) {
    view views[INDEX_OPERANDS] = {[INDEX_INDICES] = indices->view};
    view *result = &views[INDEX_TABLE], *chosen = &views[INDEX_INDICES];
    view *ones = &views[INDEX_ELEMENTS];
    const int axis = chosen->layout.ndim;
    layout row, shape;
    TRY(layout_from_caller(dtype, 1, &classes, &row));
    TRY(index_check(encoder, indices, row.shape[0], layout_count(&chosen->layout) > 0));
    TRY(shape_with_axes_replaced(&chosen->layout, axis, 0, &row, &shape));
    TRY(call_output(encoder, dtype, &shape, out, result));
    if (layout_count(&shape) == 0)
        return VKERN_OK;
    if (views_may_overlap(chosen, result))
        TRY(encoder_pack(encoder, chosen));
    TRY(map_fill(encoder, result, 0));
    TRY(encoder_scratch(encoder, dtype, &(layout){0}, ones));
    TRY(map_fill(encoder, ones, 1));
    layout_join_axes(&chosen->layout, axis, 0);
    layout_broadcast(&ones->layout, &chosen->layout, &ones->layout);
    index_scatter(encoder, views, axis, (gpu_span){0});
    return VKERN_OK;
}

vkern_status vkern_one_hot(const vkern_array *indices, size_t classes, vkern_dtype dtype,
                           vkern_array **out) {
    REQUIRE_ARGUMENT(indices);
    REQUIRE_ARGUMENT(out);
    encoder call;
    call_begin(&call, indices->storage->device);
    return call_end(&call, __func__, one_hot(&call, indices, classes, dtype, out));
}
