/* Elements as kernels see them. */
#ifndef SELECT_VIEW_H
#define SELECT_VIEW_H

#include "core/dtype.h"
#include "core/layout.h"
#include "gpu/job.h"

/* Elements in an operand's memory or in a job's scratch. It owns nothing, and all zeros is an
 * operand that is not given. */
typedef struct view {
    vkern_dtype dtype;
    layout layout;
    gpu_span span; /* its address is the first element's */
} view;

view view_at(uint64_t address, vkern_dtype dtype, const layout *of);

static inline int64_t view_bytes(const view *of) {
    return layout_count(&of->layout) * dtype_bytes(of->dtype);
}

/* True also for views that interleave without sharing an element. */
static inline bool views_may_overlap(const view *a, const view *b) {
    return a->span.in_scratch == b->span.in_scratch && a->span.begin < b->span.end &&
           b->span.begin < a->span.end;
}

/* The same elements of memory in the same order, if their types have one size. */
static inline bool views_lie_alike(const view *a, const view *b) {
    return a->span.address == b->span.address && a->span.in_scratch == b->span.in_scratch &&
           layouts_lie_alike(&a->layout, &b->layout);
}

static inline bool views_are_same(const view *a, const view *b) {
    return a->dtype == b->dtype && views_lie_alike(a, b);
}

/* The real parts of a complex view for 0, and the imaginary ones for 1. */
view view_of_part(const view *of, int part);

/* The same memory, with the first element so many further on. */
static inline view view_advanced(view of, int64_t elements) {
    of.span = span_advanced(of.span, elements * dtype_bytes(of.dtype));
    return of;
}

/* So many elements along an axis, from `first` on. Its span is as wide as the whole view's. */
static inline view view_stretch(view of, int axis, int64_t first, int64_t count) {
    of.layout.shape[axis] = count;
    return view_advanced(of, first * of.layout.strides[axis]);
}

/* The same with a span that is no wider than it must be, so that writes to different parts need no
 * barrier. */
view view_part(const view *whole, int axis, int64_t first, int64_t count);

/* The largest of 1, 2, 4, 8 and 16 that divides the address. */
static inline int64_t alignment_of(uint64_t address) {
    const uint64_t capped = address | 16;
    return (int64_t)(capped & (0 - capped));
}

#endif
