/* The public elementwise calls. */
#include "ops/map/map.h"

#include "base/numbers.h"
#include <vkern/map.h>

/* `views` are the inputs and then the output, all of one shape. `operands` holds the scalars. */
static void launch(call *call, const expression *op, const view *views, operands *operands) {
    const view *result = &views[op->input_count];
    const int64_t count = layout_count(&result->layout);
    if (count == 0)
        return;
    map_problem map;
    problem_init(&map.base, &map_family, result->dtype);
    map.op = *op;
    bool all_dense = true;
    for (int i = 0; i <= op->input_count; i++) {
        operands->spans[i] = views[i].span;
        map.align = MIN(map.align, alignment_of(views[i].span.address));
        all_dense &= layout_is_dense(&views[i].layout);
    }
    if (all_dense) { /* The usual case is spared the sorting and merging. */
        problem_set_shape(&map.base, 1, &count);
    } else {
        layout layouts[PROBLEM_MAX_OPERANDS];
        for (int i = 0; i <= op->input_count; i++)
            layouts[i] = views[i].layout;
        map_set_layouts(&map, layouts);
    }
    call_launch(call, &map.base, operands);
}

void map_copy(call *call, const view *from, const view *to) {
    launch(call, &expression_copy, (view[]){*from, *to}, &(operands){0});
}

/* Each invocation reads an element before it writes it, so working in place is safe. */
static bool is_in_place(const view *input, const view *result) {
    bool same = input->span.address == result->span.address &&
                layout_same_shape(&input->layout, &result->layout);
    for (int axis = 0; same && axis < result->layout.ndim; axis++)
        same &= result->layout.shape[axis] == 1 ||
                input->layout.strides[axis] == result->layout.strides[axis];
    return same;
}

/* `views` holds the inputs, which broadcast to `shape`, and has room for the result. */
static vkern_status apply(call *call, const expression *op, view *views, const layout *shape,
                          vkern_array **out) {
    view *result = &views[op->input_count];
    TRY(call_output(call, views[0].dtype, shape, out, result));
    for (int i = 0; i < op->input_count; i++) {
        if (views_may_overlap(&views[i], result) && !is_in_place(&views[i], result))
            TRY(call_pack(call, &views[i]));
        if (!layout_same_shape(&views[i].layout, shape))
            layout_broadcast(&views[i].layout, shape, &views[i].layout);
    }
    launch(call, op, views, &(operands){0});
    return VKERN_OK;
}

vkern_status vkern_copy(const vkern_array *source, vkern_array **out) {
    REQUIRE_ARGUMENT(source);
    REQUIRE_ARGUMENT(out);
    call call;
    call_begin(&call, source->storage->device);
    return call_end(
        &call, __func__,
        apply(&call, &expression_copy, (view[2]){source->view}, &source->view.layout, out));
}

vkern_status map_fill(call *call, const view *result, double value) {
    operands element = {0};
    TRY(dtype_encode(result->dtype, value, &element.scalars[0].bits));
    launch(call, &expression_fill, result, &element);
    return VKERN_OK;
}

vkern_status vkern_fill(vkern_array *array, double value) {
    REQUIRE_ARGUMENT(array);
    vkern_device *device = array->storage->device;
    TRY(error_in(__func__,
                 array_check_output(array, device, array->view.dtype, &array->view.layout)));
    call call;
    call_begin(&call, device);
    return call_end(&call, __func__, map_fill(&call, &array->view, value));
}

static vkern_status add(call *call, const vkern_array *a, const vkern_array *b, vkern_array **out) {
    TRY(call_check_input(call, "a", a, VKERN_F32));
    TRY(call_check_input(call, "b", b, VKERN_F32));
    layout shape;
    if (!layouts_common_shape(&a->view.layout, &b->view.layout, &shape))
        return FAIL(VKERN_ERROR_SHAPE, "a has shape %s and b has shape %s, which do not broadcast",
                    text_of_shape(&a->view.layout).text, text_of_shape(&b->view.layout).text);
    return apply(call, &expression_add, (view[3]){a->view, b->view}, &shape, out);
}

vkern_status vkern_add(const vkern_array *a, const vkern_array *b, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    call call;
    call_begin(&call, a->storage->device);
    return call_end(&call, __func__, add(&call, a, b, out));
}
