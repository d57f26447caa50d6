/* Attention, and its gradient. */
#include "ops/attention.h"

#include "ops/autocast.h"
#include "ops/precision.h"
#include <inttypes.h>
#include <math.h>

static int64_t from_end(const layout *of, int axis) {
    return of->shape[of->ndim - 1 - axis];
}

static vkern_status check_shapes(const layout *q, const layout *k, const layout *v) {
    const layout of[] = {with_heads(*q), with_heads(*k), with_heads(*v)};
    if (MIN(q->ndim, MIN(k->ndim, v->ndim)) < 2 || from_end(q, 0) != from_end(k, 0) ||
        from_end(q, 0) == 0 || from_end(k, 1) != from_end(v, 1) ||
        from_end(&of[1], 2) != from_end(&of[2], 2))
        return FAIL(
            VKERN_ERROR_SHAPE,
            "q, k and v have the shapes %s, %s and %s; they must be (..., heads, queries, depth), "
            "(..., shared, keys, depth) and (..., shared, keys, width), where depth is not 0",
            text_of_shape(q).text, text_of_shape(k).text, text_of_shape(v).text);
    const int64_t heads = from_end(&of[0], 2), shared = from_end(&of[1], 2);
    if (shared == 0 ? heads != 0 : heads % shared != 0)
        return FAIL(VKERN_ERROR_SHAPE,
                    "the %" PRId64 " heads of k and v do not divide the %" PRId64 " of q", shared,
                    heads);
    return VKERN_OK;
}

static vkern_status broadcast_to(const node *of, int input, const layout *shape, view *own) {
    if (own->dtype && !layout_broadcast(&own->layout, shape, &own->layout))
        return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, which does not broadcast to %s",
                    attention_definition.input_names[input],
                    text_of_shape(&node_input(of, input)->layout).text, text_of_shape(shape).text);
    return VKERN_OK;
}

/* Gives all the inputs the same axes before their heads. */
static vkern_status take_views(const node *of, const view *inputs, attention_views *views) {
    const attention_attributes *own = of->attributes;
    *views = (attention_views){.is_causal = own->is_causal,
                               .may_split = own->precision == VKERN_PRECISION_SPLIT,
                               .lost_rows = (attention_lost_rows)own->lost_rows,
                               .scale = own->scale};
    view *to = views->of;
    memcpy(to, inputs, sizeof(view[ATTENTION_DY]));
    layout batches = {0}, shape;
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) {
        shape = to[i].layout = with_heads(to[i].layout);
        shape.ndim -= 3;
        TRY(error_in("the axes before the heads", layout_broadcast_into(&batches, &shape)));
    }
    for (int i = ATTENTION_V; i >= ATTENTION_Q; i--) {
        TRY(shape_with_axes_replaced(&to[i].layout, 0, to[i].layout.ndim - 3, &batches, &shape));
        TRY(broadcast_to(of, i, &shape, &to[i]));
    }
    shape.shape[shape.ndim - 1] = from_end(&to[ATTENTION_K].layout, 1);
    TRY(broadcast_to(of, ATTENTION_MASK, &shape, &to[ATTENTION_MASK]));
    return broadcast_to(of, ATTENTION_LENGTHS, &batches, &to[ATTENTION_LENGTHS]);
}

static vkern_status take_shapes(const node *of, attention_views *views) {
    view inputs[ATTENTION_DY];
    for (int i = 0; i < ATTENTION_DY; i++)
        inputs[i] = (view){of->inputs[i].array.dtype, of->inputs[i].array.layout, {0}};
    return take_views(of, inputs, views);
}

static vkern_status infer_attention(node *of) {
    attention_attributes *own = of->attributes;
    const vkern_array *q = node_input(of, ATTENTION_Q), *k = node_input(of, ATTENTION_K),
                      *v = node_input(of, ATTENTION_V);
    TRY(array_check_floating("q", q));
    TRY(array_check_dtype("k", k, q->dtype));
    TRY(array_check_dtype("v", v, q->dtype));
    TRY(check_shapes(&q->layout, &k->layout, &v->layout));
    own->scale = isnan(own->scale) ? 1 / sqrt((double)from_end(&q->layout, 0)) : own->scale;
    if (isinf(q->dtype == VKERN_F64 ? own->scale : (float)own->scale))
        return FAIL(VKERN_ERROR_ARGUMENT, "scale is %g, which is not finite in %s", own->scale,
                    vkern_dtype_name(dtype_widened(q->dtype)));
    attention_views views;
    TRY(take_shapes(of, &views));
    layout shape = views.of[ATTENTION_Q].layout;
    shape.shape[shape.ndim - 1] = from_end(&v->layout, 0);
    if (MAX(q->layout.ndim, k->layout.ndim) == 2 && v->layout.ndim == 2)
        shape = layout_without_axis(shape, 0);
    TRY(node_gives(of, 0, q->dtype, &shape));
    if (layout_count(&shape) == 0)
        return VKERN_OK;
    attention_problem attention = attention_problem_of(&views);
    TRY(attention_normalize(&attention.base));
    return attention_check_length(&of->device->for_kernels, &attention);
}

static vkern_status lower_attention(const lowering *to) {
    attention_views views;
    TRY(take_views(to->node, to->inputs, &views));
    if (from_end(&views.of[ATTENTION_K].layout, 1) == 0)
        return map_fill(to->encoder, to->outputs, 0);
    return attention_launch(to->encoder, views, to->outputs);
}

static bool attention_hosts(const node *of, hosting *how) {
    how->vector = 4;
    return from_end(&of->outputs[0].array.layout, 0) % ATTENTION_UNIT == 0 &&
           layout_count(&node_input(of, ATTENTION_K)->layout) > 0;
}

/* Its inputs go on with the gradient of the result and the deltas. Its results are broadcast. */
enum { GRADIENT_DELTAS = ATTENTION_DY + 1 };

static vkern_status infer_attention_gradient(node *of) {
    attention_views views;
    TRY(take_shapes(of, &views));
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        TRY(node_gives(of, i, views.of[i].dtype, &views.of[i].layout));
    attention_problem attention = attention_problem_of(&views);
    attention.gradient = ATTENTION_OF_Q;
    TRY(attention_check_length(&of->device->for_kernels, &attention));
    attention.gradient = ATTENTION_OF_K;
    return attention_check_length(&of->device->for_kernels, &attention);
}

static vkern_status lower_attention_gradient(const lowering *to) {
    attention_views views;
    TRY(take_views(to->node, to->inputs, &views));
    views.of[ATTENTION_DY] = to->inputs[ATTENTION_DY];
    views.of[ATTENTION_DY].layout = with_heads(to->inputs[ATTENTION_DY].layout);
    return attention_launch_gradients(to->encoder, views, &to->inputs[GRADIENT_DELTAS],
                                      to->outputs);
}

const definition attention_gradient_definition = {.name = "attention_gradient",
                                                  .infer = infer_attention_gradient,
                                                  .lower = lower_attention_gradient};

static vkern_status derive_attention(pass *pass) {
    const edge *inputs = pass->inputs;
    if (layout_count(&inputs[ATTENTION_K].array.layout) == 0)
        return VKERN_OK;
    temporaries *held = &pass->held;
    const vkern_array *dy = pass->gradient;
    const vkern_reduce_options row = reducing(1U << (dy->layout.ndim - 1), true);
    vkern_array **deltas = temporary(held);
    TRY(vkern_fuse_reduce(widening("mul(WIDE(a),b)", dy->dtype).text,
                          OPERANDS(OF(dy), OF(kept(pass->result))), VKERN_SUM, &row, deltas));
    TRY(attention_derive_mask(pass, *deltas));
    if (!pass_wants(pass, &inputs[ATTENTION_Q]) && !pass_wants(pass, &inputs[ATTENTION_K]) &&
        !pass_wants(pass, &inputs[ATTENTION_V]))
        return VKERN_OK;
    vkern_array **parts = temporary(held);
    temporary(held);
    temporary(held);
    TRY(graph_call(&(call){"the gradient of attention", &attention_gradient_definition,
                           ATTRIBUTES(*(const attention_attributes *)pass->attributes),
                           INPUTS(kept(&inputs[ATTENTION_Q]), kept(&inputs[ATTENTION_K]),
                                  kept(&inputs[ATTENTION_V]), kept(&inputs[ATTENTION_MASK]),
                                  kept(&inputs[ATTENTION_LENGTHS]), dy, *deltas),
                           .outputs = parts, .output_count = 3}));
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        TRY(pass_give(pass, &inputs[i], parts[i]));
    return VKERN_OK;
}

const definition attention_definition = {.name = "attention",
                                         .input_names = {"q", "k", "v", "mask", "length"},
                                         .infer = infer_attention,
                                         .lower = lower_attention,
                                         .hosts = attention_hosts,
                                         .gradient = derive_attention,
                                         .keeps = ((1U << ATTENTION_DY) - 1) | KEEPS_RESULT};

static vkern_status attend(const char *function, temporaries *held, const vkern_array **inputs,
                           const vkern_attention_options *options, vkern_array **out) {
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        TRY(error_in(function, autocast_operand(held, *out, &inputs[i])));
    const vkern_array **mask = &inputs[ATTENTION_MASK];
    if (vkern_autocast_dtype() && *mask && dtype_widened((*mask)->dtype) == VKERN_F32 &&
        (*mask)->dtype != inputs[ATTENTION_Q]->dtype)
        TRY(error_in(function, temporary_cast(held, mask, VKERN_F32)));
    const attention_attributes own = {options->scale, options->causal != 0, EMPTY_ROW_IS_ZEROS,
                                      precision_for(inputs[ATTENTION_Q], VKERN_PRECISION_FULL)};
    return graph_call(&(call){function, &attention_definition, ATTRIBUTES(own), .inputs = inputs,
                              .input_count = ATTENTION_DY, .outputs = out});
}

vkern_status vkern_attention(const vkern_array *q, const vkern_array *k, const vkern_array *v,
                             const vkern_attention_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(q);
    REQUIRE_ARGUMENT(k);
    REQUIRE_ARGUMENT(v);
    REQUIRE_ARGUMENT(out);
    vkern_attention_options given = VKERN_ATTENTION_OPTIONS_INIT;
    TRY(error_in(__func__, sized_read("options", options,
                                      SIZE_THROUGH(vkern_attention_options, length), &given)));
    temporaries held = {0};
    const vkern_array *inputs[] = {q, k, v, given.mask, given.length};
    return temporaries_release(&held, attend(__func__, &held, inputs, &given, out));
}
