/* From views to a problem, and the public call. */
#include "kernels/conv/conv.h"

#include "base/numbers.h"
#include "base/sized.h"
#include "kernels/map/map.h"
#include <inttypes.h>

conv_problem conv_geometry(const vkern_conv_options *options) {
    conv_problem conv;
    problem_init(&conv.base, &conv_family, VKERN_F32);
    for (int axis = 0; axis < 2; axis++) {
        conv.stride[axis] = options->stride[axis];
        conv.dilation[axis] = options->dilation[axis];
        conv.pad[axis] = options->padding_before[axis];
        conv.pad[2 + axis] = options->padding_after[axis];
    }
    conv.groups = options->groups;
    return conv;
}

static void take_shapes(conv_problem *conv, const view *x, const view *w) {
    conv->base.dtype = dtype_widened(x->dtype);
    problem_set_shape(&conv->base, 4, x->layout.shape);
    conv->filters = w->layout.shape[0];
    memcpy(conv->window, &w->layout.shape[2], sizeof conv->window);
}

vkern_status conv_launch(encoder *encoder, conv_problem conv, const view given[CONV_OPERANDS]) {
    take_shapes(&conv, &given[CONV_X], &given[CONV_W]);
    conv.bias = given[CONV_BIAS].dtype != 0;
    conv.add = given[CONV_ADD].dtype != 0;
    const int64_t scratch_mark = encoder->job.scratch_used;
    const vkern_dtype dtype = conv.base.dtype;
    operands operands = {0};
    view y = given[CONV_Y];
    bool takes_detour = y.dtype != dtype || !layout_is_dense(&y.layout);
    for (int i = 0; i < CONV_Y; i++) {
        view input = given[i];
        TRY(encoder_pack_as(encoder, dtype, &input));
        takes_detour |= views_may_overlap(&input, &y);
        operands.spans[i] = input.span;
    }
    if (takes_detour)
        TRY(encoder_scratch(encoder, dtype, &given[CONV_Y].layout, &y));
    operands.spans[CONV_Y] = y.span;
    conv.align = alignment_of(y.span.address | operands.spans[CONV_ADD].address);
    encoder_launch(encoder, &conv.base, &operands);
    if (takes_detour)
        map_copy(encoder, &y, &given[CONV_Y]);
    encoder->job.scratch_used = scratch_mark;
    return VKERN_OK;
}

static vkern_status check_options(const vkern_conv_options *options) {
    if ((unsigned)options->activation > VKERN_ACTIVATION_GELU)
        return FAIL(VKERN_ERROR_ARGUMENT, "activation %d is not a vkern_activation",
                    (int)options->activation);
    for (int axis = 0; axis < 2; axis++)
        if (options->padding_before[axis] < 0 || options->padding_after[axis] < 0)
            return FAIL(VKERN_ERROR_ARGUMENT, "padding cannot be negative");
    return VKERN_OK;
}

static vkern_status check_images(const layout *x, const layout *w, int64_t groups) {
    if (x->ndim != 4 || w->ndim != 4 || x->shape[1] != w->shape[1] * groups ||
        x->shape[1] * x->shape[2] * x->shape[3] == 0)
        return FAIL(VKERN_ERROR_SHAPE,
                    "x has shape %s, weight has shape %s and groups is %" PRId64
                    "; they must be (N, C, H, W) and (filters, C / groups, height, width), where "
                    "only N and filters may be 0",
                    text_of_shape(x).text, text_of_shape(w).text, groups);
    return VKERN_OK;
}

static vkern_status convolve(encoder *encoder, const vkern_array *x, const vkern_array *weight,
                             const vkern_conv_options *given, vkern_array **out) {
    static const char *const names[] = {"x", "weight", "bias", "add"};
    vkern_conv_options options = VKERN_CONV_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_conv_options, add), &options));
    TRY(check_options(&options));
    TRY(array_check_floating("x", x));
    TRY(check_images(&x->view.layout, &weight->view.layout, options.groups));
    conv_problem conv = conv_geometry(&options);
    conv.activation = options.activation;
    take_shapes(&conv, &x->view, &weight->view);
    TRY(conv_normalize(&conv.base));

    encoder->what = (operation){.kind = OPERATION_CONV,
                                .inputs = {x, weight, options.bias, options.add},
                                .details.conv = options};
    view views[CONV_OPERANDS] = {0};
    for (int i = 0; i < CONV_Y; i++) {
        const vkern_array *input = encoder->what.inputs[i];
        if (!input)
            continue;
        const layout shape = conv_layout(&conv, i);
        TRY(call_check_input(encoder, names[i], input, x->view.dtype));
        if (!layout_same_shape(&input->view.layout, &shape))
            return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, and must have shape %s", names[i],
                        text_of_shape(&input->view.layout).text, text_of_shape(&shape).text);
        views[i] = input->view;
    }
    const layout shape = conv_layout(&conv, CONV_Y);
    TRY(call_output(encoder, x->view.dtype, &shape, out, &views[CONV_Y]));
    return layout_count(&shape) > 0 ? conv_launch(encoder, conv, views) : VKERN_OK;
}

vkern_status vkern_conv2d(const vkern_array *x, const vkern_array *weight,
                          const vkern_conv_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(out);
    encoder call;
    call_begin(&call, x->storage->device);
    return call_end(&call, __func__, convolve(&call, x, weight, options, out));
}
