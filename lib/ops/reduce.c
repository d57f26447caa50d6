/* The public calls that reduce. */
#include "kernels/reduce/reduce.h"

#include "base/sized.h"
#include "kernels/map/map.h"
#include "ops/recipe.h"
#include <math.h>
#include <vkern/lazy.h>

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
    TRY(shape_check_size(VKERN_BOOL, chain->shape.ndim, chain->shape.shape));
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

typedef struct request {
    vkern_reduction reduction; /* or REDUCE_RMS */
    vkern_reduce_options options;
} request;

static vkern_status reduce(encoder *encoder, chain *chain, term elements, const void *context,
                           vkern_array **out) {
    const vkern_reduction reduction = ((const request *)context)->reduction;
    const vkern_reduce_options *options = &((const request *)context)->options;
    const layout input = chain->shape;
    unsigned axes = 0;
    if (chain->builder.draft.input_count == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "some operand must be an array");
    TRY(reduction_check_dtype(reduction, elements.dtype));
    TRY(reduce_find_axes(&input, options, &axes));
    if (reduces_an_empty_axis(&input, axes) && reduction_seeks_extreme(reduction))
        return FAIL(VKERN_ERROR_SHAPE, "there is no %s of an empty axis, and the shape is %s",
                    reduction_names[reduction], text_of_shape(&input).text);

    const vkern_dtype dtype = reduction_result_dtype(reduction, elements.dtype);
    const layout shape =
        reduce_result_shape(&input, axes, options->keepdims || options->rebroadcast);
    if (encoder->what.kind == OPERATION_CHAIN) {
        encoder->what.kind = OPERATION_REDUCE;
        encoder->what.details.chain.reduction = reduction;
        encoder->what.details.chain.axes = axes;
        encoder->what.details.chain.correction = options->correction;
    }
    view whole, result;
    TRY(call_output(encoder, dtype, options->rebroadcast ? &input : &shape, out, &whole));
    result = whole;
    if (options->rebroadcast)
        TRY(encoder_scratch(encoder, dtype, &shape, &result));
    else if (!options->keepdims)
        result.layout = with_reduced_axes(&whole.layout, &input, axes);
    if (reduction == VKERN_VAR || reduction == VKERN_STD)
        TRY(reduce_variance(encoder, chain, elements, reduction == VKERN_STD, options->correction,
                            axes, &result));
    else
        TRY(chain_reduce(encoder, chain, elements, reduction, 0, axes, result));
    if (options->rebroadcast)
        map_copy(encoder, &result, &whole);
    return VKERN_OK;
}

static vkern_status run(const char *function, const recipe *recipe, vkern_reduction reduction,
                        const vkern_reduce_options *options, vkern_array **out) {
    request wanted = {reduction, VKERN_REDUCE_OPTIONS_INIT};
    TRY(error_in(function,
                 sized_read("options", options, SIZE_THROUGH(vkern_reduce_options, correction),
                            &wanted.options)));
    if ((unsigned)reduction > VKERN_ALL)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: reduction %d is not a vkern_reduction", function,
                    (int)reduction);
    if (isnan(wanted.options.correction))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: correction is NaN", function);
    return recipe_run(function, recipe, reduce, &wanted, out);
}

vkern_status reduce_spread_around(const vkern_array *x, const vkern_array *mean,
                                  const vkern_reduce_options *options, vkern_array **out) {
    const vkern_operand operands[] = {vkern_of_array(x), vkern_of_array(mean)};
    return recipe_run(__func__, &(recipe){.text = "sub(a,b)", .operands = operands, .count = 2},
                      reduce, &(request){(vkern_reduction)REDUCE_RMS, *options}, out);
}

vkern_status vkern_reduce(const vkern_array *array, vkern_reduction reduction,
                          const vkern_reduce_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    const vkern_operand operand = vkern_of_array(array);
    return run(__func__, &(recipe){.operands = &operand, .count = 1}, reduction, options, out);
}

vkern_status vkern_lazy_reduce(vkern_lazy *lazy, vkern_reduction reduction,
                               const vkern_reduce_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(lazy);
    REQUIRE_ARGUMENT(out);
    const vkern_operand operand = vkern_of_lazy(lazy);
    return run(__func__, &(recipe){.operands = &operand, .count = 1}, reduction, options, out);
}

vkern_status vkern_fuse_reduce(const char *expression, const vkern_operand *operands, size_t count,
                               vkern_reduction reduction, const vkern_reduce_options *options,
                               vkern_array **out) {
    REQUIRE_ARGUMENT(expression);
    REQUIRE_ARGUMENT(out);
    return run(__func__, &(recipe){.text = expression, .operands = operands, .count = count},
               reduction, options, out);
}
