/* Affine functions of a nest's coordinates. */
#include "kernels/nest/nest.h"

#include "base/numbers.h"
#include <inttypes.h>

static int64_t length_of_axis(const nest *of, int axis) {
    if (axis < VKERN_MAX_DIMS)
        return axis < of->base.ndim ? of->base.shape[axis] : 1;
    return axis - VKERN_MAX_DIMS < of->computed_count ? of->computed[axis - VKERN_MAX_DIMS].length
                                                      : 1;
}

affine affine_sum(affine a, const affine *b, int64_t factor) {
    a.offset += b->offset * factor;
    for (int axis = 0; axis < NEST_AXES; axis++)
        a.strides[axis] = (int32_t)(a.strides[axis] + b->strides[axis] * factor);
    return a;
}

affine affine_dense(const nest *of, unsigned axes) {
    affine index = {0};
    int64_t stride = 1;
    for (int axis = of->base.ndim; axis-- > 0;)
        if (axes >> axis & 1 && of->base.shape[axis] > 1) {
            index.strides[axis] = (int32_t)stride;
            stride *= of->base.shape[axis];
        }
    return index;
}

void affine_range(const nest *of, const affine *index, int64_t *least, int64_t *most) {
    *least = *most = index->offset;
    for (int axis = 0; axis < NEST_AXES; axis++)
        if (index->strides[axis])
            *(index->strides[axis] < 0 ? least : most) +=
                index->strides[axis] * (length_of_axis(of, axis) - 1);
}

bool affine_covers(const nest *of, const affine *index, int64_t count) {
    int64_t covered = 1;
    for (int round = 0; round < of->base.ndim; round++)
        for (int axis = 0; axis < of->base.ndim; axis++)
            covered *= imaxabs(index->strides[axis]) == covered ? of->base.shape[axis] : 1;
    return covered == count;
}

/* An axis that runs through several lines may be made of two, one within a line and one across. */
static void ask_for_split(nest *of, const affine *index, int64_t length) {
    for (int axis = 0; axis < of->base.ndim && !of->is_past_limits; axis++) {
        const int64_t stride = imaxabs(index->strides[axis]), extent = of->base.shape[axis];
        const int64_t inner = stride && length % stride == 0 ? length / stride : 1;
        if (inner > 1 && inner < extent && extent % inner == 0) {
            of->axis_to_split = axis;
            of->inner_length = inner;
        }
    }
    nest_fail(of);
}

affine affine_divide(nest *of, affine *index, int64_t length) {
    affine rest = {.offset = index->offset % length};
    for (int axis = 0; axis < NEST_AXES; axis++) {
        int64_t stride = index->strides[axis] % length;
        const int64_t end = rest.offset + stride * (length_of_axis(of, axis) - 1);
        if (end < 0 || end >= length)
            stride += stride > 0 ? -length : length;
        rest.strides[axis] = (int32_t)stride;
    }
    int64_t least = 0, most = 0;
    affine_range(of, &rest, &least, &most);
    if (least < 0 || most >= length) {
        ask_for_split(of, index, length);
        return *index = (affine){0};
    }
    index->offset /= length;
    for (int axis = 0; axis < NEST_AXES; axis++)
        index->strides[axis] =
            (int32_t)(((int64_t)index->strides[axis] - rest.strides[axis]) / length);
    return rest;
}

affine affine_through(nest *of, affine index, const layout *elements) {
    layout merged = *elements;
    layouts_merge_axes(&merged, 1);
    affine offset = {0};
    for (int axis = merged.ndim - 1; axis > 0; axis--) {
        const affine coordinate = affine_divide(of, &index, merged.shape[axis]);
        offset = affine_sum(offset, &coordinate, merged.strides[axis]);
    }
    return affine_sum(offset, &index, merged.strides[0]);
}
