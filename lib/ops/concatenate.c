/* The public call that joins arrays. */
#include <vkern/index.h>

#include "kernels/map/map.h"

static vkern_status find_result(const encoder *encoder, const vkern_array *const *arrays,
                                size_t count, int axis, vkern_dtype *dtype, layout *shape) {
    *dtype = arrays[0]->view.dtype;
    *shape = arrays[0]->view.layout;
    for (size_t i = 1; i < count; i++) {
        if (!arrays[i])
            return FAIL(VKERN_ERROR_ARGUMENT, "arrays[%zu] is NULL", i);
        if (arrays[i]->storage->device != encoder->device)
            return FAIL(VKERN_ERROR_ARGUMENT, "arrays[%zu] is on another device", i);
        const layout *own = &arrays[i]->view.layout;
        layout across = *own;
        across.shape[axis] = shape->shape[axis];
        if (!layout_same_shape(&across, shape))
            return FAIL(VKERN_ERROR_SHAPE,
                        "arrays[0] has shape %s and arrays[%zu] has shape %s, which must agree in "
                        "all but axis %d",
                        text_of_shape(&arrays[0]->view.layout).text, i, text_of_shape(own).text,
                        axis);
        shape->shape[axis] += own->shape[axis];
        *dtype = vkern_dtype_promote(*dtype, arrays[i]->view.dtype);
    }
    return VKERN_OK;
}

/* Its span is no wider than it must be, so that copies to different parts need no barrier. */
static view part_of(const view *whole, int axis, int64_t start, int64_t length) {
    const view stretch = view_stretch(*whole, axis, start, length);
    view part = view_at(stretch.span.address, whole->dtype, &stretch.layout);
    part.span.in_scratch = whole->span.in_scratch;
    return part;
}

static vkern_status concatenate(encoder *encoder, const vkern_array *const *arrays, size_t count,
                                int wanted, vkern_array **out) {
    int axis = 0;
    vkern_dtype dtype = VKERN_F32;
    layout shape;
    view result;
    TRY(layout_find_axis(&arrays[0]->view.layout, wanted, &axis));
    TRY(find_result(encoder, arrays, count, axis, &dtype, &shape));
    TRY(call_output(encoder, dtype, &shape, out, &result));
    encoder->what = (operation){
        .kind = OPERATION_CONCATENATE, .many = arrays, .many_count = count, .details.axis = axis};
    for (size_t i = 0; i < count; i++)
        if (views_may_overlap(&arrays[i]->view, &result))
            TRY(encoder_redirect(encoder, &result, false));
    int64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        const view part = part_of(&result, axis, start, arrays[i]->view.layout.shape[axis]);
        map_copy(encoder, &arrays[i]->view, &part);
        start += part.layout.shape[axis];
    }
    return VKERN_OK;
}

vkern_status vkern_concatenate(const vkern_array *const *arrays, size_t count, int axis,
                               vkern_array **out) {
    REQUIRE_ARGUMENT(out);
    if (count == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: count is 0, and must be at least 1", __func__);
    REQUIRE_ARGUMENT(arrays);
    REQUIRE_ARGUMENT(arrays[0]);
    encoder call;
    call_begin(&call, arrays[0]->storage->device);
    return call_end(&call, __func__, concatenate(&call, arrays, count, axis, out));
}
