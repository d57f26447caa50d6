/* Sums over pairs of axes, as a product of matrices. */
#include "kernels/matmul/views.h"
#include "ops/precision.h"

/* Batches of fewer rows than this would leave most of a tile idle, and a copy is faster. */
enum { FEWEST_ROWS = 16 };

typedef struct contraction {
    int count, axes[2][VKERN_MAX_DIMS];
    vkern_precision precision;
} contraction;

/* The axes that a side does not sum, in order. Returns how many. */
static int list_free_axes(const contraction *own, int side, int ndim, int *axes) {
    unsigned summed = 0;
    int count = 0;
    for (int i = 0; i < own->count; i++)
        summed |= 1U << own->axes[side][i];
    for (int axis = 0; axis < ndim; axis++)
        if (!(summed >> axis & 1))
            axes[count++] = axis;
    return count;
}

/* With the free axes first, and then the summed ones in the order given. */
static layout factor_of(const node *of, int side) {
    const contraction *own = of->attributes;
    const layout *given = &of->inputs[side].array.layout;
    int order[VKERN_MAX_DIMS];
    const int placed = list_free_axes(own, side, given->ndim, order);
    memcpy(order + placed, own->axes[side], (size_t)own->count * sizeof(int));
    return layout_permuted(given, order);
}

static layout last_axes(const layout *of, int count) {
    layout last;
    shape_with_axes_replaced(of, 0, of->ndim - count, &(layout){0}, &last);
    return last;
}

/* The pairs may be summed in any order, so they take the one in which the larger array has them. */
static void order_pairs(view factors[2], int count) {
    const int larger = layout_count(&factors[1].layout) > layout_count(&factors[0].layout);
    const layout leading = last_axes(&factors[larger].layout, count);
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&leading, order);
    for (int side = 0; side < 2; side++) {
        layout *of = &factors[side].layout;
        const layout own = last_axes(of, count), sorted = layout_permuted(&own, order);
        shape_with_axes_replaced(of, of->ndim - count, count, &sorted, of);
    }
}

/* Leaves three axes: batches, rows, and the summed ones. */
static vkern_status make_matrices(encoder *encoder, view *factor, int count) {
    layout rows = factor->layout, summed = last_axes(&rows, count);
    rows.ndim -= count;
    layouts_merge_axes(&rows, 1);
    layouts_merge_axes(&summed, 1);
    if (summed.ndim > 1 || rows.ndim > 2 || (rows.ndim == 2 && rows.shape[1] < FEWEST_ROWS)) {
        TRY(encoder_pack(encoder, factor));
        factor->layout =
            layout_dense(3, (int64_t[]){1, layout_count(&rows), layout_count(&summed)});
        return VKERN_OK;
    }
    const int inner = rows.ndim - 1;
    factor->layout =
        (layout){.ndim = 3,
                 .shape = {inner ? rows.shape[0] : 1, rows.shape[inner], summed.shape[0]},
                 .strides = {rows.strides[0], rows.strides[inner], summed.strides[0]}};
    return VKERN_OK;
}

/* Leaves two axes: those of a, and those of b. */
static vkern_status make_one_matrix(encoder *encoder, view *result, int a_axes) {
    layout rows = result->layout, columns = last_axes(&rows, rows.ndim - a_axes);
    rows.ndim = a_axes;
    layouts_merge_axes(&rows, 1);
    layouts_merge_axes(&columns, 1);
    if (rows.ndim > 1 || columns.ndim > 1) {
        TRY(encoder_redirect(encoder, result, false));
        result->layout = layout_dense(2, (int64_t[]){layout_count(&rows), layout_count(&columns)});
        return VKERN_OK;
    }
    result->layout = (layout){.ndim = 2,
                              .shape = {rows.shape[0], columns.shape[0]},
                              .strides = {rows.strides[0], columns.strides[0]}};
    return VKERN_OK;
}

/* The batches of a and of b become two axes of batches of the result. */
static void cross_batches(layout *a, layout *b, layout *c) {
    const int64_t m = a->shape[1], n = b->shape[1], k = a->shape[2];
    const int64_t down = c->strides[0], across = c->strides[1];
    *c = (layout){4, {a->shape[0], b->shape[0], m, n}, {m * down, n * across, down, across}};
    *a = (layout){4, {a->shape[0], 1, m, k}, {a->strides[0], 0, a->strides[1], a->strides[2]}};
    *b = (layout){3, {b->shape[0], k, n}, {b->strides[0], b->strides[2], b->strides[1]}};
}

static vkern_status find_result_shape(const layout factors[2], int count, layout *shape) {
    const layout *a = &factors[0], *b = &factors[1];
    const layout a_summed = last_axes(a, count), b_summed = last_axes(b, count);
    if (!layout_same_shape(&a_summed, &b_summed))
        return FAIL(VKERN_ERROR_SHAPE, "the summed axes differ: those of a are %s, and of b %s",
                    text_of_shape(&a_summed).text, text_of_shape(&b_summed).text);
    layout b_free = *b;
    b_free.ndim -= count;
    return shape_with_axes_replaced(a, a->ndim - count, count, &b_free, shape);
}

static vkern_status infer_tensordot(node *of) {
    contraction *own = of->attributes;
    TRY(array_check_dtype("b", node_input(of, 1), node_input(of, 0)->dtype));
    for (int side = 0; side < 2; side++) {
        unsigned taken = 0;
        for (int *axis = own->axes[side]; axis < own->axes[side] + own->count; axis++) {
            TRY(error_in(side ? "b_axes" : "a_axes",
                         layout_find_axis(&node_input(of, side)->layout, *axis, axis)));
            if (taken >> *axis & 1)
                return FAIL(VKERN_ERROR_SHAPE, "%s_axes names axis %d twice", side ? "b" : "a",
                            *axis);
            taken |= 1U << *axis;
        }
    }
    layout shape;
    TRY(find_result_shape((layout[]){factor_of(of, 0), factor_of(of, 1)}, own->count, &shape));
    return node_gives(of, 0, node_input(of, 0)->dtype, &shape);
}

static vkern_status lower_tensordot(const lowering *to) {
    const int count = ((const contraction *)to->attributes)->count;
    matmul_views views = {.of = {to->inputs[0], to->inputs[1], to->outputs[0]}};
    view *a = &views.of[MATRIX_A], *b = &views.of[MATRIX_B], *c = &views.of[MATRIX_C];
    a->layout = factor_of(to->node, 0);
    b->layout = factor_of(to->node, 1);
    if (layout_count(&a->layout) == 0 || layout_count(&b->layout) == 0)
        return map_fill(to->encoder, c, 0);

    order_pairs(views.of, count);
    TRY(make_one_matrix(to->encoder, c, a->layout.ndim - count));
    TRY(make_matrices(to->encoder, a, count));
    TRY(make_matrices(to->encoder, b, count));
    cross_batches(&a->layout, &b->layout, &c->layout);
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.precision = ((const contraction *)to->attributes)->precision;
    return matmul_launch_any(to->encoder, &views, &options);
}

/* Summed with the other side over that one's free axes, the gradient leaves this side's free axes,
 * and then its summed ones in the order in which the other side has their partners. */
static vkern_status give_contraction(pass *pass, int side) {
    const contraction *own = pass->attributes;
    const edge *other = &pass->inputs[!side];
    edge to = pass->inputs[side];
    if (!pass_wants(pass, &to))
        return VKERN_OK;
    int order[VKERN_MAX_DIMS], others[VKERN_MAX_DIMS], in_result[VKERN_MAX_DIMS];
    int placed = list_free_axes(own, side, to.array.layout.ndim, order);
    const int count = list_free_axes(own, !side, other->array.layout.ndim, others);
    for (int i = 0; i < count; i++)
        in_result[i] = i + (side == PRODUCT_FIRST ? placed : 0);
    for (int axis = 0; axis < other->array.layout.ndim; axis++)
        for (int i = 0; i < own->count; i++)
            if (own->axes[!side][i] == axis)
                order[placed++] = own->axes[side][i];
    vkern_array **part = temporary(&pass->held);
    const vkern_array *factor = kept(other);
    TRY(temporary_conjugate(&pass->held, &factor));
    TRY(tensordot_in(own->precision, pass->gradient, factor, count, in_result, others, part));
    to.array.layout = layout_permuted(&to.array.layout, order);
    return pass_give(pass, &to, *part);
}

static vkern_status derive_tensordot(pass *pass) {
    TRY(give_contraction(pass, PRODUCT_FIRST));
    return give_contraction(pass, PRODUCT_SECOND);
}

static unsigned tensordot_keeps(const node *of) {
    return product_keeps(of, VKERN_ACTIVATION_NONE);
}

const definition tensordot_definition = {.name = "tensordot",
                                         .input_names = {"a", "b"},
                                         .infer = infer_tensordot,
                                         .lower = lower_tensordot,
                                         .gradient = derive_tensordot,
                                         .also_keeps = tensordot_keeps};

vkern_status tensordot_in(vkern_precision precision, const vkern_array *a, const vkern_array *b,
                          int count, const int *a_axes, const int *b_axes, vkern_array **out) {
    contraction own = {.count = count, .precision = precision_for(a, precision)};
    for (int i = 0; i < count; i++) {
        own.axes[0][i] = a_axes[i];
        own.axes[1][i] = b_axes[i];
    }
    return graph_call(&(call){"vkern_tensordot", &tensordot_definition, ATTRIBUTES(own),
                              INPUTS(a, b), .outputs = out});
}

vkern_status vkern_tensordot(const vkern_array *a, const vkern_array *b, int count,
                             const int *a_axes, const int *b_axes, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    if (count < 0 || count > MIN(a->layout.ndim, b->layout.ndim))
        return FAIL(VKERN_ERROR_SHAPE, "%s: count is %d, and a has %d axes and b has %d", __func__,
                    count, a->layout.ndim, b->layout.ndim);
    if (count > 0) {
        REQUIRE_ARGUMENT(a_axes);
        REQUIRE_ARGUMENT(b_axes);
    }
    return tensordot_in(VKERN_PRECISION_FULL, a, b, count, a_axes, b_axes, out);
}
