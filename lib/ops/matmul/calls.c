/* The public call that multiplies matrices. */
#include "ops/matmul/matmul.h"

#include "base/numbers.h"
#include "base/sized.h"
#include <inttypes.h>
#include <vkern/matmul.h>

static int64_t rows_of(const layout *of) {
    return of->shape[of->ndim - 2];
}

static int64_t columns_of(const layout *of) {
    return of->shape[of->ndim - 1];
}

static layout batches_of(const layout *of) {
    layout batches = *of;
    batches.ndim -= 2;
    return batches;
}

static layout with_matrix_shape(layout batches, int64_t rows, int64_t columns) {
    batches.shape[batches.ndim++] = rows;
    batches.shape[batches.ndim++] = columns;
    return batches;
}

static layout transposed(const layout *of) {
    int order[VKERN_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    order[of->ndim - 2] = of->ndim - 1;
    order[of->ndim - 1] = of->ndim - 2;
    return layout_permuted(of, order);
}

static bool has_adjacent_columns(const layout *of) {
    return columns_of(of) == 1 || of->strides[of->ndim - 1] == 1;
}

/* Gives the matrices as the kernel takes them, with one stride for all batches; false if their
 * layout is not of that kind. */
static bool find_stored_layout(const layout *of, const layout *all_batches, layout *stored) {
    layout batches = batches_of(of);
    layout_broadcast(&batches, all_batches, &batches);
    layouts_merge_axes(&batches, 1);
    *stored = (layout){.ndim = 3,
                       .shape = {batches.shape[0], rows_of(of), columns_of(of)},
                       .strides = {batches.strides[0], of->strides[of->ndim - 2], 1}};
    return batches.ndim == 1 && has_adjacent_columns(of);
}

static vkern_status prepare_input(call *call, view *input, const layout *batches, layout *stored,
                                  bool *is_transposed) {
    *is_transposed = false;
    if (find_stored_layout(&input->layout, batches, stored))
        return VKERN_OK;
    const layout flipped = transposed(&input->layout);
    *is_transposed = find_stored_layout(&flipped, batches, stored);
    if (*is_transposed)
        return VKERN_OK;
    /* One matrix that serves all batches is packed once. */
    const layout own_batches = batches_of(&input->layout);
    if (layout_count(&own_batches) > 1) {
        const layout repeated =
            with_matrix_shape(*batches, rows_of(&input->layout), columns_of(&input->layout));
        layout_broadcast(&input->layout, &repeated, &input->layout);
    }
    TRY(call_pack(call, input));
    find_stored_layout(&input->layout, batches, stored);
    return VKERN_OK;
}

static vkern_status launch(call *call, view a, view b, view c, double alpha, double beta) {
    const layout batches = batches_of(&c.layout);
    const int64_t k = columns_of(&a.layout);
    if (k == 0) {
        /* The kernel reads neither input when alpha is 0, so any will do for the problem. */
        a = (view){VKERN_F32, layout_dense(2, (int64_t[]){rows_of(&c.layout), 1}), {0}};
        b = (view){VKERN_F32, layout_dense(2, (int64_t[]){1, columns_of(&c.layout)}), {0}};
        alpha = 0;
    }
    layout stored[MATRIX_COUNT];
    bool a_transposed = false, b_transposed = false;
    TRY(prepare_input(call, &a, &batches, &stored[MATRIX_A], &a_transposed));
    TRY(prepare_input(call, &b, &batches, &stored[MATRIX_B], &b_transposed));
    if (!find_stored_layout(&c.layout, &batches, &stored[MATRIX_C]) || views_may_overlap(&a, &c) ||
        views_may_overlap(&b, &c)) {
        TRY(call_redirect(call, &c, beta != 0));
        find_stored_layout(&c.layout, &batches, &stored[MATRIX_C]);
    }

    matmul_problem matmul;
    problem_init(&matmul.base, &matmul_family, VKERN_F32);
    problem_set_shape(&matmul.base, 3,
                      (int64_t[]){rows_of(&c.layout), columns_of(&c.layout), MAX(k, 1)});
    matmul.trans = (a_transposed ? MATMUL_TRANS_A : 0) | (b_transposed ? MATMUL_TRANS_B : 0);
    matmul.batch = layout_count(&batches);
    matmul.accumulate = beta != 0;
    matmul.align = alignment_of(a.span.address | b.span.address | c.span.address);
    matmul_set_strides(&matmul, stored);
    const operands operands = {
        .spans = {a.span, b.span, beta != 0 ? c.span : (gpu_span){0}, c.span},
        .scalars = {[MATMUL_ALPHA] = {.real = alpha}, [MATMUL_BETA] = {.real = beta}}};
    call_launch(call, &matmul.base, &operands);
    return VKERN_OK;
}

static vkern_status take_input(const call *call, const char *name, const vkern_array *array,
                               bool transpose, view *input) {
    TRY(call_check_input(call, name, array, VKERN_F32));
    *input = array->view;
    if (input->layout.ndim < 2)
        return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, and needs at least 2 axes", name,
                    text_of_shape(&input->layout).text);
    if (transpose)
        input->layout = transposed(&input->layout);
    return VKERN_OK;
}

static vkern_status find_result_shape(const layout *a, const layout *b, layout *shape) {
    if (columns_of(a) != rows_of(b))
        return FAIL(VKERN_ERROR_SHAPE,
                    "the inner sizes differ, %" PRId64 " and %" PRId64
                    ": after any transposes, a has shape %s and b has shape %s",
                    columns_of(a), rows_of(b), text_of_shape(a).text, text_of_shape(b).text);
    const layout a_batches = batches_of(a), b_batches = batches_of(b);
    if (!layouts_common_shape(&a_batches, &b_batches, shape))
        return FAIL(VKERN_ERROR_SHAPE,
                    "the batches do not broadcast: a has shape %s and b has shape %s",
                    text_of_shape(a).text, text_of_shape(b).text);
    *shape = with_matrix_shape(*shape, rows_of(a), columns_of(b));
    return VKERN_OK;
}

static vkern_status multiply(call *call, const vkern_array *a, const vkern_array *b,
                             const vkern_matmul_options *given, vkern_array **out) {
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_matmul_options, transpose_b), &options));
    view left, right, result;
    TRY(take_input(call, "a", a, options.transpose_a, &left));
    TRY(take_input(call, "b", b, options.transpose_b, &right));
    layout shape;
    TRY(find_result_shape(&left.layout, &right.layout, &shape));
    if (options.beta != 0 && !*out)
        return FAIL(VKERN_ERROR_ARGUMENT, "beta is not 0, so out must be an existing array");
    TRY(call_output(call, VKERN_F32, &shape, out, &result));
    if (layout_count(&shape) == 0)
        return VKERN_OK;
    return launch(call, left, right, result, options.alpha, options.beta);
}

vkern_status vkern_matmul(const vkern_array *a, const vkern_array *b,
                          const vkern_matmul_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    call call;
    call_begin(&call, a->storage->device);
    return call_end(&call, __func__, multiply(&call, a, b, options, out));
}
