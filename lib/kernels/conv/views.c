/* From views to a problem. */
#include "kernels/conv/conv.h"

#include "kernels/map/map.h"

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
    conv.precision = options->precision == VKERN_PRECISION_SPLIT;
    return conv;
}

void conv_take_shapes(const gpu_info *gpu, conv_problem *conv, const view *x, const view *w) {
    conv->base.dtype = gpu->features & GPU_STORAGE_16 ? x->dtype : dtype_widened(x->dtype);
    problem_set_shape(&conv->base, 4, x->layout.shape);
    conv->filters = w->layout.shape[0];
    memcpy(conv->window, &w->layout.shape[2], sizeof conv->window);
}

/* Matrix units need units of channels, and so would turn each x otherwise. */
bool conv_prefers_channels_last(const conv_problem *conv, bool x_is_last) {
    const conv_sizes sizes = conv_sizes_of(conv);
    if (conv_is_depthwise(conv))
        return x_is_last;
    return dtype_bytes(conv->base.dtype) == 2 && sizes.filters % 4 == 0 &&
           (conv->groups == 1 || sizes.channels >= 4);
}

static vkern_status make_scratch(encoder *encoder, vkern_dtype dtype, bool has_channels_last,
                                 view *like) {
    const layout shape = like->layout;
    TRY(encoder_scratch(encoder, dtype, &shape, like));
    like->layout = has_channels_last ? layout_channels_last(&like->layout) : like->layout;
    return VKERN_OK;
}

static bool lies_as(const view *of, vkern_dtype dtype, bool has_channels_last) {
    return of->dtype == dtype &&
           (has_channels_last ? layout_is_channels_last : layout_is_dense)(&of->layout);
}

/* Kernels load x and w in units, so those lie on 16 bytes. */
vkern_status conv_pack_as(encoder *encoder, vkern_dtype dtype, bool has_channels_last, view *of) {
    if (!of->dtype ||
        (lies_as(of, dtype, has_channels_last) && alignment_of(of->span.address) == 16))
        return VKERN_OK;
    const view given = *of;
    TRY(make_scratch(encoder, dtype, has_channels_last, of));
    map_copy(encoder, &given, of);
    return VKERN_OK;
}

/* Of a view with gaps too. */
static bool runs_along_channels(const layout *of) {
    return of->strides[1] == 1 && of->shape[1] > 1 && !layout_is_dense(of);
}

/* An input that is dense stays as it is, where its kernels can make do with that. */
static int64_t choose_layouts(const conv_problem *conv, const view given[CONV_OPERANDS]) {
    if (conv_is_depthwise(conv))
        return runs_along_channels(&given[CONV_X].layout) ? X_IS_LAST | Y_IS_LAST : 0;
    if (dtype_bytes(conv->base.dtype) != 2) {
        /* In a weight's gradient few pixels of y lie side by side, so only channels load in runs.
         */
        const conv_sizes sizes = conv_sizes_of(conv);
        const bool has_runs = sizes.channels % 4 == 0 && sizes.taps > MAX(sizes.out[1], 9);
        return has_runs && !conv->precision && !layout_is_dense(&given[CONV_X].layout) ? X_IS_LAST
                                                                                       : 0;
    }
    return (layout_is_dense(&given[CONV_X].layout) ? 0 : X_IS_LAST) |
           (layout_is_dense(&given[CONV_W].layout) ? 0 : W_IS_LAST) |
           (runs_along_channels(&given[CONV_Y].layout) ? Y_IS_LAST : 0);
}

vkern_status conv_launch(encoder *encoder, conv_problem conv, const view given[CONV_OPERANDS]) {
    conv_take_shapes(encoder->info, &conv, &given[CONV_X], &given[CONV_W]);
    conv.bias = given[CONV_BIAS].dtype != 0;
    conv.precision &= !conv_is_depthwise(&conv);
    conv.add = given[CONV_ADD].dtype != 0;
    const int64_t last = conv.channels_last = choose_layouts(&conv, given);
    conv_simplify_layouts(&conv);
    const int64_t scratch_mark = encoder->job.scratch_used;
    const vkern_dtype dtype = conv.base.dtype;
    view views[CONV_OPERANDS], *y = &views[CONV_Y];
    memcpy(views, given, sizeof views);
    TRY(conv_pack_as(encoder, dtype, last & X_IS_LAST, &views[CONV_X]));
    TRY(conv_pack_as(encoder, dtype, last & W_IS_LAST, &views[CONV_W]));
    TRY(encoder_pack_as(encoder, dtype, &views[CONV_BIAS]));
    if (conv.add && !lies_as(&views[CONV_ADD], dtype, last & Y_IS_LAST))
        TRY(conv_pack_as(encoder, dtype, last & Y_IS_LAST, &views[CONV_ADD]));
    bool takes_detour = !lies_as(y, dtype, last & Y_IS_LAST);
    for (int i = 0; i < CONV_Y; i++)
        takes_detour |= views_may_overlap(&views[i], y);
    if (takes_detour)
        TRY(make_scratch(encoder, dtype, last & Y_IS_LAST, y));
    operands operands = {0};
    for (int i = 0; i < CONV_OPERANDS; i++)
        operands.spans[i] = views[i].span;
    conv.align = alignment_of(y->span.address | views[CONV_ADD].span.address);
    encoder_launch(encoder, &conv.base, &operands);
    if (takes_detour)
        map_copy(encoder, y, &given[CONV_Y]);
    encoder->job.scratch_used = scratch_mark;
    return VKERN_OK;
}
