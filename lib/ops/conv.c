/* Convolution, and its gradients. The attributes are the public options. */
#include "kernels/conv/conv.h"
#include "ops/autocast.h"
#include "ops/conv_nd.h"
#include "ops/precision.h"
#include <inttypes.h>

static vkern_status check_options(const vkern_conv_options *options) {
    TRY(activation_check(options->activation));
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

static vkern_status find_problem(const node *of, conv_problem *conv) {
    const vkern_conv_options *own = of->attributes;
    const vkern_array *x = node_input(of, CONV_X), *weight = node_input(of, CONV_W);
    *conv = conv_geometry(own);
    conv->activation = own->activation;
    conv_take_shapes(&of->device->for_kernels, conv, &(view){x->dtype, x->layout, {0}},
                     &(view){x->dtype, weight->layout, {0}});
    return conv_normalize(&conv->base);
}

static vkern_status infer_conv(node *of) {
    vkern_conv_options *own = of->attributes;
    const vkern_array *x = node_input(of, CONV_X);
    own->bias = own->add = NULL;
    TRY(check_options(own));
    TRY(array_check_floating("x", x));
    TRY(check_images(&x->layout, &node_input(of, CONV_W)->layout, own->groups));
    conv_problem conv;
    TRY(find_problem(of, &conv));
    for (int i = CONV_W; i <= CONV_ADD; i++) {
        const vkern_array *input = node_input(of, i);
        const char *name = of->definition->input_names[i];
        const layout shape = conv_layout(&conv, i);
        TRY(input ? array_check_dtype(name, input, x->dtype) : VKERN_OK);
        if (input && !layout_same_shape(&input->layout, &shape))
            return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, and must have shape %s", name,
                        text_of_shape(&input->layout).text, text_of_shape(&shape).text);
    }
    const layout shape = conv_layout(&conv, CONV_Y);
    return node_gives(of, 0, x->dtype, &shape);
}

static vkern_status lower_conv(const lowering *to) {
    conv_problem conv;
    TRY(find_problem(to->node, &conv));
    to->outputs[0] = lowered_result(to);
    return conv_launch(to->encoder, conv, to->inputs /* and then the output */);
}

static bool conv_turns(const node *of, bool x_is_last) {
    conv_problem conv;
    return find_problem(of, &conv) == VKERN_OK && conv_prefers_channels_last(&conv, x_is_last);
}

/* Up to this many filters lie in one tile. */
enum { MOST_FILTERS_OF_A_TILE = 64 };

/* Without 16-bit storage, those types take a detour through f32. */
static bool result_hosts(const node *of, hosting *how) {
    const vkern_array *y = &of->outputs[0].array;
    how->vector = (of->is_turned ? 1 : y->layout.shape[2]) * y->layout.shape[3] % 4 == 0 ? 4 : 1;
    return dtype_bytes(y->dtype) > 2 || of->device->for_kernels.features & GPU_STORAGE_16;
}

/* A prologue's loops would count against those of the sums. */
static bool conv_hosts(const node *of, hosting *how) {
    const layout *w = &node_input(of, CONV_W)->layout;
    how->inputs = w->shape[2] * w->shape[3] == 1 && w->shape[0] <= MOST_FILTERS_OF_A_TILE &&
                  dtype_bytes(of->outputs[0].array.dtype) > 2 && w->shape[1] > 1 &&
                  !((const vkern_conv_options *)of->attributes)->precision &&
                  !of->device->for_kernels.loop_limit;
    return result_hosts(of, how);
}

/* Its inputs are the gradient of y, the other factor, and the bias of a transposed convolution. */
typedef struct conv_gradient_attributes {
    vkern_conv_options options;
    int64_t factor, shape[4];
} conv_gradient_attributes;

static vkern_status infer_conv_gradient(node *of) {
    const conv_gradient_attributes *own = of->attributes;
    const layout shape = layout_dense(4, own->shape);
    return node_gives(of, 0, node_input(of, 0)->dtype, &shape);
}

static vkern_status lower_conv_gradient(const lowering *to) {
    const conv_gradient_attributes *own = to->attributes;
    const conv_problem forward = conv_geometry(&own->options);
    const view result = lowered_result(to);
    const view *of = to->inputs;
    return own->factor == CONV_X
               ? conv_input_gradient(to->encoder, of[0], &of[1], &of[2], &forward, &result)
               : conv_weight_gradient(to->encoder, of[0], &of[1], &forward, &result);
}

/* That of x is a convolution whose filters are the channels. */
static bool conv_gradient_turns(const node *of, bool y_is_last) {
    const conv_gradient_attributes *own = of->attributes;
    const vkern_array *of_y = node_input(of, 0);
    conv_problem back = conv_geometry(&own->options);
    conv_take_shapes(&of->device->for_kernels, &back, &(view){of_y->dtype, of_y->layout, {0}},
                     &(view){of_y->dtype, {4, {own->shape[1], 1, 1, 1}, {0}}, {0}});
    return own->factor == CONV_X && conv_prefers_channels_last(&back, y_is_last);
}

/* The others are put together from parts. */
static bool conv_gradient_hosts(const node *of, hosting *how) {
    const conv_gradient_attributes *own = of->attributes;
    return own->factor == CONV_X && own->options.stride[0] == 1 && own->options.stride[1] == 1 &&
           result_hosts(of, how);
}

const definition conv_gradient_definition = {.name = "conv_gradient",
                                             .infer = infer_conv_gradient,
                                             .lower = lower_conv_gradient,
                                             .hosts = conv_gradient_hosts,
                                             .turns = conv_gradient_turns};

vkern_status conv_gradient_of(int factor, const layout *shape, const vkern_array *of_y,
                              const vkern_array *other, const vkern_conv_options *options,
                              vkern_array **out) {
    conv_gradient_attributes own = {.options = *options, .factor = factor};
    own.options.bias = NULL;
    own.options.precision = precision_for(of_y, options->precision);
    memcpy(own.shape, shape->shape, sizeof own.shape);
    return graph_call(&(call){"the gradient of a convolution", &conv_gradient_definition,
                              ATTRIBUTES(own), INPUTS(of_y, other, options->bias), .outputs = out});
}

static vkern_status derive_conv(pass *pass) {
    const edge *inputs = pass->inputs;
    const vkern_conv_options *own = pass->attributes;
    vkern_array **argument = temporary(&pass->held);
    if (own->activation == VKERN_ACTIVATION_GELU) {
        vkern_conv_options plain = *own;
        plain.activation = VKERN_ACTIVATION_NONE;
        plain.bias = kept(&inputs[CONV_BIAS]);
        plain.add = kept(&inputs[CONV_ADD]);
        TRY(vkern_conv2d(kept(&inputs[CONV_X]), kept(&inputs[CONV_W]), &plain, argument));
    }
    TRY(activation_undo(pass, own->activation, *argument));
    edge bias = inputs[CONV_BIAS];
    bias.array.layout = layout_with_unit_axis(layout_with_unit_axis(bias.array.layout, 0), 0);
    TRY(pass_give(pass, &bias, pass->gradient));
    TRY(pass_give(pass, &inputs[CONV_ADD], pass->gradient));
    for (int factor = CONV_X; factor <= CONV_W; factor++) {
        if (!pass_wants(pass, &inputs[factor]))
            continue;
        vkern_array **part = temporary(&pass->held);
        TRY(conv_gradient_of(factor, &inputs[factor].array.layout, pass->gradient,
                             kept(&inputs[!factor]), own, part));
        TRY(pass_give(pass, &inputs[factor], *part));
    }
    return VKERN_OK;
}

static unsigned conv_keeps(const node *of) {
    return product_keeps(of, ((const vkern_conv_options *)of->attributes)->activation);
}

const definition conv_definition = {.name = "conv",
                                    .input_names = {"x", "weight", "bias", "add", "weight"},
                                    .infer = infer_conv,
                                    .lower = lower_conv,
                                    .hosts = conv_hosts,
                                    .turns = conv_turns,
                                    .gradient = derive_conv,
                                    .also_keeps = conv_keeps};

static vkern_status convolve(const char *function, temporaries *held, const vkern_array **inputs,
                             vkern_conv_options *own, vkern_array **out) {
    TRY(error_in(function, precision_check(own->precision)));
    for (int i = 0; i <= CONV_ADD && !own->precision; i++)
        TRY(error_in(function, autocast_operand(held, *out, &inputs[i])));
    own->precision = precision_for(inputs[CONV_X], own->precision);
    TRY(error_in(function, conv_take_packed(held, inputs, own)));
    return graph_call(&(call){function, &conv_definition, ATTRIBUTES(*own), .inputs = inputs,
                              .input_count = CONV_Y, .outputs = out});
}

vkern_status vkern_conv2d(const vkern_array *x, const vkern_array *weight,
                          const vkern_conv_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(out);
    vkern_conv_options own = VKERN_CONV_OPTIONS_INIT;
    TRY(error_in(__func__,
                 sized_read("options", options, SIZE_THROUGH(vkern_conv_options, add), &own)));
    temporaries held = {0};
    const vkern_array *inputs[] = {x, weight, own.bias, own.add, NULL};
    return temporaries_release(&held, convolve(__func__, &held, inputs, &own, out));
}
