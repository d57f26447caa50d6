/* Softmax, layer norm and RMS norm: from views to rows. */
#include "ops/norm.h"

#include "ops/autocast.h"
#include <math.h>

static layout with_axis_last(const layout *of, int axis) {
    int order[VKERN_MAX_DIMS] = {0};
    for (int i = 0; i < of->ndim; i++)
        order[i] = i == of->ndim - 1 ? axis : i + (i >= axis);
    return layout_permuted(of, order);
}

/* Drops the repeats of a broadcast view before its first axis that varies, and after its last one
 * that is not in the rows. Any between them must be copied. */
static void find_added_rows(norm_problem *norm, layout *add, int row_axis) {
    int first = 0, end = row_axis;
    for (; end > 0 && (add->strides[end - 1] == 0 || add->shape[end - 1] == 1); end--) {
        norm->repeat *= add->shape[end - 1];
        add->shape[end - 1] = 1;
    }
    for (; first < end && (add->strides[first] == 0 || add->shape[first] == 1); first++)
        add->shape[first] = 1;
    norm->add = layout_count(add) / norm->base.shape[1];
}

static bool spans_later_axes(const definition *kind) {
    return kind == &layer_norm_definition || kind == &rms_norm_definition;
}

static layout row_of(const layout *x, int64_t axis) {
    return layout_dense(x->ndim - (int)axis, x->shape + axis);
}

/* Rows are the axes from `row_axis` on. */
static vkern_status launch(encoder *encoder, norm_op op, const norm_attributes *own,
                           view views[NORM_OPERANDS], int row_axis) {
    const layout *x = &views[NORM_X].layout;
    const layout row = row_of(x, row_axis);
    const int64_t length = layout_count(&row);
    norm_problem norm;
    problem_init(&norm.base, &norm_family, views[NORM_X].dtype);
    problem_set_shape(&norm.base, 2, (int64_t[]){layout_count(x) / length, length});
    norm.op = op;
    norm.weight = views[NORM_WEIGHT].dtype != 0;
    norm.bias = views[NORM_BIAS].dtype != 0;
    if (views[NORM_ADD].dtype)
        find_added_rows(&norm, &views[NORM_ADD].layout, row_axis);

    view *y = &views[NORM_Y];
    bool redirects = !layout_is_dense(&y->layout);
    for (int i = 0; i < NORM_Y; i++) {
        TRY(encoder_pack_as(encoder, norm.base.dtype, &views[i]));
        redirects |= views_may_overlap(&views[i], y) &&
                     (i != NORM_X || views[i].span.address != y->span.address);
    }
    if (redirects)
        TRY(encoder_redirect(encoder, y, false));
    operands operands = {
        .scalars = {[NORM_SCALE] = {.real = own->scale}, [NORM_EPSILON] = {.real = own->epsilon}}};
    for (int i = 0; i < NORM_OPERANDS; i++) {
        operands.spans[i] = views[i].span;
        norm.align = MIN(norm.align, alignment_of(views[i].span.address));
    }
    encoder_launch(encoder, &norm.base, &operands);
    return VKERN_OK;
}

static vkern_status infer_norm(node *of) {
    norm_attributes *own = of->attributes;
    const vkern_array *x = node_input(of, NORM_X);
    int axis = 0;
    TRY(array_check_floating("x", x));
    TRY(layout_find_axis(&x->layout, own->axis, &axis));
    own->axis = axis;
    const layout row = row_of(&x->layout, axis);
    for (int i = NORM_ADD; i < NORM_Y; i++) {
        const vkern_array *input = node_input(of, i);
        const char *name = of->definition->input_names[i];
        const layout *shape = i >= NORM_WEIGHT ? &row : &x->layout;
        TRY(input ? array_check_dtype(name, input, x->dtype) : VKERN_OK);
        if (input && !layout_broadcast(&input->layout, shape, &(layout){0}))
            return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, which does not broadcast to %s", name,
                        text_of_shape(&input->layout).text, text_of_shape(shape).text);
    }
    TRY(node_gives(of, 0, x->dtype, &x->layout));
    const int64_t length = spans_later_axes(of->definition) ? layout_count(&row) : row.shape[0];
    return layout_count(&x->layout) > 0 ? norm_check_length(&of->device->for_kernels, length)
                                        : VKERN_OK;
}

static vkern_status lower_norm(const lowering *to) {
    const norm_attributes *own = to->attributes;
    const definition *kind = to->node->definition;
    view *views = to->inputs; /* and then the output */
    const layout x = views[NORM_X].layout, row = row_of(&x, own->axis);
    for (int i = NORM_ADD; i < NORM_Y; i++)
        if (views[i].dtype)
            layout_broadcast(&views[i].layout, i >= NORM_WEIGHT ? &row : &x, &views[i].layout);
    if (spans_later_axes(kind))
        return launch(to->encoder, kind == &rms_norm_definition ? NORM_RMS : NORM_LAYER, own, views,
                      (int)own->axis);
    for (int i = 0; i < NORM_OPERANDS; i++)
        if (views[i].dtype)
            views[i].layout = with_axis_last(&views[i].layout, (int)own->axis);
    return launch(to->encoder, kind == &softmax_definition ? NORM_SOFTMAX : NORM_LOG_SOFTMAX, own,
                  views, x.ndim - 1);
}

/* A longer row is read twice. */
enum { LONGEST_HELD_ROW = 8192 };

/* A hook's loops would count against those of a long row. */
static bool norm_hosts(const node *of, hosting *how) {
    const layout *x = &node_input(of, NORM_X)->layout;
    const layout row = row_of(x, ((const norm_attributes *)of->attributes)->axis);
    const int64_t length = layout_count(&row);
    how->vector = length % 4 == 0 ? 4 : 1;
    how->held = 8;
    how->inputs = length <= LONGEST_HELD_ROW && layout_is_dense(x);
    return (spans_later_axes(of->definition) || length == row.shape[0]) &&
           !of->device->for_kernels.loop_limit;
}

/* The norm family would move an inner axis to the end and back. */
static bool softmax_nests(const node *of, nesting *how) {
    const int64_t axis = ((const norm_attributes *)of->attributes)->axis;
    const layout row = row_of(&how->shape, axis);
    how->reduced = 1U << axis;
    how->is_preferred = true;
    return row.shape[0] > 1 && layout_count(&row) > row.shape[0] && !of->device->is_reproducible &&
           layout_is_dense(&node_input(of, NORM_X)->layout);
}

/* What underflows or overflows in f32 would be lost in an f16 result anyway. */
static nest_value softmax_step(expansion *into, const node *of, nest_step step) {
    step.dtype = (uint8_t)dtype_widened(of->outputs[0].array.dtype);
    step.may_flush = of->outputs[0].array.dtype == VKERN_F16;
    step.op = step.may_flush && step.kind == STEP_APPLY && step.op == VKERN_OP_EXP ? OP_ROUGH_EXP
                                                                                   : step.op;
    return nest_add_step(expansion_nest(into), step);
}

#define SOFTMAX_STEP(kind, op, ...)                                                                \
    softmax_step(into, of, (nest_step){kind, op, .operands = {__VA_ARGS__}})

static nest_value expand_score(expansion *into, const node *of, const affine *index) {
    const vkern_array *x = node_input(of, NORM_X);
    const double scale = ((const norm_attributes *)of->attributes)->scale;
    const vkern_dtype real = dtype_widened(x->dtype);
    nest *to = expansion_nest(into);
    nest_value score = nest_cast(to, expand_input(into, of, NORM_X, &x->layout, index), real);
    const uint64_t bits = real == VKERN_F64 ? double_bits(scale) : float_bits((float)scale);
    if (scale != 1)
        score =
            SOFTMAX_STEP(STEP_APPLY, VKERN_OP_MUL, score, expand_scalar(into, of, 0, real, bits));
    if (!node_input(of, NORM_ADD))
        return score;
    const nest_value added = expand_input(into, of, NORM_ADD, &x->layout, index);
    return SOFTMAX_STEP(STEP_APPLY, VKERN_OP_ADD, score, nest_cast(to, added, real));
}

static nest_value expand_power(expansion *into, const node *of, const affine *index,
                               nest_value largest) {
    const nest_value score = expand_score(into, of, index);
    return SOFTMAX_STEP(STEP_APPLY, VKERN_OP_EXP,
                        SOFTMAX_STEP(STEP_APPLY, VKERN_OP_SUB, score, largest));
}

static nest_value expand_softmax(expansion *into, const node *of, const affine *index) {
    nest *to = expansion_nest(into);
    nesting how;
    node_nests(of, &how);
    const affine row = expansion_row_of(to, &how, index);
    const affine each = expansion_loop_index(into, &how, &row);
    const nest_value largest = nest_reduce(to, VKERN_MAX, expand_score(into, of, &each), 0);
    const nest_value sum =
        SOFTMAX_STEP(STEP_REDUCE, VKERN_SUM, expand_power(into, of, &each, largest));
    const nest_value factor = SOFTMAX_STEP(STEP_APPLY, VKERN_OP_RECIPROCAL, sum);
    const nest_value share =
        SOFTMAX_STEP(STEP_APPLY, VKERN_OP_MUL, expand_power(into, of, index, largest), factor);
    return nest_cast(to, share, of->outputs[0].array.dtype);
}

#define NORM_DEFINITION                                                                            \
    .input_names = {"x", "add", "weight", "bias"}, .infer = infer_norm, .lower = lower_norm,       \
    .hosts = norm_hosts

const definition softmax_definition = {.name = "softmax",
                                       NORM_DEFINITION,
                                       .rewrite = rewrite_norm,
                                       .expand = expand_softmax,
                                       .nests = softmax_nests,
                                       .gradient = derive_softmax,
                                       .keeps = KEEPS_RESULT};
const definition log_softmax_definition = {.name = "log_softmax",
                                           NORM_DEFINITION,
                                           .rewrite = rewrite_norm,
                                           .gradient = derive_softmax,
                                           .keeps = KEEPS_RESULT};
const definition layer_norm_definition = {.name = "layer_norm",
                                          NORM_DEFINITION,
                                          .rewrite = rewrite_norm,
                                          .gradient = derive_layer_norm,
                                          .keeps = KEEPS_FIRST | KEEPS_SECOND | KEEPS_THIRD};
const definition rms_norm_definition = {.name = "rms_norm",
                                        NORM_DEFINITION,
                                        .gradient = derive_layer_norm,
                                        .keeps = KEEPS_FIRST | KEEPS_SECOND | KEEPS_THIRD};

static vkern_status infer_log_sum(node *of) {
    const vkern_array *x = node_input(of, NORM_X);
    layout pairs = x->layout;
    pairs.shape[pairs.ndim - 1] = 2;
    TRY(node_gives(of, 0, dtype_widened(x->dtype), &pairs));
    return layout_count(&pairs) > 0
               ? norm_check_length(&of->device->for_kernels, x->layout.shape[pairs.ndim - 1])
               : VKERN_OK;
}

static vkern_status lower_log_sum(const lowering *to) {
    view views[NORM_OPERANDS] = {[NORM_X] = *to->inputs, [NORM_Y] = *to->outputs};
    return launch(to->encoder, NORM_LOG_SUM, &(norm_attributes){.scale = 1}, views,
                  to->inputs->layout.ndim - 1);
}

const definition log_sum_definition = {
    .name = "log_sum", .infer = infer_log_sum, .lower = lower_log_sum};

vkern_status norm_log_sum(const vkern_array *x, vkern_array **out) {
    return graph_call(&(call){"log_sum", &log_sum_definition, INPUTS(x), .outputs = out});
}

static vkern_status call_norm(const char *function, const definition *kind,
                              const norm_attributes *own, const vkern_array *inputs[NORM_Y],
                              vkern_array **out) {
    temporaries held = {0};
    vkern_status status = error_in(
        function, spans_later_axes(kind) ? autocast_to_f32(&held, inputs, NORM_Y)
                                         : autocast_mask(&held, inputs[NORM_X], &inputs[NORM_ADD]));
    if (status == VKERN_OK)
        status = graph_call(&(call){function, kind, ATTRIBUTES(*own), .inputs = inputs,
                                    .input_count = NORM_Y, .outputs = out});
    return temporaries_release(&held, status);
}

static vkern_status softmax(const char *function, const definition *kind, const vkern_array *x,
                            const vkern_softmax_options *given, vkern_array **out) {
    vkern_softmax_options options = VKERN_SOFTMAX_OPTIONS_INIT;
    TRY(error_in(function,
                 sized_read("options", given, SIZE_THROUGH(vkern_softmax_options, add), &options)));
    const norm_attributes own = {options.axis, options.scale, 0};
    return call_norm(function, kind, &own, (const vkern_array *[NORM_Y]){x, options.add}, out);
}

vkern_status vkern_softmax(const vkern_array *x, const vkern_softmax_options *options,
                           vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    return softmax(__func__, &softmax_definition, x, options, out);
}

vkern_status vkern_log_softmax(const vkern_array *x, const vkern_softmax_options *options,
                               vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    return softmax(__func__, &log_softmax_definition, x, options, out);
}

static vkern_status normalize(const char *function, const definition *kind, const vkern_array *x,
                              const vkern_layer_norm_options *options, vkern_array **out) {
    vkern_layer_norm_options chosen = VKERN_LAYER_NORM_OPTIONS_INIT;
    TRY(error_in(function, sized_read("options", options,
                                      SIZE_THROUGH(vkern_layer_norm_options, add), &chosen)));
    TRY(error_in(function, check_real("epsilon", chosen.epsilon, 0, INFINITY)));
    const norm_attributes own = {chosen.axis, 1, chosen.epsilon};
    return call_norm(function, kind, &own,
                     (const vkern_array *[]){x, chosen.add, chosen.weight, chosen.bias}, out);
}

vkern_status vkern_layer_norm(const vkern_array *x, const vkern_layer_norm_options *options,
                              vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    return normalize(__func__, &layer_norm_definition, x, options, out);
}

vkern_status vkern_rms_norm(const vkern_array *x, const vkern_layer_norm_options *options,
                            vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    return normalize(__func__, &rms_norm_definition, x, options, out);
}
