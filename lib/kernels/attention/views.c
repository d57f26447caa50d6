/* From views of any layout to problems of attention. */
#include "kernels/attention/attention.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

static int64_t from_end(const view *of, int axis) {
    return of->layout.shape[of->layout.ndim - 1 - axis];
}

attention_problem attention_problem_of(const attention_views *views) {
    const view *q = &views->of[ATTENTION_Q], *v = &views->of[ATTENTION_V];
    const layout batches = layout_dense(q->layout.ndim - 3, q->layout.shape);
    const int64_t depth = round_up(from_end(q, 0), ATTENTION_UNIT),
                  width = round_up(from_end(v, 0), ATTENTION_UNIT);
    attention_problem attention;
    problem_init(&attention.base, &attention_family, q->dtype);
    problem_set_shape(
        &attention.base, 5,
        (int64_t[]){layout_count(&batches), from_end(q, 2), from_end(q, 1), from_end(v, 1), depth});
    attention.width = width == depth ? 0 : width;
    attention.group = from_end(q, 2) / from_end(v, 2);
    attention.causal = views->is_causal;
    attention.mask = views->of[ATTENTION_MASK].dtype;
    attention.lengths = views->of[ATTENTION_LENGTHS].dtype;
    return attention;
}

/* Leaves one axis before the last `kept`. False, with no change, if the strides forbid that. */
static bool join_batches(layout *of, int kept) {
    if (of->ndim > kept)
        return layout_join_axes(of, 0, of->ndim - kept);
    *of = layout_with_unit_axis(*of, kept);
    return true;
}

static bool lies_in_units(const view *of) {
    const layout *at = &of->layout;
    int64_t steps = from_end(of, 0) % ATTENTION_UNIT;
    for (int axis = 0; axis < at->ndim - 1; axis++)
        steps |= at->shape[axis] > 1 ? at->strides[axis] * dtype_bytes(of->dtype) % 16 : 0;
    /* Within a block, lines are reached by an index, which a driver may take in 32 bits. */
    const bool has_short_steps =
        from_end(of, 1) == 1 || (uint64_t)at->strides[at->ndim - 2] <= ATTENTION_LONGEST_STEP;
    return steps == 0 && has_short_steps && at->strides[at->ndim - 1] == 1 &&
           alignment_of(of->span.address) == 16;
}

static vkern_status take_vectors(encoder *encoder, view *of, bool must_be_dense) {
    if (lies_in_units(of) && (!must_be_dense || layout_is_dense(&of->layout)) &&
        join_batches(&of->layout, 3))
        return VKERN_OK;
    TRY(encoder_pack_padded(encoder, round_up(from_end(of, 0), ATTENTION_UNIT), of));
    join_batches(&of->layout, 3);
    return VKERN_OK;
}

/* For a mask or lengths, whose last axis is to repeat or to have a stride of 1. Of the last `kept`
 * axes, those that repeat are not copied. */
static vkern_status take_repeating(encoder *encoder, view *of, int kept) {
    layout joined = of->layout;
    if (!of->dtype)
        return VKERN_OK;
    if (join_batches(&joined, kept) &&
        (joined.shape[kept] == 1 || (uint64_t)joined.strides[kept] <= 1)) {
        of->layout = joined;
        return VKERN_OK;
    }
    const layout whole = of->layout;
    for (int axis = whole.ndim - kept; axis < whole.ndim; axis++)
        of->layout.shape[axis] = whole.strides[axis] == 0 ? 1 : whole.shape[axis];
    TRY(encoder_pack(encoder, of));
    layout_broadcast(&of->layout, &whole, &of->layout);
    join_batches(&of->layout, kept);
    return VKERN_OK;
}

typedef struct launcher {
    encoder *encoder;
    attention_views views;
    attention_problem problem;
    attention_call call;
    view statistics;
} launcher;

static vkern_status take_inputs(launcher *to) {
    view *of = to->views.of;
    to->problem = attention_problem_of(&to->views);
    for (int i = 0; i <= ATTENTION_DY; i++)
        if (i == ATTENTION_MASK || i == ATTENTION_LENGTHS)
            TRY(take_repeating(to->encoder, &of[i], i == ATTENTION_MASK ? 3 : 0));
        else if (of[i].dtype)
            TRY(take_vectors(to->encoder, &of[i], i == ATTENTION_DY));
    const layout *mask = &of[ATTENTION_MASK].layout, *lengths = &of[ATTENTION_LENGTHS].layout;
    to->call =
        (attention_call){.scale = to->views.scale,
                         .has_strides = true,
                         .mask_repeats = mask->strides[3] == 0,
                         .lengths_repeat = lengths->shape[0] <= 1 || lengths->strides[0] == 0,
                         .lost_rows = (uint8_t)to->views.lost_rows};
    /* The stride of a cache's lines is a constant, and so stays even for its first key. */
    for (int i = 0; i <= ATTENTION_MASK; i++)
        for (int axis = 0; axis < 3; axis++)
            if (of[i].layout.shape[axis] > 1 || (axis == 2 && i != ATTENTION_Q))
                to->call.strides[i][axis] = (int32_t)of[i].layout.strides[axis];
    return VKERN_OK;
}

static vkern_status launch(launcher *of, attention_mode mode, const view *result) {
    encoder *encoder = of->encoder;
    const int64_t scratch_mark = encoder->job.scratch_used;
    operands operands = {0};
    bool takes_detour = !lies_in_units(result) || !layout_is_dense(&result->layout);
    for (int i = 0; i <= ATTENTION_DY; i++) {
        operands.spans[i] = of->views.of[i].span;
        takes_detour |= views_may_overlap(&of->views.of[i], result);
    }
    const int last = result->layout.ndim - 1;
    view padded = *result;
    layout whole = result->layout;
    whole.shape[last] = round_up(whole.shape[last], ATTENTION_UNIT);
    if (takes_detour)
        TRY(encoder_scratch(encoder, result->dtype, &whole, &padded));
    const view part = view_stretch(padded, last, 0, result->layout.shape[last]);
    operands.spans[ATTENTION_STATISTICS] = of->statistics.span;
    operands.spans[ATTENTION_RESULT] = padded.span;
    of->problem.gradient = mode;
    of->problem.precision = of->views.may_split && mode == ATTENTION_FORWARD;
    of->call.writes_statistics = mode == ATTENTION_OF_Q;
    memcpy(operands.scalars, &of->call, sizeof of->call);
    TRY(attention_check_length(encoder->info, &of->problem));
    encoder_launch(encoder, &of->problem.base, &operands);
    if (takes_detour)
        map_copy(encoder, &part, result);
    encoder->job.scratch_used = scratch_mark;
    return VKERN_OK;
}

vkern_status attention_launch(encoder *encoder, attention_views views, const view *y) {
    launcher own = {encoder, .views = views};
    TRY(take_inputs(&own));
    return launch(&own, ATTENTION_FORWARD, y);
}

vkern_status attention_launch_gradients(encoder *encoder, attention_views views, const view *deltas,
                                        const view results[3]) {
    launcher own = {encoder, .views = views};
    TRY(take_inputs(&own));
    layout quads = deltas->layout;
    quads.shape[quads.ndim - 1] = 4;
    TRY(encoder_scratch(encoder, deltas->dtype, &quads, &own.statistics));
    map_copy(encoder, deltas, &own.statistics);
    for (int i = 0; i < 3; i++)
        TRY(launch(&own, ATTENTION_OF_Q + i, &results[i]));
    return VKERN_OK;
}
