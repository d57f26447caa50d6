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
    return conv;
}

void conv_take_shapes(conv_problem *conv, const view *x, const view *w) {
    conv->base.dtype = dtype_widened(x->dtype);
    problem_set_shape(&conv->base, 4, x->layout.shape);
    conv->filters = w->layout.shape[0];
    memcpy(conv->window, &w->layout.shape[2], sizeof conv->window);
}

vkern_status conv_launch(encoder *encoder, conv_problem conv, const view given[CONV_OPERANDS]) {
    conv_take_shapes(&conv, &given[CONV_X], &given[CONV_W]);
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
