/* Reductions. */
#include "ops/reduce.h"

#include <math.h>

vkern_status reduce_find_axes(const layout *of, const vkern_reduce_options *options,
                              unsigned *axes) {
    if (options->axis_count < VKERN_ALL_AXES || options->axis_count > VKERN_MAX_DIMS)
        return FAIL(VKERN_ERROR_ARGUMENT, "axis_count is %d, and must be VKERN_ALL_AXES or 0 to %d",
                    options->axis_count, VKERN_MAX_DIMS);
    if (options->axis_count == VKERN_ALL_AXES && options->axes[0] != 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "axes is set, and axis_count is still VKERN_ALL_AXES");
    *axes = options->axis_count == VKERN_ALL_AXES ? (1U << of->ndim) - 1 : 0;
    for (int i = 0; i < options->axis_count; i++) {
        int axis = 0;
        TRY(layout_find_axis(of, options->axes[i], &axis));
        if (*axes >> axis & 1)
            return FAIL(VKERN_ERROR_SHAPE, "axis %d is named twice", axis);
        *axes |= 1U << axis;
    }
    return VKERN_OK;
}

layout reduce_result_shape(const layout *input, unsigned axes, bool keepdims) {
    layout shape = {0};
    for (int axis = 0; axis < input->ndim; axis++)
        if (keepdims || !(axes >> axis & 1))
            shape.shape[shape.ndim++] = axes >> axis & 1 ? 1 : input->shape[axis];
    return shape;
}

/* The result as it would be with keepdims, so that its axes line up with the input's. */
static layout with_reduced_axes(const layout *result, const layout *input, unsigned axes) {
    layout lined_up = reduce_result_shape(input, axes, true);
    for (int axis = 0, kept = 0; axis < input->ndim; axis++)
        if (!(axes >> axis & 1))
            lined_up.strides[axis] = result->strides[kept++];
    return lined_up;
}

static bool reduces_an_empty_axis(const layout *input, unsigned axes) {
    bool found = false;
    for (int axis = 0; axis < input->ndim; axis++)
        found |= (axes >> axis & 1) && input->shape[axis] == 0;
    return found;
}

/* Transposed views are row-major in some order of their axes, and are read fastest in that. But
 * indices count in the views' order, so for those the reduced axes may not trade. */
static void follow_memory_order(layout *inputs, int count, layout *result, unsigned *axes,
                                bool gives_indices) {
    int leader = 0, order[VKERN_MAX_DIMS];
    while (leader < count && layout_may_repeat(&inputs[leader]))
        leader++;
    if (leader == count || layout_is_dense(&inputs[leader]))
        return;
    layout_memory_order(&inputs[leader], order);
    unsigned reordered_axes = 0;
    for (int i = 0, last_reduced = -1; i < result->ndim; i++) {
        if (!(*axes >> order[i] & 1))
            continue;
        reordered_axes |= 1U << i;
        if (inputs[0].shape[order[i]] == 1)
            continue;
        if (gives_indices && order[i] < last_reduced)
            return;
        last_reduced = order[i];
    }
    for (int i = 0; i < count; i++)
        inputs[i] = layout_permuted(&inputs[i], order);
    *result = layout_permuted(result, order);
    *axes = reordered_axes;
}

/* With no axis to reduce, and no room to add one of length 1. A deviation is then 0 or NaN. */
static vkern_status reduce_each_alone(encoder *encoder, chain *chain, term elements, int64_t op,
                                      double correction, const view *result) {
    if (reduction_squares(op))
        elements = chain_binary(chain, VKERN_OP_DIV, chain_unary(chain, VKERN_OP_ABS, elements),
                                term_of_real(fmax(1 - correction, 0)));
    return reduction_gives_indices(op) ? map_fill(encoder, result, 0)
                                       : chain_store(encoder, chain, elements, result);
}

static double result_of_nothing(int64_t op, double correction) {
    if (op == VKERN_MEAN || (reduction_squares(op) && correction >= 0))
        return NAN;
    return op == VKERN_PROD || op == VKERN_ALL;
}

/* Reduces the term, in the chain's shape, over the axes whose bits are set. `result` has that shape
 * with those axes of length 1, and may overlap the inputs. */
static vkern_status chain_reduce(encoder *encoder, chain *chain, term elements, int64_t op,
                                 double correction, unsigned axes, view result) {
    reduce_problem reduce;
    layout inputs[PROBLEM_MAX_OPERANDS];
    operands operands;
    problem_init(&reduce.of.base, &reduce_family, elements.dtype);
    TRY(chain_describe(chain, elements, &chain->shape, &reduce.of, inputs, &operands));
    if (reduces_an_empty_axis(&chain->shape, axes))
        return map_fill(encoder, &result, result_of_nothing(op, correction));
    if (layout_count(&result.layout) == 0)
        return VKERN_OK;
    if (axes == 0 && chain->shape.ndim == VKERN_MAX_DIMS)
        return reduce_each_alone(encoder, chain, elements, op, correction, &result);
    const int count = reduce.of.op.input_count;
    follow_memory_order(inputs, count, &result.layout, &axes, reduction_gives_indices(op));
    bool is_in_the_way = layout_count(&result.layout) > 1 && alignment_of(result.span.address) < 16;
    for (int i = 0; i < count; i++)
        is_in_the_way |= views_may_overlap(&chain->inputs[i], &result);
    /* encoder_redirect would copy too late for a variance, which goes on to read this result. */
    const vkern_dtype gives = reduction_result_dtype(op, elements.dtype);
    const bool takes_detour =
        is_in_the_way || gives != result.dtype || !layout_is_dense(&result.layout);
    view written = result;
    if (takes_detour)
        TRY(encoder_scratch(encoder, gives, &result.layout, &written));

    reduce.op = op;
    if (reduction_squares(op))
        operands.scalars[REDUCE_CORRECTION].real = correction;
    reduce_set_layouts(&reduce, inputs, axes);
    operands.spans[count] = written.span;
    encoder_launch(encoder, &reduce.of.base, &operands);
    if (takes_detour)
        map_copy(encoder, &written, &result);
    return VKERN_OK;
}

/* The steps that a variance adds, at most: a cast and a difference, and two in reduce_each_alone.
 */
enum { VARIANCE_STEPS = 4 };

static vkern_status make_room_for_variance(encoder *encoder, chain *chain, term *elements) {
    const expression *draft = &chain->builder.draft;
    if (draft->input_count < MAP_MAX_INPUTS && draft->scalar_count <= REDUCE_CORRECTION &&
        draft->step_count + VARIANCE_STEPS <= MAP_MAX_STEPS)
        return VKERN_OK;
    view stored;
    TRY(encoder_scratch(encoder, elements->dtype, &chain->shape, &stored));
    TRY(chain_store(encoder, chain, *elements, &stored));
    chain_begin(chain);
    *elements = chain_input(chain, &stored);
    return VKERN_OK;
}

/* Around the mean, in two passes: the mean of squares less the squared mean would cancel. */
static vkern_status reduce_variance(encoder *encoder, chain *chain, term elements, bool takes_root,
                                    double correction, unsigned axes, const view *result) {
    TRY(make_room_for_variance(encoder, chain, &elements));
    const vkern_dtype exact = reduction_accumulator(VKERN_MEAN, elements.dtype);
    elements = chain_cast(chain, elements, exact);
    view mean;
    TRY(encoder_scratch(encoder, exact, &result->layout, &mean));
    TRY(chain_reduce(encoder, chain, elements, VKERN_MEAN, 0, axes, mean));
    const term deviation = chain_binary(chain, VKERN_OP_SUB, elements, chain_input(chain, &mean));
    return chain_reduce(encoder, chain, deviation, takes_root ? REDUCE_RMS : REDUCE_MEAN_SQUARE,
                        correction, axes, *result);
}

static vkern_status infer_reduce(node *of) {
    reduce_attributes *own = of->attributes;
    const vkern_dtype elements = expression_gives(&own->of.steps);
    layout input;
    TRY(node_broadcast_inputs(of, &input));
    TRY(reduction_check_dtype(own->reduction, elements));
    TRY(reduce_find_axes(&input, &own->options, &own->axes));
    if (reduces_an_empty_axis(&input, own->axes) && reduction_seeks_extreme(own->reduction))
        return FAIL(VKERN_ERROR_SHAPE, "there is no %s of an empty axis, and the shape is %s",
                    reduction_names[own->reduction], text_of_shape(&input).text);
    own->rebroadcast = own->options.rebroadcast != 0;
    own->keepdims = own->options.keepdims || own->rebroadcast;
    own->correction = own->options.correction;
    memset(&own->options, 0, sizeof own->options);
    const layout shape = reduce_result_shape(&input, own->axes, own->keepdims);
    TRY(node_gives(of, 0, reduction_result_dtype(own->reduction, elements),
                   own->rebroadcast ? &input : &shape));
    if (expression_needs_f64(&own->of.steps))
        TRY(gpu_check_features(&of->device->for_kernels, GPU_FLOAT_64));
    return shape_check_size(VKERN_BOOL, input.ndim, input.shape);
}

static vkern_status lower_reduce(const lowering *to) {
    const reduce_attributes *own = to->attributes;
    const layout input = to->chain->shape, shape = reduce_result_shape(&input, own->axes, true);
    view result = to->outputs[0];
    if (own->rebroadcast)
        TRY(encoder_scratch(to->encoder, result.dtype, &shape, &result));
    else if (!own->keepdims)
        result.layout = with_reduced_axes(&result.layout, &input, own->axes);

    if (own->reduction == VKERN_VAR || own->reduction == VKERN_STD)
        TRY(reduce_variance(to->encoder, to->chain, to->elements, own->reduction == VKERN_STD,
                            own->correction, own->axes, &result));
    else
        TRY(chain_reduce(to->encoder, to->chain, to->elements, own->reduction, 0, own->axes,
                         result));
    if (own->rebroadcast)
        map_copy(to->encoder, &result, to->outputs);
    return VKERN_OK;
}

const definition reduce_definition = {.name = "reduce",
                                      .fusion = FUSES_INPUTS,
                                      .infer = infer_reduce,
                                      .lower = lower_reduce,
                                      .expand = expand_reduce,
                                      .nests = reduce_nests,
                                      .gradient = derive_reduce,
                                      .also_keeps = reduce_keeps};

static vkern_status reduce(const char *function, const recipe *recipe, int reduction,
                           const vkern_reduce_options *options, vkern_array **out) {
    reduce_attributes own = {.options = VKERN_REDUCE_OPTIONS_INIT, .reduction = reduction};
    const vkern_array *inputs[MAP_MAX_INPUTS];
    TRY(error_in(function,
                 sized_read("options", options, SIZE_THROUGH(vkern_reduce_options, correction),
                            &own.options)));
    if (isnan(own.options.correction))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: correction is NaN", function);
    TRY(error_in(function, recipe_build(recipe, &own.of, inputs)));
    if (own.of.steps.input_count == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: some operand must be an array", function);
    return graph_call(&(call){function, &reduce_definition, NULL, ATTRIBUTES(own), inputs,
                              own.of.steps.input_count, out});
}

static vkern_status check_reduction(vkern_reduction reduction) {
    if ((unsigned)reduction > VKERN_ALL)
        return FAIL(VKERN_ERROR_ARGUMENT, "reduction %d is not a vkern_reduction", (int)reduction);
    return VKERN_OK;
}

vkern_status reduce_spread_around(const vkern_array *x, const vkern_array *mean,
                                  const vkern_reduce_options *options, vkern_array **out) {
    return reduce(__func__, &(recipe){.text = "sub(a,b)", .operands = OPERANDS(OF(x), OF(mean))},
                  REDUCE_RMS, options, out);
}

vkern_status vkern_reduce(const vkern_array *array, vkern_reduction reduction,
                          const vkern_reduce_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    TRY(error_in(__func__, check_reduction(reduction)));
    return reduce(__func__, &(recipe){.operands = OPERANDS(OF(array))}, reduction, options, out);
}

vkern_status vkern_fuse_reduce(const char *expression, const vkern_operand *operands, size_t count,
                               vkern_reduction reduction, const vkern_reduce_options *options,
                               vkern_array **out) {
    REQUIRE_ARGUMENT(expression);
    REQUIRE_ARGUMENT(out);
    TRY(error_in(__func__, check_reduction(reduction)));
    return reduce(__func__, &(recipe){.text = expression, .operands = operands, .count = count},
                  reduction, options, out);
}
