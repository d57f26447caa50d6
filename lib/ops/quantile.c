/* Quantiles: one sort, and then an interpolation between two of its columns for each level. */
#include "kernels/sort/sort.h"
#include "ops/reduce.h"
#include <float.h>

static vkern_status check_levels(const double *levels, size_t count) {
    if (count > 0 && !levels)
        return FAIL(VKERN_ERROR_ARGUMENT, "levels is NULL");
    for (size_t i = 0; i < count; i++)
        if (!(levels[i] >= 0 && levels[i] <= 1))
            return FAIL(VKERN_ERROR_ARGUMENT, "levels[%zu] is %g, and must be from 0 to 1", i,
                        levels[i]);
    return VKERN_OK;
}

/* The kept axes, and then one for all the reduced ones. */
static layout shape_of_rows(const layout *input, unsigned axes) {
    layout rows = reduce_result_shape(input, axes, false);
    int64_t length = 1;
    for (int axis = 0; axis < input->ndim; axis++)
        length *= axes >> axis & 1 ? input->shape[axis] : 1;
    rows.shape[rows.ndim++] = length;
    return rows;
}

/* The reduced axes go last in the order of their memory, where they are likeliest to join. */
static vkern_status sort_rows_of(encoder *encoder, view keys, unsigned axes, const view *sorted) {
    int in_memory[VKERN_MAX_DIMS], order[VKERN_MAX_DIMS], placed = 0;
    layout_memory_order(&keys.layout, in_memory);
    for (int axis = 0; axis < keys.layout.ndim; axis++)
        if (!(axes >> axis & 1))
            order[placed++] = axis;
    for (int i = 0; i < keys.layout.ndim; i++)
        if (axes >> in_memory[i] & 1)
            order[placed++] = in_memory[i];
    keys.layout = layout_permuted(&keys.layout, order);
    layout joined = sorted->layout;
    if (layout_reshape(&keys.layout, &joined)) {
        keys.layout = joined;
    } else {
        const layout dense = layout_dense(keys.layout.ndim, keys.layout.shape);
        map_copy(encoder, &keys, &(view){sorted->dtype, dense, sorted->span});
        keys = *sorted;
    }
    return sort_along(encoder, &keys, sorted->layout.ndim - 1, false, sorted, NULL);
}

/* For neighbours whose difference is not finite: one is infinite, or they are huge and of opposite
 * signs. The weight stays above 0 in f32, since an infinity counts however little it weighs. */
static term weighted_mean(chain *chain, term nearer, term farther, double weight) {
    const term most = chain_binary(chain, VKERN_OP_MUL, nearer, term_of_real(1 - weight));
    const term rest =
        chain_binary(chain, VKERN_OP_MUL, farther, term_of_real(MAX(weight, (double)FLT_MIN)));
    return chain_binary(chain, VKERN_OP_ADD, most, rest);
}

/* As in NumPy, it steps from the nearer neighbour, so that levels 0 and 1 are exact. */
static vkern_status interpolate(encoder *encoder, const view *first_column, int64_t length,
                                double level, const view *result) {
    const double position = level * (double)(length - 1);
    const int64_t below = (int64_t)position, above = MIN(below + 1, length - 1);
    const double share = position - (double)below, weight = MIN(share, 1 - share);
    const int64_t places[] = {share < 0.5 ? below : above, share < 0.5 ? above : below, length - 1};
    chain chain;
    term columns[COUNT_OF(places)];
    chain_begin(&chain);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const view column = view_advanced(*first_column, places[i]);
        columns[i] = chain_cast(&chain, chain_input(&chain, &column), dtype_widened(result->dtype));
    }
    const term nearer = columns[0], farther = columns[1], largest = columns[2];
    const term gap = chain_binary(&chain, VKERN_OP_SUB, farther, nearer);
    const term step = chain_binary(&chain, VKERN_OP_MUL, gap, term_of_real(weight));
    const term stepped = chain_binary(&chain, VKERN_OP_ADD, nearer, step);
    /* 0.07 * 100 misses 7 by a rounding error, which must not let an infinite neighbour in. */
    const bool is_on_element = weight <= 2 * DBL_EPSILON * position;
    const term unbounded = is_on_element ? nearer : weighted_mean(&chain, nearer, farther, weight);
    const term can_step = chain_unary(&chain, VKERN_OP_ISFINITE, gap);
    const term between = chain_ternary(&chain, VKERN_OP_WHERE, can_step, stepped, unbounded);
    const term has_nan = chain_unary(&chain, VKERN_OP_ISNAN, largest);
    return chain_store(encoder, &chain,
                       chain_ternary(&chain, VKERN_OP_WHERE, has_nan, largest, between), result);
}

static view result_of_level(const view *results, size_t level) {
    view one = view_advanced(*results, (int64_t)level * results->layout.strides[0]);
    one.layout = layout_without_axis(one.layout, 0);
    return one;
}

typedef struct quantile_attributes {
    uint32_t axes;
    uint16_t keepdims, rebroadcast;
    int64_t count;
    double levels[];
} quantile_attributes;

static vkern_status infer_quantile(node *of) {
    const quantile_attributes *own = of->attributes;
    const vkern_array *input = node_input(of, 0);
    TRY(sort_check_dtype(input->dtype));
    layout shape = own->rebroadcast ? input->layout
                                    : reduce_result_shape(&input->layout, own->axes, own->keepdims);
    if (shape.ndim == VKERN_MAX_DIMS)
        return FAIL(VKERN_ERROR_LIMIT, "with the levels' axis, the result has more than %d axes",
                    VKERN_MAX_DIMS);
    shape_with_axes_replaced(&shape, 0, 0, &(layout){1, {own->count}, {0}}, &shape);
    TRY(node_gives(of, 0, dtype_is_floating(input->dtype) ? input->dtype : VKERN_F64, &shape));
    const layout rows = shape_of_rows(&input->layout, own->axes);
    if (rows.shape[rows.ndim - 1] == 0)
        return FAIL(VKERN_ERROR_SHAPE, "there is no quantile of an empty axis, and the shape is %s",
                    text_of_shape(&input->layout).text);
    return VKERN_OK;
}

static vkern_status lower_quantile(const lowering *to) {
    const quantile_attributes *own = to->attributes;
    const view *input = to->inputs;
    const layout column = reduce_result_shape(&input->layout, own->axes, own->keepdims);
    const layout rows = shape_of_rows(&input->layout, own->axes);
    const int64_t length = rows.shape[rows.ndim - 1];
    view sorted;
    TRY(encoder_scratch(to->encoder, input->dtype, &rows, &sorted));
    TRY(sort_rows_of(to->encoder, *input, own->axes, &sorted));
    view first_column = {sorted.dtype, layout_dense(column.ndim, column.shape), sorted.span};
    for (int axis = 0; axis < column.ndim; axis++)
        first_column.layout.strides[axis] *= length;
    for (int64_t i = 0; i < own->count; i++) {
        const view result = result_of_level(to->outputs, (size_t)i);
        TRY(interpolate(to->encoder, &first_column, length, own->levels[i], &result));
    }
    return VKERN_OK;
}

const definition quantile_definition = {
    .name = "quantile", .infer = infer_quantile, .lower = lower_quantile};

vkern_status vkern_quantile(const vkern_array *array, const double *levels, size_t count,
                            const vkern_reduce_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    vkern_reduce_options chosen = VKERN_REDUCE_OPTIONS_INIT;
    unsigned axes = 0;
    TRY(error_in(__func__, sized_read("options", options,
                                      SIZE_THROUGH(vkern_reduce_options, correction), &chosen)));
    TRY(error_in(__func__, check_levels(levels, count)));
    TRY(error_in(__func__, reduce_find_axes(&array->layout, &chosen, &axes)));
    const size_t bytes = sizeof(quantile_attributes) + count * sizeof *levels;
    quantile_attributes *own = malloc(bytes);
    if (!own)
        return FAIL_HOST_MEMORY();
    *own = (quantile_attributes){axes, chosen.keepdims || chosen.rebroadcast,
                                 chosen.rebroadcast != 0, (int64_t)count};
    for (size_t i = 0; i < count; i++)
        own->levels[i] = levels[i];
    const vkern_status status = graph_call(
        &(call){__func__, &quantile_definition, NULL, own, bytes, INPUTS(array), .outputs = out});
    free(own);
    return status;
}
