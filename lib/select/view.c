#include "select/view.h"

view view_at(uint64_t address, vkern_dtype dtype, const layout *of) {
    view result = {.dtype = dtype, .layout = *of, .span = span_of(address, 0)};
    if (layout_count(of) > 0) {
        int64_t lowest = 0, highest = 0;
        layout_reach(of, &lowest, &highest);
        result.span.begin += (uint64_t)(lowest * dtype_bytes(dtype));
        result.span.end += (uint64_t)((highest + 1) * dtype_bytes(dtype));
    }
    return result;
}

view view_of_part(const view *of, int part) {
    view parts = *of;
    parts.dtype = dtype_real(of->dtype);
    for (int axis = 0; axis < parts.layout.ndim; axis++)
        parts.layout.strides[axis] *= 2;
    return view_advanced(parts, part);
}

view view_part(const view *whole, int axis, int64_t first, int64_t count) {
    const view stretch = view_stretch(*whole, axis, first, count);
    view part = view_at(stretch.span.address, whole->dtype, &stretch.layout);
    part.span.in_scratch = whole->span.in_scratch;
    return part;
}
