/* Bringing the arguments of a call into the three operands of an index problem. */
#include "kernels/index/index.h"

static layout spliced(const layout *of, int first, int count, const layout *with) {
    layout result = {.ndim = of->ndim - count + with->ndim};
    for (int axis = 0; axis < result.ndim; axis++) {
        const bool is_new = axis >= first && axis < first + with->ndim;
        const int own = axis < first ? axis : is_new ? axis - first : axis - with->ndim + count;
        result.shape[axis] = (is_new ? with : of)->shape[own];
        result.strides[axis] = (is_new ? with : of)->strides[own];
    }
    return result;
}

vkern_status shape_with_axes_replaced(const layout *of, int first, int count, const layout *with,
                                      layout *result) {
    const int ndim = of->ndim - count + with->ndim;
    if (ndim > VKERN_MAX_DIMS)
        return FAIL(VKERN_ERROR_LIMIT, "the result would have %d axes, and the limit is %d", ndim,
                    VKERN_MAX_DIMS);
    *result = spliced(of, first, count, with);
    return VKERN_OK;
}

bool layout_join_axes(layout *of, int first, int count) {
    layout joined = {.ndim = count};
    for (int axis = 0; axis < count; axis++) {
        joined.shape[axis] = of->shape[first + axis];
        joined.strides[axis] = of->strides[first + axis];
    }
    layouts_merge_axes(&joined, 1);
    if (joined.ndim == 1)
        *of = spliced(of, first, count, &joined);
    return joined.ndim == 1;
}

view indices_along(const view *dense, const layout *shape, int axis) {
    view repeated = {.dtype = dense->dtype, .layout = *shape, .span = dense->span};
    for (int i = 0; i < shape->ndim; i++)
        repeated.layout.strides[i] = i == axis;
    return repeated;
}

vkern_status index_take_values(encoder *encoder, const vkern_array *values, const view *target,
                               const layout *shape, view *taken) {
    TRY(call_check_input(encoder, "values", values, target->dtype));
    *taken = values->view;
    if (views_may_overlap(taken, target))
        TRY(encoder_pack(encoder, taken));
    if (!layout_broadcast(&taken->layout, shape, &taken->layout))
        return FAIL(VKERN_ERROR_SHAPE,
                    "values has shape %s, which does not broadcast to %s, the shape of what is "
                    "chosen",
                    text_of_shape(&values->view.layout).text, text_of_shape(shape).text);
    return VKERN_OK;
}
