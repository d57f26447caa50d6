/* Convolution along any number of axes, as calls of the 2-D one. */
#include "base/sized.h"
#include "graph/temporaries.h"

static vkern_status convolve(const vkern_array *x, const vkern_array *weight,
                             const vkern_conv_nd_options *options, vkern_array **out);

static layout with_channels_swapped(const layout *of) {
    return layout_permuted(of, (int[VKERN_MAX_DIMS]){0, 2, 1, 3, 4, 5, 6, 7});
}

/* A line is an image of one row. */
static vkern_status as_images(temporaries *held, const vkern_array *x, const vkern_array *weight,
                              const vkern_conv_nd_options *options, vkern_array **out) {
    vkern_conv_options plane = VKERN_CONV_OPTIONS_INIT;
    const int is_line = x->layout.ndim == 3;
    for (int axis = is_line; axis < 2; axis++) {
        plane.stride[axis] = options->stride[axis - is_line];
        plane.dilation[axis] = options->dilation[axis - is_line];
        plane.padding_before[axis] = options->padding_before[axis - is_line];
        plane.padding_after[axis] = options->padding_after[axis - is_line];
    }
    plane.groups = (int32_t)MAX(MIN(options->groups, INT32_MAX), 0);
    plane.bias = options->bias;
    if (!is_line)
        return vkern_conv2d(x, weight, &plane, out);
    const layout image = layout_with_unit_axis(x->layout, 1);
    const layout window = layout_with_unit_axis(weight->layout, 1);
    TRY(temporary_view(held, &x, 0, &image));
    TRY(temporary_view(held, &weight, 0, &window));
    vkern_array **made = temporary(held);
    TRY(vkern_conv2d(x, weight, &plane, made));
    const vkern_array *y = *made;
    const layout line = layout_without_axis(y->layout, 2);
    TRY(temporary_view(held, &y, 0, &line));
    return pass_on(y, out);
}

/* `slices` has the shape (N, depth, C, ...), and goes on by `offset` for this tap of the window. */
static vkern_status add_tap(temporaries *held, const vkern_array *slices, int64_t offset,
                            const vkern_array *weight, int64_t tap,
                            const vkern_conv_nd_options *inner, vkern_array **sum) {
    layout batch = layout_without_axis(slices->layout, 1);
    batch.shape[0] *= slices->layout.shape[1];
    const layout window = layout_without_axis(weight->layout, 2);
    TRY(temporary_view(held, &slices, offset, &slices->layout));
    TRY(temporary_reshape(held, &slices, &batch));
    TRY(temporary_view(held, &weight, tap * weight->layout.strides[2], &window));
    if (!*sum)
        return convolve(slices, weight, inner, sum);
    vkern_array **term = temporary(held), **earlier = temporary(held);
    TRY(convolve(slices, weight, inner, term));
    *earlier = *sum;
    *sum = NULL;
    return vkern_add(*term, *earlier, sum);
}

/* A sum over the window's first axis, of convolutions whose batch holds that axis of x. */
static vkern_status by_slices(temporaries *held, const vkern_array *x, const vkern_array *weight,
                              const vkern_conv_nd_options *options, vkern_array **out) {
    const int64_t stride = options->stride[0], dilation = options->dilation[0];
    const int64_t before = options->padding_before[0], after = options->padding_after[0];
    if (stride < 1 || dilation < 1 || before < 0 || after < 0)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "strides and dilations must be positive, and padding cannot be negative");
    const int64_t taps = weight->layout.shape[2];
    const int64_t room = x->layout.shape[2] + before + after - ((taps - 1) * dilation + 1);
    if (taps < 1 || room < 0)
        return FAIL(VKERN_ERROR_SHAPE, "the window of weights of shape %s does not fit in shape %s",
                    text_of_shape(&weight->layout).text, text_of_shape(&x->layout).text);
    const layout swapped = with_channels_swapped(&x->layout);
    TRY(temporary_view(held, &x, 0, &swapped));
    vkern_array **padded = temporary(held), **sum = temporary(held);
    TRY(vkern_pad(x, (size_t[VKERN_MAX_DIMS]){0, (size_t)before},
                  (size_t[VKERN_MAX_DIMS]){0, (size_t)after}, VKERN_PAD_CONSTANT, REAL(0), padded));
    vkern_array slices = **padded;
    slices.layout.shape[1] = room / stride + 1;
    slices.layout.strides[1] *= room < stride ? 1 : stride;

    vkern_conv_nd_options inner = *options;
    int32_t *const lists[] = {inner.stride, inner.dilation, inner.padding_before,
                              inner.padding_after};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        memmove(lists[i], lists[i] + 1, sizeof inner.stride - sizeof *inner.stride);
    for (int64_t tap = 0; tap < taps; tap++, inner.bias = NULL) {
        temporaries own = {0};
        const int64_t offset = tap * dilation * (*padded)->layout.strides[1];
        TRY(temporaries_release(&own, add_tap(&own, &slices, offset, weight, tap, &inner, sum)));
    }
    const vkern_array *y = *sum;
    layout shape;
    TRY(shape_with_axes_replaced(
        &y->layout, 0, 1, &(layout){2, {x->layout.shape[0], slices.layout.shape[1]}, {0}}, &shape));
    shape = layout_dense(shape.ndim, shape.shape);
    shape = with_channels_swapped(&shape);
    TRY(temporary_view(held, &y, 0, &shape));
    return vkern_copy(y, out);
}

static vkern_status convolve(const vkern_array *x, const vkern_array *weight,
                             const vkern_conv_nd_options *options, vkern_array **out) {
    if (x->layout.ndim < 3 || weight->layout.ndim != x->layout.ndim)
        return FAIL(VKERN_ERROR_SHAPE,
                    "x has shape %s and weight has shape %s; they must have as many axes, and at "
                    "least 3",
                    text_of_shape(&x->layout).text, text_of_shape(&weight->layout).text);
    temporaries held = {0};
    return temporaries_release(
        &held, (x->layout.ndim <= 4 ? as_images : by_slices)(&held, x, weight, options, out));
}

vkern_status vkern_conv_nd(const vkern_array *x, const vkern_array *weight,
                           const vkern_conv_nd_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(out);
    vkern_conv_nd_options own = VKERN_CONV_ND_OPTIONS_INIT;
    TRY(error_in(__func__,
                 sized_read("options", options, SIZE_THROUGH(vkern_conv_nd_options, bias), &own)));
    return error_in(__func__, convolve(x, weight, &own, out));
}

int64_t vkern_same_padding(int32_t length, int32_t window, int32_t stride, int32_t dilation) {
    if (length < 1 || window < 1 || stride < 1 || dilation < 1)
        return 0;
    return MAX((int64_t)(window - 1) * dilation - (length - 1) % stride, 0);
}
