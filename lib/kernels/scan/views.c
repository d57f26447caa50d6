/* From views to a problem. */
#include "kernels/scan/scan.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

/* A transposed view is row-major in some order of its axes, and taking them so saves copies. */
static void follow_memory_order(view *input, view *result, int *axis) {
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&result->layout, order);
    input->layout = layout_permuted(&input->layout, order);
    result->layout = layout_permuted(&result->layout, order);
    int moved = 0;
    while (order[moved] != *axis)
        moved++;
    *axis = moved;
}

vkern_status scan_along(encoder *encoder, scan_op op, const view *input, int axis,
                        const view *result) {
    if (layout_count(&input->layout) == 0)
        return VKERN_OK;
    view from = *input, destination = *result;
    follow_memory_order(&from, &destination, &axis);
    const bool is_in_place = from.dtype == destination.dtype &&
                             from.span.address == destination.span.address &&
                             layout_is_dense(&destination.layout);
    const bool packs =
        !layout_is_dense(&from.layout) || (views_may_overlap(&from, &destination) && !is_in_place);
    if (packs)
        TRY(encoder_pack(encoder, &from));
    const bool redirects = !layout_is_dense(&destination.layout);
    view to = destination;
    if (redirects && packs && from.dtype == to.dtype)
        to = from;
    else if (redirects)
        TRY(encoder_scratch(encoder, to.dtype, &to.layout, &to));

    scan_problem scan = scan_problem_of(op, from.dtype, to.dtype,
                                        line_shape_around(to.layout.ndim, to.layout.shape, axis));
    scan.align = MIN(alignment_of(from.span.address), alignment_of(to.span.address));
    encoder_launch(encoder, &scan.base, &(operands){.spans = {from.span, to.span}});
    if (redirects)
        map_copy(encoder, &to, &destination);
    return VKERN_OK;
}
