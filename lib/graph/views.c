/* The public calls that make views. */
#include "graph/array.h"

#include "base/error.h"
#include "base/numbers.h"
#include <inttypes.h>

/* The one place that keeps views inside their memory: shaders check no bounds. */
static vkern_status make_view(const vkern_array *base, int64_t offset, layout wanted,
                              vkern_array **made) {
    const int64_t element_bytes = dtype_bytes(base->dtype);
    const int64_t stored = base->storage->bytes / element_bytes;
    const bool is_empty = layout_count(&wanted) == 0;
    /* A stride that is never taken may be anything, so it must not reach any arithmetic. */
    for (int axis = 0; axis < wanted.ndim; axis++)
        if ((is_empty || wanted.shape[axis] == 1) &&
            (wanted.strides[axis] < -stored || wanted.strides[axis] > stored))
            wanted.strides[axis] = 0;
    if (is_empty)
        offset = 0;

    const int64_t first = base->offset / element_bytes;
    int64_t lowest = 0, highest = 0;
    layout_reach(&wanted, &lowest, &highest);
    if (!is_empty && (offset < -(first + lowest) || offset >= stored - (first + highest)))
        return FAIL(VKERN_ERROR_SHAPE,
                    "a view of shape %s with these strides at offset %" PRId64
                    " reaches outside the %" PRId64 " elements of its base",
                    text_of_shape(&wanted).text, offset, stored);
    return array_share_as(base, offset, &wanted, made);
}

vkern_status vkern_array_view(const vkern_array *base, ptrdiff_t offset, int ndim,
                              const size_t *shape, const ptrdiff_t *strides, vkern_array **view) {
    REQUIRE_ARGUMENT(base);
    REQUIRE_ARGUMENT(view);
    layout wanted;
    TRY(error_in(__func__, layout_from_caller(base->dtype, ndim, shape, &wanted)));
    for (int axis = 0; strides && axis < ndim; axis++)
        wanted.strides[axis] = strides[axis];
    return error_in(__func__, make_view(base, offset, wanted, view));
}

static bool slice_fits(size_t length, size_t start, size_t count, ptrdiff_t step) {
    if (count == 0)
        return start <= length;
    if (start >= length)
        return false;
    const size_t room = step > 0 ? length - 1 - start : start;
    return count - 1 <= room / (step > 0 ? (size_t)step : 0 - (size_t)step);
}

vkern_status vkern_array_slice(const vkern_array *base, int axis, size_t start, size_t count,
                               ptrdiff_t step, vkern_array **view) {
    REQUIRE_ARGUMENT(base);
    REQUIRE_ARGUMENT(view);
    layout wanted = base->layout;
    TRY(error_in(__func__, layout_find_axis(&wanted, axis, &axis)));
    if (step == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: step is 0", __func__);
    if (!slice_fits(base->shape[axis], start, count, step))
        return FAIL(VKERN_ERROR_SHAPE,
                    "%s: start %zu, count %zu and step %td reach outside axis %d of shape %s",
                    __func__, start, count, step, axis, text_of_shape(&wanted).text);
    const int64_t offset = (int64_t)start * wanted.strides[axis];
    wanted.shape[axis] = (int64_t)count;
    if (count > 1)
        wanted.strides[axis] *= step;
    return error_in(__func__, make_view(base, offset, wanted, view));
}

vkern_status vkern_array_transpose(const vkern_array *base, const int *axes, vkern_array **view) {
    REQUIRE_ARGUMENT(base);
    REQUIRE_ARGUMENT(view);
    const layout *from = &base->layout;
    int order[VKERN_MAX_DIMS] = {0};
    unsigned taken = 0;
    for (int i = 0; i < from->ndim; i++) {
        TRY(error_in(__func__, layout_find_axis(from, axes ? axes[i] : -1 - i, &order[i])));
        if (taken >> order[i] & 1)
            return FAIL(VKERN_ERROR_SHAPE, "%s: axis %d is named twice", __func__, order[i]);
        taken |= 1U << order[i];
    }
    return error_in(__func__, make_view(base, 0, layout_permuted(from, order), view));
}

vkern_status vkern_array_reshape(const vkern_array *base, int ndim, const size_t *shape,
                                 vkern_array **view) {
    REQUIRE_ARGUMENT(base);
    REQUIRE_ARGUMENT(view);
    const layout *from = &base->layout;
    layout wanted;
    TRY(error_in(__func__, layout_from_caller(base->dtype, ndim, shape, &wanted)));
    if (layout_count(&wanted) != layout_count(from))
        return FAIL(VKERN_ERROR_SHAPE, "%s: shapes %s and %s differ in their count of elements",
                    __func__, text_of_shape(from).text, text_of_shape(&wanted).text);
    if (!layout_reshape(from, &wanted))
        return FAIL(VKERN_ERROR_SHAPE, "%s: no strides give this view the shape %s; copy it first",
                    __func__, text_of_shape(&wanted).text);
    return error_in(__func__, make_view(base, 0, wanted, view));
}

vkern_status vkern_array_broadcast(const vkern_array *base, int ndim, const size_t *shape,
                                   vkern_array **view) {
    REQUIRE_ARGUMENT(base);
    REQUIRE_ARGUMENT(view);
    layout wanted;
    TRY(error_in(__func__, layout_from_caller(base->dtype, ndim, shape, &wanted)));
    if (!layout_broadcast(&base->layout, &wanted, &wanted))
        return FAIL(VKERN_ERROR_SHAPE, "%s: shape %s does not broadcast to %s", __func__,
                    text_of_shape(&base->layout).text, text_of_shape(&wanted).text);
    return error_in(__func__, make_view(base, 0, wanted, view));
}

/* No array has these shapes yet, so they may have any size. */
static vkern_status take_lengths(int ndim, const size_t *lengths, layout *shape) {
    if (ndim < 0 || ndim > VKERN_MAX_DIMS || (ndim > 0 && !lengths))
        return layout_from_caller(VKERN_BOOL, ndim, lengths, shape);
    shape->ndim = ndim;
    for (int axis = 0; axis < ndim; axis++)
        shape->shape[axis] = (int64_t)lengths[axis];
    return VKERN_OK;
}

vkern_status vkern_shape_broadcast(int ndim, const size_t *shape, int *common_ndim,
                                   size_t *common) {
    REQUIRE_ARGUMENT(common_ndim);
    REQUIRE_ARGUMENT(common);
    layout both = {0}, other = {0};
    TRY(error_in(__func__, take_lengths(*common_ndim, common, &both)));
    TRY(error_in(__func__, take_lengths(ndim, shape, &other)));
    TRY(error_in(__func__, layout_broadcast_into(&both, &other)));
    *common_ndim = both.ndim;
    for (int axis = 0; axis < both.ndim; axis++)
        common[axis] = (size_t)both.shape[axis];
    return VKERN_OK;
}

static vkern_status take_part(const vkern_array *base, int part, vkern_array **made) {
    if (!dtype_is_complex(base->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "base has type %s, and must be complex",
                    vkern_dtype_name(base->dtype));
    const view parts = view_of_part(&(view){base->dtype, base->layout, {0}}, 0);
    return array_share_as(&(vkern_array){base->storage, parts.dtype, .offset = base->offset}, part,
                          &parts.layout, made);
}

vkern_status vkern_array_real(const vkern_array *base, vkern_array **view) {
    REQUIRE_ARGUMENT(base);
    REQUIRE_ARGUMENT(view);
    return error_in(__func__, take_part(base, 0, view));
}

vkern_status vkern_array_imag(const vkern_array *base, vkern_array **view) {
    REQUIRE_ARGUMENT(base);
    REQUIRE_ARGUMENT(view);
    return error_in(__func__, take_part(base, 1, view));
}

vkern_status vkern_array_reinterpret(const vkern_array *base, vkern_dtype dtype,
                                     vkern_array **view) {
    REQUIRE_ARGUMENT(base);
    REQUIRE_ARGUMENT(view);
    TRY(error_in(__func__, dtype_check(dtype)));
    if (dtype_bytes(dtype) != dtype_bytes(base->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "%s: %s and %s differ in size", __func__,
                    vkern_dtype_name(base->dtype), vkern_dtype_name(dtype));
    vkern_array elements = *base;
    elements.dtype = dtype;
    return error_in(__func__, array_share(&elements, view));
}
