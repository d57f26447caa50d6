/* The gradients of a convolution, as convolutions of other views. */
#include "kernels/conv/conv.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

/* The padding after an axis that gives the result this length. */
static void fit_padding(conv_problem *conv, const view views[CONV_OPERANDS]) {
    for (int axis = 0; axis < 2; axis++) {
        const int64_t moves = views[CONV_Y].layout.shape[2 + axis] - 1;
        const int64_t reach = (views[CONV_W].layout.shape[2 + axis] - 1) * conv->dilation[axis];
        conv->pad[2 + axis] = moves * conv->stride[axis] + reach + 1 -
                              views[CONV_X].layout.shape[2 + axis] - conv->pad[axis];
    }
}

/* From (A, groups * B, H, W) to five axes, in this order of (A, groups, B, H, W). */
static view regrouped(const view *of, int64_t groups, const int order[5]) {
    const int64_t *shape = of->layout.shape, *strides = of->layout.strides;
    const layout split = {
        5,
        {shape[0], groups, shape[1] / groups, shape[2], shape[3]},
        {strides[0], strides[1] * (shape[1] / groups), strides[1], strides[2], strides[3]}};
    return (view){of->dtype, layout_permuted(&split, order), of->span};
}

static view with_first_axes_swapped(view of) {
    of.layout = layout_permuted(&of.layout, (int[]){1, 0, 2, 3});
    return of;
}

/* Leaves a view of four axes, with two of the five joined: `axis` and the next. If that takes a
 * copy, one of 16 bits has its channels last. */
static vkern_status join_axes(encoder *encoder, view *of, int axis) {
    if (layout_join_axes(&of->layout, axis, 2))
        return VKERN_OK;
    const view given = *of;
    layout joined = layout_without_axis(given.layout, axis + 1);
    joined.shape[axis] *= given.layout.shape[axis + 1];
    TRY(encoder_scratch(encoder, given.dtype, &joined, of));
    of->layout = dtype_bytes(of->dtype) == 2 ? layout_channels_last(&joined) : of->layout;
    view parted = {of->dtype, layout_dense(5, given.layout.shape), of->span};
    layout_reshape(&of->layout, &parted.layout);
    map_copy(encoder, &given, &parted);
    return VKERN_OK;
}

static void take_every(view *of, int axis, int64_t first, int64_t count, int64_t step) {
    *of = view_stretch(*of, axis, first, count);
    of->layout.strides[axis] *= count > 1 ? step : 1;
}

/* The pixels of x at phase, phase + stride and so on meet every few taps, in reverse. So they are a
 * convolution with stride 1, which multiplies no zeros. False if they meet none. */
static bool take_phase(const conv_problem *forward, int axis, int64_t phase, conv_problem *conv,
                       view *w, view *result) {
    const int64_t stride = forward->stride[axis], dilation = forward->dilation[axis];
    const int64_t length = result->layout.shape[2 + axis], shifted = phase + forward->pad[axis];
    take_every(result, 2 + axis, phase, ceil_div(length - phase, stride), stride);
    int64_t last = -1, count = 0, step = 1;
    for (int64_t tap = 0; tap < w->layout.shape[2 + axis]; tap++)
        if ((shifted - tap * dilation) % stride == 0) {
            step = count++ ? tap - last : 1;
            last = tap;
        }
    if (count == 0)
        return false;
    take_every(w, 2 + axis, last, count, -step);
    conv->stride[axis] = 1;
    conv->dilation[axis] = count > 1 ? step * dilation / stride : 1;
    conv->pad[axis] = (last * dilation - shifted) / stride;
    return true;
}

static vkern_status fill_with_bias(encoder *encoder, view bias, const view *pixels) {
    if (!bias.dtype)
        return map_fill(encoder, pixels, 0);
    const layout column = layout_with_unit_axis(layout_with_unit_axis(bias.layout, 0), 0);
    layout_broadcast(&column, &pixels->layout, &bias.layout);
    map_copy(encoder, &bias, pixels);
    return VKERN_OK;
}

vkern_status conv_input_gradient(encoder *encoder, view of_y, const view *weight, const view *bias,
                                 const conv_problem *forward, const view *result) {
    const view by_channel = with_first_axes_swapped(*weight);
    view w = regrouped(&by_channel, forward->groups, (int[]){1, 0, 2, 3, 4});
    TRY(join_axes(encoder, &w, 0));
    const bool is_last = layout_is_channels_last(&of_y.layout) &&
                         (dtype_bytes(w.dtype) == 2 || w.layout.shape[1] == 1);
    TRY(conv_pack_as(encoder, w.dtype, is_last, &of_y));
    const int64_t across = MIN(forward->stride[1], result->layout.shape[3]);
    for (int64_t i = 0; i < MIN(forward->stride[0], result->layout.shape[2]) * across; i++) {
        conv_problem conv = *forward;
        view views[CONV_OPERANDS] = {of_y, w, *bias, [CONV_Y] = *result};
        bool meets = true;
        for (int axis = 0; axis < 2; axis++)
            meets &= take_phase(forward, axis, axis ? i % across : i / across, &conv,
                                &views[CONV_W], &views[CONV_Y]);
        fit_padding(&conv, views);
        TRY(meets ? conv_launch(encoder, conv, views)
                  : fill_with_bias(encoder, *bias, &views[CONV_Y]));
    }
    return VKERN_OK;
}

/* Images and channels change places, as do the stride and the dilation, and the gradient of y is
 * the window. */
vkern_status conv_weight_gradient(encoder *encoder, view of_y, const view *x,
                                  const conv_problem *forward, const view *result) {
    view views[CONV_OPERANDS] = {
        regrouped(x, forward->groups, (int[]){2, 1, 0, 3, 4}),
        with_first_axes_swapped(of_y), [CONV_Y] = with_first_axes_swapped(*result)};
    TRY(join_axes(encoder, &views[CONV_X], 1));
    conv_problem conv = *forward;
    memcpy(conv.stride, forward->dilation, sizeof conv.stride);
    memcpy(conv.dilation, forward->stride, sizeof conv.dilation);
    fit_padding(&conv, views);
    return conv_launch(encoder, conv, views);
}
