/* The gradients of a convolution, as convolutions of other views. */
#include "kernels/conv/plan.h"

#include "base/numbers.h"
#include "kernels/conv/phases.h"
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

/* Leaves a view of four axes, with those that are too many joined to `axis`. If that takes a copy,
 * one of 16 bits has its channels last. */
static vkern_status join_axes(encoder *encoder, view *of, int axis) {
    const view given = *of;
    if (layout_join_axes(&of->layout, axis, given.layout.ndim - 3))
        return VKERN_OK;
    view parted = {of->dtype, layout_dense(given.layout.ndim, given.layout.shape), {0}};
    layout joined = parted.layout;
    layout_join_axes(&joined, axis, given.layout.ndim - 3);
    TRY(encoder_scratch(encoder, given.dtype, &joined, of));
    of->layout = dtype_bytes(of->dtype) == 2 ? layout_channels_last(&joined) : of->layout;
    parted.span = of->span;
    layout_reshape(&of->layout, &parted.layout);
    map_copy(encoder, &given, &parted);
    return VKERN_OK;
}

static void take_every(view *of, int axis, int64_t first, int64_t count, int64_t step) {
    *of = view_stretch(*of, axis, first, count);
    of->layout.strides[axis] *= count > 1 ? step : 1;
}

/* The axes of the weights, on their way to those of a phase's convolution. */
enum { GROUPS, JOINED, CHANNELS = JOINED + 2, FILTERS, TAPS };

typedef struct phase_plan {
    conv_problem forward; /* with a stride of 1 along an axis whose phases are joined */
    view w;
    phase_results results;
    int64_t count; /* of convolutions */
} phase_plan;

/* Phases that meet equally many taps can be joined. A depthwise layer would lose its kernel. */
static phasing plan_axis(phase_plan *of, int axis, int64_t length, bool may_join) {
    conv_problem *forward = &of->forward;
    layout *w = &of->w.layout;
    const int64_t stride = forward->stride[axis], taps = w->shape[TAPS + axis],
                  shift = forward->pad[axis] % stride;
    const bool is_depthwise = forward->groups > 1 && w->shape[CHANNELS] * w->shape[FILTERS] == 1;
    const bool are_alike = taps == 1 || (forward->dilation[axis] == 1 && !is_depthwise &&
                                         (taps % stride == 0 || taps < stride));
    if (!may_join || !are_alike || length < stride)
        return (phasing){stride, 0, MIN(stride, length), 1, ceil_div(length, stride)};
    w->shape[JOINED + axis] = MIN(taps, stride);
    w->strides[JOINED + axis] = w->strides[TAPS + axis];
    take_every(&of->w, TAPS + axis, 0, ceil_div(taps, stride), stride);
    forward->stride[axis] = 1;
    forward->pad[axis] /= stride;
    return (phasing){stride, shift, 1, MIN(taps, stride), ceil_div(length + shift, stride)};
}

static phase_plan plan_phases(const conv_problem *forward, const view *weight, const view *result,
                              bool may_join) {
    const view by_channel = with_first_axes_swapped(*weight);
    phase_plan plan = {*forward, regrouped(&by_channel, forward->groups, (int[]){1, 0, 2, 3, 4}),
                       .results.groups = forward->groups, .count = 1};
    plan.w.layout = layout_with_unit_axis(layout_with_unit_axis(plan.w.layout, 4), 4);
    layout each = result->layout;
    for (int axis = 0; axis < 2; axis++) {
        const phasing along = plan_axis(&plan, axis, each.shape[2 + axis], may_join);
        plan.results.along[axis] = along;
        plan.count *= along.apart;
        each.shape[1] *= along.joined;
        each.shape[2 + axis] = along.length;
    }
    plan.results.first.dtype = result->dtype;
    plan.results.first.layout = layout_is_dense(&result->layout) ? layout_dense(4, each.shape)
                                                                 : layout_channels_last(&each);
    plan.results.spacing = round_up(layout_count(&each), 8);
    return plan;
}

/* The pixels of a phase meet every few taps, in reverse. So they are a convolution with stride 1,
 * which multiplies no zeros. False if they meet none. */
static bool take_phase(int axis, int64_t phase, conv_problem *conv, view *w) {
    const int64_t stride = conv->stride[axis], dilation = conv->dilation[axis];
    const int64_t shifted = phase + conv->pad[axis];
    int64_t last = -1, count = 0, step = 1;
    for (int64_t tap = 0; tap < w->layout.shape[TAPS + axis]; tap++)
        if ((shifted - tap * dilation) % stride == 0) {
            step = count++ ? tap - last : 1;
            last = tap;
        }
    if (count == 0)
        return false;
    take_every(w, TAPS + axis, last, count, -step);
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

static vkern_status launch_phase(encoder *encoder, const phase_plan *plan, const int64_t phases[2],
                                 view views[CONV_OPERANDS]) {
    conv_problem conv = plan->forward;
    views[CONV_W] = plan->w;
    for (int axis = 0; axis < 2; axis++)
        if (!take_phase(axis, phases[axis], &conv, &views[CONV_W]))
            return fill_with_bias(encoder, views[CONV_BIAS], &views[CONV_Y]);
    TRY(join_axes(encoder, &views[CONV_W], 0));
    fit_padding(&conv, views);
    return conv_launch(encoder, conv, views);
}

/* Each is stored among the result's pixels, which takes the least memory. */
static vkern_status launch_in_place(encoder *encoder, const phase_plan *plan, const view *of_y,
                                    const view *bias, const view *result) {
    const phasing *along = plan->results.along;
    for (int64_t i = 0; i < plan->count; i++) {
        const int64_t phases[] = {i / along[1].apart, i % along[1].apart};
        view views[CONV_OPERANDS] = {*of_y, [CONV_BIAS] = *bias, [CONV_Y] = *result};
        for (int axis = 0; axis < 2; axis++)
            take_every(&views[CONV_Y], 2 + axis, phases[axis],
                       ceil_div(result->layout.shape[2 + axis] - phases[axis], along[axis].stride),
                       along[axis].stride);
        TRY(launch_phase(encoder, plan, phases, views));
    }
    return VKERN_OK;
}

static vkern_status repeat_for_joined(encoder *encoder, const layout *w, view *bias) {
    const int64_t phases = w->shape[JOINED] * w->shape[JOINED + 1];
    if (!bias->dtype || phases == 1)
        return VKERN_OK;
    bias->layout =
        (layout){3, {w->shape[GROUPS], phases, w->shape[CHANNELS]}, {w->shape[CHANNELS], 0, 1}};
    TRY(encoder_pack(encoder, bias));
    layout_join_axes(&bias->layout, 0, 3);
    return VKERN_OK;
}

static vkern_status launch_and_interleave(encoder *encoder, phase_plan *plan, const view *of_y,
                                          view bias, const view *result) {
    phase_results *results = &plan->results;
    TRY(encoder_pack_as(encoder, bias.dtype, &bias));
    view all, views[CONV_OPERANDS] = {*of_y, [CONV_BIAS] = bias};
    TRY(repeat_for_joined(encoder, &plan->w.layout, &views[CONV_BIAS]));
    TRY(encoder_scratch(encoder, result->dtype, &(layout){2, {plan->count, results->spacing}, {0}},
                        &all));
    gpu_job *job = &encoder->job;
    const int64_t across = results->along[1].apart, roomy_until = job->scratch_used + 16 * MIB;
    for (int64_t i = 0; i < plan->count; i++) {
        views[CONV_Y] = results->first;
        views[CONV_Y].span = view_part(&all, 0, i, 1).span;
        TRY(launch_phase(encoder, plan, (int64_t[]){i / across, i % across}, views));
        /* Small ones run side by side, if they share no scratch memory. */
        job->scratch_used =
            job->scratch_bytes < roomy_until ? job->scratch_bytes : job->scratch_used;
    }
    results->first.span = all.span;
    phases_interleave(encoder, results, &bias, result);
    return VKERN_OK;
}

vkern_status conv_input_gradient(encoder *encoder, view of_y, const view *weight, const view *bias,
                                 const conv_problem *forward, const view *result) {
    phase_plan plan = plan_phases(forward, weight, result, true);
    const int64_t bytes = dtype_bytes(result->dtype), filters = plan.w.layout.shape[FILTERS];
    const bool interleaves =
        forward->stride[0] * forward->stride[1] > 1 && !encoder->spares_memory &&
        plan.count * plan.results.spacing * bytes <= conv_most_scratch_bytes(encoder->info);
    plan = interleaves ? plan : plan_phases(forward, weight, result, false);
    /* Matrix units would otherwise turn it again for each phase. */
    const bool is_last = layout_is_channels_last(&of_y.layout)
                             ? bytes == 2 || filters == 1
                             : bytes == 2 && plan.count > 1 && filters % 8 == 0;
    TRY(conv_pack_as(encoder, of_y.dtype, is_last, &of_y));
    return interleaves ? launch_and_interleave(encoder, &plan, &of_y, *bias, result)
                       : launch_in_place(encoder, &plan, &of_y, bias, result);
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
