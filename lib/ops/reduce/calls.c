/* The public call that reduces. */
#include "ops/reduce/reduce.h"

#include "base/sized.h"
#include "ops/map/map.h"
#include <math.h>

static vkern_status find_axes(const layout *of, const vkern_reduce_options *options,
                              unsigned *axes) {
    if (options->axis_count < VKERN_ALL_AXES || options->axis_count > VKERN_MAX_DIMS)
        return FAIL(VKERN_ERROR_ARGUMENT, "axis_count is %d, and must be VKERN_ALL_AXES or 0 to %d",
                    options->axis_count, VKERN_MAX_DIMS);
    if (options->axis_count == VKERN_ALL_AXES && options->axes[0] != 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "axes is set, and axis_count is still VKERN_ALL_AXES");
    *axes = options->axis_count == VKERN_ALL_AXES ? (1U << of->ndim) - 1 : 0;
    for (int i = 0; i < options->axis_count; i++) {
        int axis = 0;
        TRY(layout_find_axis(of, options->axes[i], &axis));
        if (*axes >> axis & 1)
            return FAIL(VKERN_ERROR_SHAPE, "axis %d is named twice", axis);
        *axes |= 1U << axis;
    }
    return VKERN_OK;
}

static layout result_shape(const layout *input, unsigned axes, bool keepdims) {
    layout shape = {0};
    for (int axis = 0; axis < input->ndim; axis++)
        if (keepdims || !(axes >> axis & 1))
            shape.shape[shape.ndim++] = axes >> axis & 1 ? 1 : input->shape[axis];
    return shape;
}

/* The result as it would be with keepdims, so that its axes line up with the input's. */
static layout with_reduced_axes(const layout *result, const layout *input, unsigned axes) {
    layout lined_up = result_shape(input, axes, true);
    for (int axis = 0, kept = 0; axis < input->ndim; axis++)
        if (!(axes >> axis & 1))
            lined_up.strides[axis] = result->strides[kept++];
    return lined_up;
}

static bool reduces_an_empty_axis(const layout *input, unsigned axes) {
    bool found = false;
    for (int axis = 0; axis < input->ndim; axis++)
        found |= (axes >> axis & 1) && input->shape[axis] == 0;
    return found;
}

/* A transposed view is row-major in some order of its axes. Taking them in that order saves a
 * copy, but indices count in the view's order, so for those the reduced axes may not trade. */
static void follow_memory_order(view *input, view *result, unsigned *axes, bool gives_indices) {
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&input->layout, order);
    const layout reordered = layout_permuted(&input->layout, order);
    if (!layout_is_dense(&reordered))
        return;
    unsigned reordered_axes = 0;
    for (int i = 0, last_reduced = -1; i < reordered.ndim; i++) {
        if (!(*axes >> order[i] & 1))
            continue;
        reordered_axes |= 1U << i;
        if (reordered.shape[i] == 1)
            continue;
        if (gives_indices && order[i] < last_reduced)
            return;
        last_reduced = order[i];
    }
    input->layout = reordered;
    result->layout = layout_permuted(&result->layout, order);
    *axes = reordered_axes;
}

static vkern_status launch(call *call, vkern_reduction reduction, view input, view result,
                           unsigned axes) {
    if (!layout_is_dense(&input.layout))
        follow_memory_order(&input, &result, &axes, reduction_gives_indices(reduction));
    if (!layout_is_dense(&input.layout))
        TRY(call_pack(call, &input));
    const bool misaligned =
        layout_count(&result.layout) > 1 && alignment_of(result.span.address) < 16;
    if (misaligned || !layout_is_dense(&result.layout) || views_may_overlap(&input, &result))
        TRY(call_redirect(call, &result, false));

    reduce_problem reduce;
    problem_init(&reduce.base, &reduce_family, VKERN_F32);
    reduce.op = reduction;
    reduce.align = alignment_of(input.span.address);
    reduce_set_shape(&reduce, &input.layout, axes);
    call_launch(call, &reduce.base, &(operands){.spans = {input.span, result.span}});
    return VKERN_OK;
}

static vkern_status reduce(call *call, const vkern_array *array, vkern_reduction reduction,
                           const vkern_reduce_options *given, vkern_array **out) {
    vkern_reduce_options options = VKERN_REDUCE_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_reduce_options, keepdims), &options));
    if ((unsigned)reduction > VKERN_ARGMIN)
        return FAIL(VKERN_ERROR_ARGUMENT, "reduction %d is not a vkern_reduction", (int)reduction);
    TRY(call_check_input(call, "array", array, VKERN_F32));
    const layout *input = &array->view.layout;
    unsigned axes = 0;
    TRY(find_axes(input, &options, &axes));
    const bool of_nothing = reduces_an_empty_axis(input, axes);
    if (of_nothing && reduction != VKERN_SUM && reduction != VKERN_PROD && reduction != VKERN_MEAN)
        return FAIL(VKERN_ERROR_SHAPE, "there is no %s of an empty axis, and the shape is %s",
                    reduction_names[reduction], text_of_shape(input).text);

    const layout shape = result_shape(input, axes, options.keepdims);
    view result;
    TRY(call_output(call, reduction_gives_indices(reduction) ? VKERN_I64 : VKERN_F32, &shape, out,
                    &result));
    if (of_nothing)
        return map_fill(call, &result,
                        reduction == VKERN_MEAN ? NAN : (double)(reduction == VKERN_PROD));
    if (layout_count(&shape) == 0)
        return VKERN_OK;
    if (!options.keepdims)
        result.layout = with_reduced_axes(&result.layout, input, axes);
    return launch(call, reduction, array->view, result, axes);
}

vkern_status vkern_reduce(const vkern_array *array, vkern_reduction reduction,
                          const vkern_reduce_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    call call;
    call_begin(&call, array->storage->device);
    return call_end(&call, __func__, reduce(&call, array, reduction, options, out));
}
