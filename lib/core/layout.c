#include "core/layout.h"

#include "base/error.h"
#include "base/numbers.h"
#include "core/dtype.h"
#include <inttypes.h>

static int64_t magnitude(int64_t stride) {
    return stride == INT64_MIN ? INT64_MAX : imaxabs(stride);
}

layout layout_dense(int ndim, const int64_t *shape) {
    layout dense = {.ndim = ndim};
    int64_t stride = 1;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        dense.shape[axis] = shape[axis];
        dense.strides[axis] = stride;
        stride *= MAX(shape[axis], 1);
    }
    return dense;
}

vkern_status shape_check_size(vkern_dtype dtype, int ndim, const int64_t *shape) {
    int64_t bytes = (int64_t)vkern_dtype_size(dtype);
    for (int axis = 0; axis < ndim; axis++)
        bytes = saturating_product(bytes, MAX(shape[axis], 1));
    if (bytes < dtype_limit_gib(dtype) * GIB)
        return VKERN_OK;
    layout named = {.ndim = ndim};
    memcpy(named.shape, shape, (size_t)ndim * sizeof *shape);
    return FAIL(VKERN_ERROR_LIMIT,
                "the size of shape %s in %s %s the limit: such an array holds less than %d GiB",
                text_of_shape(&named).text, vkern_dtype_name(dtype),
                bytes == INT64_MAX ? "overflows, far past" : "is past", dtype_limit_gib(dtype));
}

vkern_status layout_from_caller(vkern_dtype dtype, int ndim, const size_t *shape, layout *result) {
    TRY(dtype_check(dtype));
    if (ndim < 0 || ndim > VKERN_MAX_DIMS)
        return FAIL(ndim < 0 ? VKERN_ERROR_ARGUMENT : VKERN_ERROR_LIMIT,
                    "ndim is %d, and an array has 0 to %d dimensions", ndim, VKERN_MAX_DIMS);
    if (ndim > 0 && !shape)
        return FAIL(VKERN_ERROR_ARGUMENT, "shape is NULL");
    int64_t lengths[VKERN_MAX_DIMS] = {0};
    for (int axis = 0; axis < ndim; axis++) {
        if (shape[axis] > INT64_MAX)
            return FAIL(VKERN_ERROR_LIMIT,
                        "shape[%d] is %zu, which overflows the limit: an array holds less than "
                        "8 GiB",
                        axis, shape[axis]);
        lengths[axis] = (int64_t)shape[axis];
    }
    TRY(shape_check_size(dtype, ndim, lengths));
    *result = layout_dense(ndim, lengths);
    return VKERN_OK;
}

vkern_status layout_find_axis(const layout *of, int64_t wanted, int *axis) {
    if (wanted < -of->ndim || wanted >= of->ndim)
        return FAIL(VKERN_ERROR_SHAPE, "axis %" PRId64 " is out of range for shape %s", wanted,
                    text_of_shape(of).text);
    *axis = (int)(wanted < 0 ? wanted + of->ndim : wanted);
    return VKERN_OK;
}

int64_t layout_count(const layout *of) {
    int64_t count = 1;
    for (int axis = 0; axis < of->ndim; axis++)
        count *= of->shape[axis];
    return count;
}

bool layout_is_dense(const layout *of) {
    int64_t stride = 1;
    for (int axis = of->ndim - 1; axis >= 0; axis--) {
        if (of->shape[axis] != 1 && of->strides[axis] != stride)
            return layout_count(of) == 0;
        stride *= of->shape[axis];
    }
    return true;
}

bool layout_same_shape(const layout *a, const layout *b) {
    return a->ndim == b->ndim && memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof(int64_t)) == 0;
}

bool layout_may_repeat(const layout *of) {
    int order[VKERN_MAX_DIMS];
    layout_memory_order(of, order);
    int64_t covered = 1;
    for (int i = of->ndim - 1; i >= 0; i--) {
        const int64_t length = of->shape[order[i]], stride = magnitude(of->strides[order[i]]);
        if (length > 1 && stride < covered)
            return layout_count(of) > 0;
        covered += MAX(length - 1, 0) * stride;
    }
    return false;
}

void layout_reach(const layout *of, int64_t *lowest, int64_t *highest) {
    const int64_t far = INT64_MAX / 1024;
    *lowest = *highest = 0;
    for (int axis = 0; axis < of->ndim; axis++) {
        const int64_t exact =
            saturating_product(MAX(of->shape[axis] - 1, 0), magnitude(of->strides[axis]));
        if (of->strides[axis] < 0)
            *lowest -= MIN(exact, far);
        else
            *highest += MIN(exact, far);
    }
}

int64_t layout_offset_of(const layout *of, int64_t index) {
    int64_t offset = 0;
    for (int axis = of->ndim - 1; axis >= 0; axis--) {
        offset += index % of->shape[axis] * of->strides[axis];
        index /= of->shape[axis];
    }
    return offset;
}

void layout_memory_order(const layout *of, int order[VKERN_MAX_DIMS]) {
    for (int axis = 0; axis < VKERN_MAX_DIMS; axis++)
        order[axis] = axis;
    for (int axis = 1; axis < of->ndim; axis++) {
        int at = axis;
        for (; at > 0 && magnitude(of->strides[order[at - 1]]) < magnitude(of->strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

layout layout_permuted(const layout *of, const int *order) {
    layout permuted = {.ndim = of->ndim};
    for (int axis = 0; axis < of->ndim; axis++) {
        permuted.shape[axis] = of->shape[order[axis]];
        permuted.strides[axis] = of->strides[order[axis]];
    }
    return permuted;
}

void layouts_merge_axes(layout *layouts, int count) {
    int kept = 0;
    for (int axis = 0; axis < layouts[0].ndim; axis++) {
        const int64_t length = layouts[0].shape[axis];
        if (length == 1)
            continue;
        bool joins = kept > 0;
        for (int i = 0; i < count && joins; i++)
            joins = layouts[i].strides[kept - 1] == layouts[i].strides[axis] * length;
        kept += !joins;
        for (int i = 0; i < count; i++) {
            layouts[i].shape[kept - 1] = joins ? layouts[i].shape[kept - 1] * length : length;
            layouts[i].strides[kept - 1] = layouts[i].strides[axis];
        }
    }
    for (int i = 0; i < count; i++) {
        if (kept == 0)
            layouts[i].shape[0] = layouts[i].strides[0] = 1;
        layouts[i].ndim = MAX(kept, 1);
    }
}

static int64_t length_from_last(const layout *of, int from_last) {
    return from_last < of->ndim ? of->shape[of->ndim - 1 - from_last] : 1;
}

bool layouts_common_shape(const layout *a, const layout *b, layout *common) {
    *common = (layout){.ndim = MAX(a->ndim, b->ndim)};
    for (int from_last = 0; from_last < common->ndim; from_last++) {
        const int64_t in_a = length_from_last(a, from_last), in_b = length_from_last(b, from_last);
        if (in_a != in_b && in_a != 1 && in_b != 1)
            return false;
        common->shape[common->ndim - 1 - from_last] = in_a == 1 ? in_b : in_a;
    }
    return true;
}

vkern_status layout_broadcast_into(layout *shape, const layout *other) {
    if (layout_same_shape(shape, other))
        return VKERN_OK;
    layout common;
    if (!layouts_common_shape(shape, other, &common))
        return FAIL(VKERN_ERROR_SHAPE, "shapes %s and %s do not broadcast",
                    text_of_shape(shape).text, text_of_shape(other).text);
    *shape = common;
    return VKERN_OK;
}

bool layout_broadcast(const layout *from, const layout *to, layout *result) {
    const int added = to->ndim - from->ndim;
    if (added < 0)
        return false;
    layout repeated = *to;
    for (int axis = 0; axis < to->ndim; axis++) {
        const int64_t length = axis < added ? 1 : from->shape[axis - added];
        if (length != 1 && length != to->shape[axis])
            return false;
        repeated.strides[axis] = length == 1 ? 0 : from->strides[axis - added];
    }
    *result = repeated;
    return true;
}

bool layout_reshape(const layout *from, layout *to) {
    if (layout_is_dense(from))
        return true;
    /* After merging, no new axis can straddle two old ones. */
    layout merged = *from;
    layouts_merge_axes(&merged, 1);
    int old = merged.ndim;
    int64_t left = 1, stride = 1;
    for (int axis = to->ndim - 1; axis >= 0; axis--) {
        if (left == 1 && to->shape[axis] != 1 && old > 0) {
            left = merged.shape[--old];
            stride = merged.strides[old];
        }
        if (left % to->shape[axis] != 0)
            return false;
        to->strides[axis] = stride;
        left /= to->shape[axis];
        stride *= to->shape[axis];
    }
    return true;
}

short_text text_of_shape(const layout *of) {
    short_text result = {"("};
    for (int axis = 0; axis < of->ndim; axis++)
        text_append(result.text, sizeof result.text, "%s%" PRId64, axis ? ", " : "",
                    of->shape[axis]);
    text_append(result.text, sizeof result.text, ")");
    return result;
}

int64_t layout_index_at(const layout *of, int64_t offset) {
    int order[VKERN_MAX_DIMS];
    int64_t lowest = 0, highest = 0, index = 0;
    layout_memory_order(of, order);
    layout_reach(of, &lowest, &highest);
    const layout dense = layout_dense(of->ndim, of->shape);
    int64_t rest = MAX(offset - lowest, 0);
    for (int i = 0; i < of->ndim; i++) {
        const int64_t stride = of->strides[order[i]], last = of->shape[order[i]] - 1;
        const int64_t steps = stride == 0 ? 0 : MIN(rest / imaxabs(stride), last);
        rest -= steps * imaxabs(stride);
        index += (stride < 0 ? last - steps : steps) * dense.strides[order[i]];
    }
    return layout_offset_of(of, index) == offset ? index : -1;
}

layout layout_with_channels_at_end(const layout *of) {
    int order[VKERN_MAX_DIMS] = {0};
    for (int axis = 1; axis < of->ndim; axis++)
        order[axis] = axis + 1 < of->ndim ? axis + 1 : 1;
    return layout_permuted(of, order);
}

layout layout_with_channels_at_1(const layout *of) {
    int order[VKERN_MAX_DIMS] = {0};
    for (int axis = 1; axis < of->ndim; axis++)
        order[axis] = axis > 1 ? axis - 1 : of->ndim - 1;
    return layout_permuted(of, order);
}

layout layout_channels_last(const layout *shape) {
    const layout turned = layout_with_channels_at_end(shape),
                 dense = layout_dense(turned.ndim, turned.shape);
    return layout_with_channels_at_1(&dense);
}

bool layout_is_channels_last(const layout *of) {
    const layout turned = layout_with_channels_at_end(of);
    return layout_is_dense(&turned);
}

layout layout_with_unit_axis(layout of, int axes_after) {
    const int place = of.ndim++ - axes_after;
    for (int axis = of.ndim - 1; axis > place; axis--) {
        of.shape[axis] = of.shape[axis - 1];
        of.strides[axis] = of.strides[axis - 1];
    }
    of.shape[place] = 1;
    of.strides[place] = 0;
    return of;
}

bool layouts_lie_alike(const layout *a, const layout *b) {
    bool same = layout_same_shape(a, b);
    for (int axis = 0; same && axis < a->ndim; axis++)
        same = a->shape[axis] == 1 || a->strides[axis] == b->strides[axis];
    return same;
}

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

layout layout_without_axis(layout of, int axis) {
    return spliced(&of, axis, 1, &(layout){0});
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
