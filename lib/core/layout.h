/* Shapes and strides, apart from any memory. */
#ifndef CORE_LAYOUT_H
#define CORE_LAYOUT_H

#include "base/text.h"
#include <vkern/array.h>

typedef struct layout {
    int ndim;
    int64_t shape[VKERN_MAX_DIMS];
    int64_t strides[VKERN_MAX_DIMS]; /* in elements */
} layout;

/* Row-major. The shape must have passed shape_check_size. */
layout layout_dense(int ndim, const int64_t *shape);

/* Refuses a shape past dtype_limit_gib, without overflowing. Empty axes count as 1. */
vkern_status shape_check_size(vkern_dtype dtype, int ndim, const int64_t *shape);

/* Checks what a caller passed, and makes it a row-major layout. */
vkern_status layout_from_caller(vkern_dtype dtype, int ndim, const size_t *shape, layout *result);

/* Sets *axis to a number from 0, where negative ones count from the last. */
vkern_status layout_find_axis(const layout *of, int64_t wanted, int *axis);

int64_t layout_count(const layout *of);
bool layout_is_dense(const layout *of);
bool layout_same_shape(const layout *a, const layout *b);
bool layouts_lie_alike(const layout *a, const layout *b); /* with the same strides too */

/* False only if all elements are sure to lie in different places. */
bool layout_may_repeat(const layout *of);

/* The lowest and the highest offset of an element, from the first. They saturate. */
void layout_reach(const layout *of, int64_t *lowest, int64_t *highest);

/* The offset of the element with this row-major index. */
int64_t layout_offset_of(const layout *of, int64_t index);

/* The reverse, for a layout whose elements do not repeat. -1 if none lies there. */
int64_t layout_index_at(const layout *of, int64_t offset);

/* The axes from the longest stride to the shortest; equal ones stay in order. */
void layout_memory_order(const layout *of, int order[VKERN_MAX_DIMS]);

layout layout_permuted(const layout *of, const int *order);

/* For at least two axes. The first moves axis 1 to the end, and the second moves the last one
 * there. */
layout layout_with_channels_at_end(const layout *of);
layout layout_with_channels_at_1(const layout *of);

/* The same shape, dense, with axis 1 as the fastest; and whether it lies so. */
layout layout_channels_last(const layout *shape);
bool layout_is_channels_last(const layout *of);

/* Inserts an axis of length 1 with this many after it. */
layout layout_with_unit_axis(layout of, int axes_after);

layout layout_without_axis(layout of, int axis);

/* Drops the axes of length 1 from layouts of one shape, and joins the neighbours that are
 * contiguous in all of them. One axis always remains. */
void layouts_merge_axes(layout *layouts, int count);

/* NumPy's rules. The first gives a shape that both broadcast to, without strides. */
bool layouts_common_shape(const layout *a, const layout *b, layout *common);
bool layout_broadcast(const layout *from, const layout *to, layout *result);

/* Makes *shape one that both broadcast to, or fails with both in the message. */
vkern_status layout_broadcast_into(layout *shape, const layout *other);

/* The strides that give the same elements the shape of *to. False if there are none. */
bool layout_reshape(const layout *from, layout *to);

/* `count` axes from `first` on are replaced by those of `with`. Each axis keeps its stride. */
vkern_status shape_with_axes_replaced(const layout *of, int first, int count, const layout *with,
                                      layout *result);

/* Makes one axis of `count` from `first` on. False, with no change, if the strides forbid it. */
bool layout_join_axes(layout *of, int first, int count);

/* Such as "(2, 3)". */
short_text text_of_shape(const layout *of);

#endif
