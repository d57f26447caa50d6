/* The public calls that gather. */
#include "kernels/index/index.h"

void index_gather(encoder *encoder, const view views[INDEX_OPERANDS], int axis) {
    const index_problem problem = index_problem_of(views, axis);
    encoder_launch(encoder, &problem.base,
                   &(operands){.spans = {views[0].span, views[1].span, views[2].span}});
}

/* Takes the axis and the inputs as they are. */
static vkern_status take_inputs(const encoder *encoder, const vkern_array *array,
                                const vkern_array *indices, int wanted, view *views, int *axis) {
    views[INDEX_TABLE] = array->view;
    views[INDEX_INDICES] = indices->view;
    TRY(layout_find_axis(&array->view.layout, wanted, axis));
    return index_check(encoder, indices, array->view.layout.shape[*axis],
                       layout_count(&indices->view.layout) > 0);
}

static bool result_overlaps(const view *views) {
    return views_may_overlap(&views[INDEX_ELEMENTS], &views[INDEX_TABLE]) ||
           views_may_overlap(&views[INDEX_ELEMENTS], &views[INDEX_INDICES]);
}

static vkern_status gather(encoder *encoder, const vkern_array *array, const vkern_array *indices,
                           int wanted, vkern_array **out) {
    view views[INDEX_OPERANDS], *chosen = &views[INDEX_INDICES], *result = &views[INDEX_ELEMENTS];
    int axis = 0;
    TRY(take_inputs(encoder, array, indices, wanted, views, &axis));
    encoder->what =
        (operation){.kind = OPERATION_GATHER, .inputs = {array, indices}, .details.axis = axis};
    const int index_axes = chosen->layout.ndim;
    layout shape;
    TRY(shape_with_axes_replaced(&array->view.layout, axis, 1, &chosen->layout, &shape));
    TRY(call_output(encoder, array->view.dtype, &shape, out, result));
    if (layout_count(&shape) == 0)
        return index_only_check(encoder, *chosen, array->view.layout.shape[axis]);
    if (result_overlaps(views) || !layout_join_axes(&result->layout, axis, index_axes)) {
        TRY(encoder_redirect(encoder, result, false));
        layout_join_axes(&result->layout, axis, index_axes);
    }
    if (!layout_is_dense(&chosen->layout))
        TRY(encoder_pack(encoder, chosen));
    *chosen = indices_along(chosen, &result->layout, axis);
    index_gather(encoder, views, axis);
    return VKERN_OK;
}

static vkern_status gather_along(encoder *encoder, const vkern_array *array,
                                 const vkern_array *indices, int wanted, vkern_array **out) {
    view views[INDEX_OPERANDS];
    int axis = 0;
    TRY(take_inputs(encoder, array, indices, wanted, views, &axis));
    encoder->what = (operation){
        .kind = OPERATION_GATHER_ALONG, .inputs = {array, indices}, .details.axis = axis};
    layout *table = &views[INDEX_TABLE].layout, *chosen = &views[INDEX_INDICES].layout;
    layout shape, across = *table;
    across.shape[axis] = 1;
    if (table->ndim != chosen->ndim || !layouts_common_shape(&across, chosen, &shape))
        return FAIL(VKERN_ERROR_SHAPE,
                    "array has shape %s and indices has shape %s; they must have as many axes, and "
                    "broadcast in all but axis %d",
                    text_of_shape(table).text, text_of_shape(chosen).text, axis);
    TRY(call_output(encoder, array->view.dtype, &shape, out, &views[INDEX_ELEMENTS]));
    if (layout_count(&shape) == 0)
        return index_only_check(encoder, indices->view, table->shape[axis]);
    if (result_overlaps(views))
        TRY(encoder_redirect(encoder, &views[INDEX_ELEMENTS], false));
    layout_broadcast(chosen, &shape, chosen);
    shape.shape[axis] = table->shape[axis];
    layout_broadcast(table, &shape, table);
    index_gather(encoder, views, axis);
    return VKERN_OK;
}

vkern_status vkern_gather(const vkern_array *array, const vkern_array *indices, int axis,
                          vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(indices);
    REQUIRE_ARGUMENT(out);
    encoder call;
    call_begin(&call, array->storage->device);
    return call_end(&call, __func__, gather(&call, array, indices, axis, out));
}

vkern_status vkern_gather_along(const vkern_array *array, const vkern_array *indices, int axis,
                                vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(indices);
    REQUIRE_ARGUMENT(out);
    encoder call;
    call_begin(&call, array->storage->device);
    return call_end(&call, __func__, gather_along(&call, array, indices, axis, out));
}
