/* A convolution along any number of axes, and its gradients, as 2-D ones.
 *
 * The first axis after C is the depth. Its slices join the batch and its taps join the channels,
 * which leaves a convolution of one axis fewer. So each sum is taken whole, by one kernel. */
#include "graph/packed.h"
#include "kernels/conv/conv.h"
#include "ops/conv_nd.h"

enum { DEPTH = 2 };

/* A line is an image of one row. */
static vkern_status as_image(temporaries *held, const vkern_array **line) {
    if (!*line)
        return VKERN_OK;
    const layout image = layout_with_unit_axis((*line)->layout, 1);
    return temporary_view(held, line, 0, &image);
}

static vkern_status compute_plane(temporaries *held, conv_request of, vkern_array **made) {
    const int is_line = of.shape.ndim == 3;
    vkern_conv_options plane = VKERN_CONV_OPTIONS_INIT;
    for (int axis = is_line; axis < 2; axis++) {
        plane.stride[axis] = of.options.stride[axis - is_line];
        plane.dilation[axis] = of.options.dilation[axis - is_line];
        plane.padding_before[axis] = of.options.padding_before[axis - is_line];
        plane.padding_after[axis] = of.options.padding_after[axis - is_line];
    }
    plane.groups = of.options.groups;
    plane.activation = of.options.activation;
    plane.bias = of.options.bias;
    if (*made && !is_line)
        return vkern_conv2d(of.x, of.weight, &plane, made);
    const vkern_array **given[] = {&of.x, &of.weight, &of.y};
    for (size_t i = 0; is_line && i < COUNT_OF(given); i++)
        TRY(as_image(held, given[i]));
    const layout shape = is_line ? layout_with_unit_axis(of.shape, 1) : of.shape;
    vkern_array **image = temporary(held);
    TRY(!of.y  ? vkern_conv2d(of.x, of.weight, &plane, image)
        : of.x ? conv_gradient_of(CONV_W, &shape, of.y, of.x, &plane, image)
               : conv_gradient_of(CONV_X, &shape, of.y, of.weight, &plane, image));
    layout wanted = is_line ? layout_without_axis((*image)->layout, 2) : (*image)->layout;
    memcpy(wanted.shape, of.shape.shape, sizeof wanted.shape);
    const vkern_array *result = *image;
    TRY(temporary_view(held, &result, 0, &wanted));
    return pass_on(result, made);
}

/* Tap t of slice i meets the depth first + i * stride + t * spacing. */
typedef struct sampling {
    int64_t first, slices, stride, taps, spacing;
} sampling;

/* A lone element's step may be far too long for a kernel. */
static int64_t step_among(int64_t count, int64_t step) {
    return count > 1 ? step : 1;
}

/* The shape with its depth joined to this one of the first two axes. */
static layout with_depth_in(int axis, const layout *shape) {
    layout joined = layout_without_axis(*shape, DEPTH);
    joined.shape[axis] *= shape->shape[DEPTH];
    return joined;
}

static layout folded_shape(const layout *given, const sampling *by) {
    layout folded = layout_without_axis(*given, DEPTH);
    folded.shape[0] *= by->slices;
    folded.shape[1] *= by->taps;
    return folded;
}

/* From (N, C, depth, ...) to (N, slices, C, taps, pixels), with zeros for what lies outside. */
static vkern_status take_windows(temporaries *held, const vkern_array **array, sampling by) {
    const layout given = (*array)->layout, folded = folded_shape(&given, &by);
    const int64_t reach = (by.taps - 1) * by.spacing;
    const int64_t last = by.first + (by.slices - 1) * by.stride + MAX(reach, 0);
    const int64_t before = MAX(-by.first - MIN(reach, 0), 0);
    const int64_t after = MAX(last + 1 - given.shape[DEPTH], 0);
    TRY(error_in("the copy with a slice for each tap",
                 shape_check_size((*array)->dtype, folded.ndim, folded.shape)));
    if (before + after > 0) {
        vkern_array **padded = temporary(held);
        TRY(vkern_pad(*array, (size_t[VKERN_MAX_DIMS]){[DEPTH] = (size_t)before},
                      (size_t[VKERN_MAX_DIMS]){[DEPTH] = (size_t)after}, VKERN_PAD_CONSTANT,
                      REAL(0), padded));
        *array = *padded;
    }
    /* The later axes become one, which leaves room for that of the taps. */
    layout flat = (*array)->layout;
    for (; flat.ndim > DEPTH + 2; flat.ndim--)
        flat.shape[DEPTH + 1] *= flat.shape[flat.ndim - 1];
    TRY(temporary_reshape(held, array, &flat));
    const int64_t *strides = (*array)->layout.strides;
    const layout windows = {5,
                            {flat.shape[0], by.slices, flat.shape[1], by.taps, flat.shape[3]},
                            {strides[0], strides[DEPTH] * step_among(by.slices, by.stride),
                             strides[1], strides[DEPTH] * step_among(by.taps, by.spacing),
                             strides[3]}};
    return temporary_view(held, array, (by.first + before) * strides[DEPTH], &windows);
}

/* The same, as (N * slices, C * taps, ...). A group's channels stay together. The padded array
 * keeps no handle, or it would be stored. */
static vkern_status fold(temporaries *held, const vkern_array **array, sampling by) {
    const layout folded = folded_shape(&(*array)->layout, &by);
    temporaries own = {0};
    vkern_status status = take_windows(&own, array, by);
    if (status == VKERN_OK)
        status = temporary_reshape(&own, array, &folded);
    if (status == VKERN_OK)
        status = temporary_view(held, array, 0, &(*array)->layout);
    return temporaries_release(&own, status);
}

/* Copies the windows to (N, slices, pixels, groups, taps, channels), as matrix units take them. */
static vkern_status copy_with_channels_last(const vkern_array *array, sampling by, int64_t groups,
                                            vkern_array **out) {
    temporaries own = {0};
    const vkern_status status = take_windows(&own, &array, by);
    if (status != VKERN_OK)
        return temporaries_release(&own, status);
    const int64_t *shape = array->layout.shape, *strides = array->layout.strides;
    const int64_t channels = shape[2] / groups;
    vkern_array turned = *array;
    array_set_layout(&turned, &(layout){6,
                                        {shape[0], shape[1], shape[4], groups, shape[3], channels},
                                        {strides[0], strides[1], strides[4], channels * strides[2],
                                         strides[3], strides[2]}});
    return temporaries_release(&own, vkern_copy(&turned, out));
}

static vkern_status pack_weight(const vkern_array *weight, vkern_array **out) {
    return copy_with_channels_last(weight, (sampling){0, 1, 1, weight->layout.shape[DEPTH], 1}, 1,
                                   out);
}

static vkern_status view_channels_last(temporaries *held, const vkern_array *copy, layout shape,
                                       const vkern_array **made) {
    shape = layout_channels_last(&shape);
    *made = copy;
    return temporary_view(held, made, 0, &shape);
}

/* Folds x and the weight so that the convolution need not turn them. */
static vkern_status fold_with_channels_last(temporaries *held, conv_request *of, sampling by) {
    const layout x = folded_shape(&of->x->layout, &by), w = with_depth_in(1, &of->weight->layout);
    vkern_array **windows = temporary(held), **packed = temporary(held);
    TRY(copy_with_channels_last(of->x, by, of->options.groups, windows));
    TRY(packed_copy_of(of->weight, pack_weight, packed));
    TRY(*packed ? VKERN_OK : pack_weight(of->weight, packed));
    TRY(view_channels_last(held, *windows, x, &of->x));
    return view_channels_last(held, *packed, w, &of->weight);
}

/* Computes (N * slices, C, ...), and gives it as (N, C, slices, ...). */
static vkern_status compute_unfolded(temporaries *held, conv_request inner, int64_t slices,
                                     vkern_array **out) {
    vkern_array *made = NULL;
    TRY(conv_compute(inner, &made));
    const vkern_array *result = *temporary(held) = made;
    const layout *batch = &result->layout;
    const layout parted = {3,
                           {batch->shape[0] / slices, batch->shape[1], slices},
                           {batch->strides[0] * slices, batch->strides[1], batch->strides[0]}};
    layout whole;
    TRY(shape_with_axes_replaced(batch, 0, 2, &parted, &whole));
    TRY(temporary_view(held, &result, 0, &whole));
    return vkern_copy(result, out);
}

static vkern_conv_nd_options without_depth(vkern_conv_nd_options of) {
    int32_t *const lists[] = {of.stride, of.dilation, of.padding_before, of.padding_after};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        memmove(lists[i], lists[i] + 1, sizeof of.stride - sizeof *of.stride);
    return of;
}

static sampling sampling_of_x(const conv_request *of) {
    const layout *y = of->y ? &of->y->layout : &of->shape;
    const layout *weight = of->weight ? &of->weight->layout : &of->shape;
    return (sampling){-of->options.padding_before[0], y->shape[DEPTH], of->options.stride[0],
                      weight->shape[DEPTH], of->options.dilation[0]};
}

static vkern_status compute_y(temporaries *held, conv_request of, vkern_array **made) {
    const layout window = with_depth_in(1, &of.weight->layout);
    conv_request inner = {of.x, of.weight, NULL, with_depth_in(0, &of.shape),
                          without_depth(of.options)};
    if (dtype_bytes(of.x->dtype) == 2 && of.weight->layout.shape[1] % 8 == 0) {
        TRY(fold_with_channels_last(held, &inner, sampling_of_x(&of)));
    } else {
        TRY(fold(held, &inner.x, sampling_of_x(&of)));
        TRY(temporary_reshape(held, &inner.weight, &window));
    }
    return compute_unfolded(held, inner, of.shape.shape[DEPTH], made);
}

static vkern_status compute_weight(temporaries *held, conv_request of, vkern_array **made) {
    conv_request inner = {of.x, NULL, of.y, with_depth_in(1, &of.shape), without_depth(of.options)};
    TRY(fold(held, &inner.x, sampling_of_x(&of)));
    TRY(fold(held, &inner.y, (sampling){0, of.y->layout.shape[DEPTH], 1, 1, 1}));
    vkern_array **window = temporary(held);
    TRY(conv_compute(inner, window));
    const vkern_array *weight = *window;
    TRY(temporary_reshape(held, &weight, &of.shape));
    return array_share(weight, made);
}

static vkern_status fill_with_bias(temporaries *held, const conv_request *of, vkern_array **out) {
    const vkern_array *bias = of->options.bias;
    if (!bias)
        return make_filled(of->y->storage->device, of->y->dtype, &of->shape, 0, out);
    layout spread = of->shape;
    memset(spread.strides, 0, sizeof spread.strides);
    spread.strides[1] = bias->layout.strides[0];
    TRY(temporary_view(held, &bias, 0, &spread));
    return vkern_copy(bias, out);
}

/* The slices of x at phase, phase + stride and so on meet every few taps. Only those join the
 * filters, so no zeros between them are multiplied. *out is a view of those slices, or NULL for a
 * new array. */
static vkern_status compute_phase(temporaries *held, conv_request of, int64_t phase,
                                  vkern_array **out) {
    const int64_t stride = of.options.stride[0], dilation = of.options.dilation[0];
    const int64_t shifted = phase + of.options.padding_before[0];
    int64_t first = 0, taps = 0, step = 1;
    for (int64_t tap = of.weight->layout.shape[DEPTH]; tap-- > 0;)
        if ((shifted - tap * dilation) % stride == 0) {
            step = taps++ ? first - tap : 1;
            first = tap;
        }
    const int64_t slices = of.shape.shape[DEPTH] = ceil_div(of.shape.shape[DEPTH] - phase, stride);
    if (taps == 0)
        return fill_with_bias(held, &of, out);
    conv_request inner = {NULL, of.weight, of.y, with_depth_in(0, &of.shape),
                          without_depth(of.options)};
    TRY(fold(held, &inner.weight, (sampling){first, taps, step, 1, 1}));
    TRY(fold(held, &inner.y,
             (sampling){(shifted - first * dilation) / stride, slices, 1, taps,
                        -step * dilation / stride}));
    return compute_unfolded(held, inner, slices, out);
}

static vkern_status compute_x(temporaries *held, conv_request of, vkern_array **made) {
    const int64_t stride = of.options.stride[0], depth = of.shape.shape[DEPTH];
    if (stride == 1)
        return compute_phase(held, of, 0, made);
    vkern_array **x = temporary(held);
    TRY(array_allocate(of.y->storage->device, of.y->dtype, &of.shape, false, x));
    for (int64_t phase = 0; phase < MIN(stride, depth); phase++) {
        layout every = (*x)->layout;
        every.shape[DEPTH] = ceil_div(depth - phase, stride);
        every.strides[DEPTH] *= step_among(every.shape[DEPTH], stride);
        temporaries own = {0};
        vkern_array **part = temporary(&own);
        TRY(array_share_as(*x, phase * (*x)->layout.strides[DEPTH], &every, part));
        TRY(temporaries_release(&own, compute_phase(&own, of, phase, part)));
    }
    return array_share(*x, made);
}

vkern_status conv_compute(conv_request request, vkern_array **made) {
    temporaries held = {0};
    const vkern_status status = (request.shape.ndim <= 4 ? compute_plane
                                 : !request.y            ? compute_y
                                 : request.x             ? compute_weight
                                                         : compute_x)(&held, request, made);
    /* The analyser does not see that this hands a failure on. */
    (void)temporaries_release(&held, status);
    return status;
}
