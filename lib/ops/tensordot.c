/* Sums over pairs of axes, as a product of matrices. */
#include "kernels/matmul/views.h"

#include "base/numbers.h"
#include "kernels/index/index.h"
#include "kernels/map/map.h"

/* Batches of fewer rows than this would leave most of a tile idle, and a copy is faster. */
enum { FEWEST_ROWS = 16 };

typedef struct contraction {
    const vkern_array *arrays[2];
    int count;
    const int *axes[2];
} contraction;

/* Puts an array's free axes first, and then the summed ones in the order given. */
static vkern_status take_factor(const contraction *wanted, int side, view *factor) {
    *factor = wanted->arrays[side]->view;
    const int ndim = factor->layout.ndim;
    int summed[VKERN_MAX_DIMS], order[VKERN_MAX_DIMS], placed = 0;
    unsigned taken = 0;
    for (int i = 0; i < wanted->count; i++) {
        int axis = 0;
        TRY(error_in(side ? "b_axes" : "a_axes",
                     layout_find_axis(&factor->layout, wanted->axes[side][i], &axis)));
        if (taken >> axis & 1)
            return FAIL(VKERN_ERROR_SHAPE, "%s_axes names axis %d twice", side ? "b" : "a", axis);
        taken |= 1U << axis;
        summed[i] = axis;
    }
    for (int axis = 0; axis < ndim; axis++)
        if (!(taken >> axis & 1))
            order[placed++] = axis;
    memcpy(order + placed, summed, (size_t)wanted->count * sizeof(int));
    factor->layout = layout_permuted(&factor->layout, order);
    return VKERN_OK;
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

static vkern_status find_result_shape(const view factors[2], int count, layout *shape) {
    const layout *a = &factors[0].layout, *b = &factors[1].layout;
    const layout a_summed = last_axes(a, count), b_summed = last_axes(b, count);
    if (!layout_same_shape(&a_summed, &b_summed))
        return FAIL(VKERN_ERROR_SHAPE, "the summed axes differ: those of a are %s, and of b %s",
                    text_of_shape(&a_summed).text, text_of_shape(&b_summed).text);
    layout b_free = *b;
    b_free.ndim -= count;
    return shape_with_axes_replaced(a, a->ndim - count, count, &b_free, shape);
}

static void describe(encoder *encoder, const contraction *wanted) {
    encoder->what = (operation){.kind = OPERATION_TENSORDOT,
                                .inputs = {wanted->arrays[0], wanted->arrays[1]},
                                .details.pairs.count = wanted->count};
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < wanted->count; i++)
            layout_find_axis(&wanted->arrays[side]->view.layout, wanted->axes[side][i],
                             &encoder->what.details.pairs.axes[side][i]);
}

static vkern_status contract(encoder *encoder, const void *context, bool spares_memory,
                             vkern_array **out) {
    const contraction *wanted = context;
    const vkern_dtype dtype = wanted->arrays[0]->view.dtype;
    TRY(call_check_input(encoder, "b", wanted->arrays[1], dtype));
    matmul_views views = {.spares_memory = spares_memory};
    view *a = &views.of[MATRIX_A], *b = &views.of[MATRIX_B], *c = &views.of[MATRIX_C];
    layout shape;
    TRY(take_factor(wanted, 0, a));
    TRY(take_factor(wanted, 1, b));
    TRY(find_result_shape(views.of, wanted->count, &shape));
    TRY(call_output(encoder, dtype, &shape, out, c));
    describe(encoder, wanted);
    if (layout_count(&a->layout) == 0 || layout_count(&b->layout) == 0)
        return map_fill(encoder, c, 0);
    order_pairs(views.of, wanted->count);
    TRY(make_one_matrix(encoder, c, a->layout.ndim - wanted->count));
    TRY(make_matrices(encoder, a, wanted->count));
    TRY(make_matrices(encoder, b, wanted->count));
    cross_batches(&a->layout, &b->layout, &c->layout);
    return matmul_launch_any(encoder, &views, &(vkern_matmul_options)VKERN_MATMUL_OPTIONS_INIT);
}

vkern_status vkern_tensordot(const vkern_array *a, const vkern_array *b, int count,
                             const int *a_axes, const int *b_axes, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    if (count < 0 || count > MIN(a->view.layout.ndim, b->view.layout.ndim))
        return FAIL(VKERN_ERROR_SHAPE, "%s: count is %d, and a has %d axes and b has %d", __func__,
                    count, a->view.layout.ndim, b->view.layout.ndim);
    if (count > 0) {
        REQUIRE_ARGUMENT(a_axes);
        REQUIRE_ARGUMENT(b_axes);
    }
    const contraction wanted = {{a, b}, count, {a_axes, b_axes}};
    return matmul_call(__func__, a->storage->device, contract, &wanted, out);
}
