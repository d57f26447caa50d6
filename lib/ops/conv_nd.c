/* Convolution along any number of axes, and the transposed one, which is the gradient of its x.
 *
 * A tape takes each as one operation, whose attributes are the public options. So it keeps none of
 * the copies on the way, and the gradients too are rounded once. */
#include "ops/conv_nd.h"

#include "ops/autocast.h"
#include <inttypes.h>

vkern_status conv_check_options(const vkern_conv_nd_options *of, int axes, bool is_transposed) {
    TRY(activation_check(of->activation));
    for (int axis = 0; axis < axes; axis++) {
        const int32_t extra = of->output_padding[axis];
        if (MIN(of->stride[axis], of->dilation[axis]) < 1)
            return FAIL(VKERN_ERROR_ARGUMENT, "the stride and dilation must be at least 1");
        if (MIN(extra, MIN(of->padding_before[axis], of->padding_after[axis])) < 0)
            return FAIL(VKERN_ERROR_ARGUMENT, "padding cannot be negative");
        if (extra > 0 && !is_transposed)
            return FAIL(VKERN_ERROR_ARGUMENT, "only a transposed convolution has output_padding");
        if (extra >= MAX(of->stride[axis], of->dilation[axis]))
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "output_padding is %d, and must be less than the stride or the dilation",
                        extra);
    }
    return VKERN_OK;
}

static vkern_status check_factors(const layout *x, const layout *w, int groups,
                                  bool is_transposed) {
    bool fits = x->ndim >= 3 && w->ndim == x->ndim && groups > 0 && w->shape[0] % groups == 0 &&
                x->shape[1] == (is_transposed ? w->shape[0] : w->shape[1] * groups);
    for (int axis = 1; fits && axis < x->ndim; axis++)
        fits = x->shape[axis] > 0 && (axis == 1 || w->shape[axis] > 0);
    if (fits)
        return VKERN_OK;
    return FAIL(
        VKERN_ERROR_SHAPE,
        "x has shape %s, weight has shape %s and groups is %d; they must be (N, C, ...) and "
        "(%s, ...) with as many axes, and at least 3, where groups divides C and filters, "
        "and only N and filters may be 0",
        text_of_shape(x).text, text_of_shape(w).text, groups,
        is_transposed ? "C, filters / groups" : "filters, C / groups");
}

static vkern_status find_shape(const layout *x, const layout *w, const vkern_conv_nd_options *of,
                               bool is_transposed, layout *shape) {
    *shape = (layout){
        x->ndim, {x->shape[0], is_transposed ? w->shape[1] * of->groups : w->shape[0]}, {0}};
    for (int axis = 0; axis < x->ndim - 2; axis++) {
        const int64_t length = x->shape[2 + axis], stride = of->stride[axis];
        const int64_t span = (w->shape[2 + axis] - 1) * of->dilation[axis] + 1;
        const int64_t padding = (int64_t)of->padding_before[axis] + of->padding_after[axis];
        const int64_t padded = is_transposed
                                   ? (length - 1) * stride + span + of->output_padding[axis]
                                   : length + padding;
        if (padded > INT32_MAX)
            return FAIL(VKERN_ERROR_LIMIT,
                        "an axis with its padding is past the limit of 2^31 - 1");
        if (is_transposed && padded <= padding)
            return FAIL(VKERN_ERROR_SHAPE,
                        "a padding of %" PRId64 " leaves nothing of the %" PRId64
                        " elements along axis %d of the result",
                        padding, padded, 2 + axis);
        if (padded < span)
            return FAIL(VKERN_ERROR_SHAPE,
                        "the window of weights of shape %s does not fit in shape %s",
                        text_of_shape(w).text, text_of_shape(x).text);
        shape->shape[2 + axis] = is_transposed ? padded - padding : (padded - span) / stride + 1;
    }
    return VKERN_OK;
}

static vkern_status check_beside(const vkern_array *x, const char *name, const vkern_array *other) {
    if (other->storage->device != x->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s is on another device", name);
    return array_check_dtype(name, other, x->dtype);
}

static vkern_status check_call(const vkern_array *const *inputs,
                               const vkern_conv_nd_options *options, bool is_transposed,
                               layout *shape) {
    const vkern_array *x = inputs[PRODUCT_FIRST], *weight = inputs[PRODUCT_SECOND],
                      *bias = inputs[PRODUCT_BIAS];
    TRY(array_check_floating("x", x));
    TRY(check_beside(x, "weight", weight));
    TRY(bias ? check_beside(x, "bias", bias) : VKERN_OK);
    TRY(check_factors(&x->layout, &weight->layout, options->groups, is_transposed));
    TRY(conv_check_options(options, x->layout.ndim - 2, is_transposed));
    TRY(find_shape(&x->layout, &weight->layout, options, is_transposed, shape));
    if (bias && (bias->layout.ndim != 1 || bias->layout.shape[0] != shape->shape[1]))
        return FAIL(VKERN_ERROR_SHAPE, "bias has shape %s, and there are %" PRId64 " filters",
                    text_of_shape(&bias->layout).text, shape->shape[1]);
    return shape_check_size(x->dtype, shape->ndim, shape->shape);
}

/* So that it broadcasts to a result of so many axes. */
static layout along_channels(layout bias, int ndim) {
    while (bias.ndim < ndim - 1)
        bias = layout_with_unit_axis(bias, 0);
    return bias;
}

/* The input and the result of a transposed convolution are the y and the x of a request. */
static conv_request request_of(const vkern_array *input, const vkern_array *weight,
                               const vkern_array *result, const layout *shape,
                               const vkern_conv_nd_options *options, bool is_transposed) {
    return (conv_request){is_transposed ? result : input, weight, is_transposed ? input : result,
                          *shape, *options};
}

static vkern_status derive(pass *pass) {
    const edge *inputs = pass->inputs;
    edge bias = inputs[PRODUCT_BIAS];
    bias.array.layout = along_channels(bias.array.layout, pass->gradient->layout.ndim);
    TRY(pass_give(pass, &bias, pass->gradient));
    for (int i = PRODUCT_FIRST; i <= PRODUCT_SECOND; i++) {
        if (!pass_wants(pass, &inputs[i]))
            continue;
        const vkern_array *factors[2] = {0};
        factors[!i] = kept(&inputs[!i]);
        vkern_array **part = temporary(&pass->held);
        TRY(conv_compute(request_of(factors[0], factors[1], pass->gradient, &inputs[i].array.layout,
                                    pass->attributes,
                                    pass->node->definition == &conv_transpose_definition),
                         part));
        TRY(pass_give(pass, &inputs[i], *part));
    }
    return VKERN_OK;
}

static unsigned keeps_factors(const node *of) {
    return product_keeps(of, VKERN_ACTIVATION_NONE);
}

const definition conv_nd_definition = {
    .name = "conv_nd", .gradient = derive, .also_keeps = keeps_factors};
const definition conv_transpose_definition = {
    .name = "conv_transpose", .gradient = derive, .also_keeps = keeps_factors};

/* All but the activation. */
static vkern_status compute(conv_request request, vkern_array **made) {
    return layout_count(&request.shape) == 0
               ? make_filled(request.weight->storage->device, request.weight->dtype, &request.shape,
                             0, made)
               : conv_compute(request, made);
}

static vkern_status convolve(temporaries *held, const vkern_array *const *inputs,
                             vkern_conv_nd_options options, bool is_transposed, vkern_array **out) {
    layout shape;
    TRY(check_call(inputs, &options, is_transposed, &shape));
    const vkern_array *x = inputs[PRODUCT_FIRST];
    TRY(*out ? array_check_output(*out, x->storage->device, x->dtype, &shape) : VKERN_OK);
    options.bias = inputs[PRODUCT_BIAS];
    conv_request request =
        request_of(x, inputs[PRODUCT_SECOND], NULL, &shape, &options, is_transposed);
    /* This is just vkern_conv2d, which has gradients, and the activation in its kernel. */
    if (!is_transposed && shape.ndim <= 4)
        return conv_compute(request, out);
    vkern_array **result = temporary(held);
    request.options.activation = VKERN_ACTIVATION_NONE;
    vkern_tape_pause();
    const vkern_status status = compute(request, result);
    vkern_tape_resume();
    TRY(status);
    request.options.bias = NULL;
    TRY(graph_note(&(call){is_transposed ? "vkern_conv_transpose" : "vkern_conv_nd",
                           is_transposed ? &conv_transpose_definition : &conv_nd_definition, NULL,
                           ATTRIBUTES(request.options), inputs, PRODUCT_ADDED, result}));
    return activation_apply(options.activation, *result, out);
}

static vkern_status take_call(temporaries *held, const vkern_array *x, const vkern_array *weight,
                              const vkern_conv_nd_options *given, bool is_transposed,
                              vkern_array **out) {
    vkern_conv_nd_options options = VKERN_CONV_ND_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_conv_nd_options, bias), &options));
    const vkern_array *inputs[] = {x, weight, options.bias};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        TRY(autocast_operand(held, *out, &inputs[i]));
    /* The types are settled, and the calls on the way know nothing of an existing output. */
    const vkern_dtype narrow = vkern_autocast_dtype();
    vkern_autocast(0);
    const vkern_status status = convolve(held, inputs, options, is_transposed, out);
    vkern_autocast(narrow);
    return status;
}

vkern_status vkern_conv_nd(const vkern_array *x, const vkern_array *weight,
                           const vkern_conv_nd_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__,
                    temporaries_release(&held, take_call(&held, x, weight, options, false, out)));
}

vkern_status vkern_conv_transpose(const vkern_array *x, const vkern_array *weight,
                                  const vkern_conv_nd_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__,
                    temporaries_release(&held, take_call(&held, x, weight, options, true, out)));
}

int64_t vkern_same_padding(int32_t length, int32_t window, int32_t stride, int32_t dilation) {
    if (length < 1 || window < 1 || stride < 1 || dilation < 1)
        return 0;
    return MAX((int64_t)(window - 1) * dilation - (length - 1) % stride, 0);
}
