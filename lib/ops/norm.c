/* The public calls: from views to rows. */
#include "kernels/norm/norm.h"

#include "base/numbers.h"
#include "base/sized.h"
#include <math.h>

static const char *const names[] = {"x", "add", "weight", "bias"};

static layout with_axis_last(const layout *of, int axis) {
    int order[VKERN_MAX_DIMS] = {0};
    for (int i = 0; i < of->ndim; i++)
        order[i] = i == of->ndim - 1 ? axis : i + (i >= axis);
    return layout_permuted(of, order);
}

/* Drops the repeats of a broadcast view before its first axis that varies, and after its last one
 * that is not in the rows. Any between them must be copied. */
static void find_added_rows(norm_problem *norm, layout *add, int row_axis) {
    int first = 0, end = row_axis;
    for (; end > 0 && (add->strides[end - 1] == 0 || add->shape[end - 1] == 1); end--) {
        norm->repeat *= add->shape[end - 1];
        add->shape[end - 1] = 1;
    }
    for (; first < end && (add->strides[first] == 0 || add->shape[first] == 1); first++)
        add->shape[first] = 1;
    norm->add = layout_count(add) / norm->base.shape[1];
}

/* Rows are the axes from `row_axis` on. */
static vkern_status launch(encoder *encoder, norm_op op, view views[NORM_OPERANDS], int row_axis) {
    const layout *x = &views[NORM_X].layout;
    const layout row = layout_dense(x->ndim - row_axis, x->shape + row_axis);
    const int64_t length = layout_count(&row);
    TRY(norm_check_length(&encoder->device->for_kernels, length));
    norm_problem norm;
    problem_init(&norm.base, &norm_family, views[NORM_X].dtype);
    problem_set_shape(&norm.base, 2, (int64_t[]){layout_count(x) / length, length});
    norm.op = op;
    norm.weight = views[NORM_WEIGHT].dtype != 0;
    norm.bias = views[NORM_BIAS].dtype != 0;
    if (views[NORM_ADD].dtype)
        find_added_rows(&norm, &views[NORM_ADD].layout, row_axis);

    view *y = &views[NORM_Y];
    bool redirects = !layout_is_dense(&y->layout);
    for (int i = 0; i < NORM_Y; i++) {
        TRY(encoder_pack_as(encoder, y->dtype, &views[i]));
        redirects |= views_may_overlap(&views[i], y) &&
                     (i != NORM_X || views[i].span.address != y->span.address);
    }
    if (redirects)
        TRY(encoder_redirect(encoder, y, false));
    operands operands = {
        .scalars = {[NORM_SCALE] = {.real = encoder->what.details.norm.scale},
                    [NORM_EPSILON] = {.real = encoder->what.details.norm.epsilon}}};
    for (int i = 0; i < NORM_OPERANDS; i++) {
        operands.spans[i] = views[i].span;
        norm.align = MIN(norm.align, alignment_of(views[i].span.address));
    }
    encoder_launch(encoder, &norm.base, &operands);
    return VKERN_OK;
}

/* The call's description holds the request. */
static vkern_status normalize(encoder *encoder, norm_op op, int64_t wanted_axis,
                              vkern_array **out) {
    const vkern_array *const *inputs = encoder->what.inputs;
    const view *given = &inputs[NORM_X]->view;
    const layout *x = &given->layout;
    int *axis = &encoder->what.details.norm.axis;
    TRY(array_check_floating("x", inputs[NORM_X]));
    TRY(layout_find_axis(x, wanted_axis, axis));
    const layout row = layout_dense(x->ndim - *axis, x->shape + *axis);
    view views[NORM_OPERANDS] = {0};
    for (int i = 0; i < NORM_Y; i++) {
        if (!inputs[i])
            continue;
        const layout *shape = i >= NORM_WEIGHT ? &row : x;
        TRY(call_check_input(encoder, names[i], inputs[i], given->dtype));
        views[i] = inputs[i]->view;
        if (!layout_broadcast(&inputs[i]->view.layout, shape, &views[i].layout))
            return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, which does not broadcast to %s",
                        names[i], text_of_shape(&inputs[i]->view.layout).text,
                        text_of_shape(shape).text);
    }
    TRY(call_output(encoder, views[NORM_X].dtype, x, out, &views[NORM_Y]));
    if (layout_count(x) == 0)
        return VKERN_OK;
    if (op == NORM_LAYER)
        return launch(encoder, op, views, *axis);
    for (int i = 0; i < NORM_OPERANDS; i++)
        if (views[i].dtype)
            views[i].layout = with_axis_last(&views[i].layout, *axis);
    return launch(encoder, op, views, x->ndim - 1);
}

static vkern_status softmax(const char *function, norm_op op, const vkern_array *x,
                            const vkern_softmax_options *given, vkern_array **out) {
    vkern_softmax_options options = VKERN_SOFTMAX_OPTIONS_INIT;
    TRY(error_in(function,
                 sized_read("options", given, SIZE_THROUGH(vkern_softmax_options, add), &options)));
    encoder call;
    call_begin(&call, x->storage->device);
    call.what = (operation){.kind = op == NORM_SOFTMAX ? OPERATION_SOFTMAX : OPERATION_LOG_SOFTMAX,
                            .inputs = {x, options.add},
                            .details.norm = {.scale = options.scale}};
    return call_end(&call, function, normalize(&call, op, options.axis, out));
}

vkern_status vkern_softmax(const vkern_array *x, const vkern_softmax_options *options,
                           vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    return softmax(__func__, NORM_SOFTMAX, x, options, out);
}

vkern_status vkern_log_softmax(const vkern_array *x, const vkern_softmax_options *options,
                               vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    return softmax(__func__, NORM_LOG_SOFTMAX, x, options, out);
}

vkern_status vkern_layer_norm(const vkern_array *x, const vkern_layer_norm_options *options,
                              vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    vkern_layer_norm_options chosen = VKERN_LAYER_NORM_OPTIONS_INIT;
    TRY(error_in(__func__, sized_read("options", options,
                                      SIZE_THROUGH(vkern_layer_norm_options, add), &chosen)));
    TRY(error_in(__func__, check_real("epsilon", chosen.epsilon, 0, INFINITY)));
    encoder call;
    call_begin(&call, x->storage->device);
    call.what = (operation){.kind = OPERATION_LAYER_NORM,
                            .inputs = {x, chosen.add, chosen.weight, chosen.bias},
                            .details.norm = {.scale = 1, .epsilon = chosen.epsilon}};
    return call_end(&call, __func__, normalize(&call, NORM_LAYER, chosen.axis, out));
}
