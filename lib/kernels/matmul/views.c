#include "kernels/matmul/views.h"

#include "base/numbers.h"

layout matrices_transposed(const layout *of) {
    int order[VKERN_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    order[of->ndim - 2] = of->ndim - 1;
    order[of->ndim - 1] = of->ndim - 2;
    return layout_permuted(of, order);
}

static bool runs_down_columns(const layout *of) {
    const layout flipped = matrices_transposed(of);
    return !has_adjacent_columns(of) && has_adjacent_columns(&flipped);
}

void transpose_product(matmul_views *views) {
    const view a = views->of[MATRIX_A];
    views->of[MATRIX_A] = views->of[MATRIX_B];
    views->of[MATRIX_B] = a;
    views->split_b = (gpu_span){0};
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++)
        views->of[matrix].layout = matrices_transposed(&views->of[matrix].layout);
    if (views->bias.dtype)
        views->bias.layout = matrices_transposed(&views->bias.layout);
}

/* Leaves the view as it is stored: transposed or copied, if its columns are not adjacent. */
static vkern_status store_by_rows(encoder *encoder, view *input, bool *is_transposed) {
    layout *of = &input->layout;
    *is_transposed = runs_down_columns(of);
    if (*is_transposed)
        *of = matrices_transposed(of);
    if (has_adjacent_columns(of))
        return VKERN_OK;
    /* What repeats is copied once. */
    const layout repeated = *of;
    for (int axis = 0; axis < of->ndim - 1; axis++)
        if (of->strides[axis] == 0)
            of->shape[axis] = 1;
    TRY(encoder_pack(encoder, input));
    layout_broadcast(of, &repeated, of);
    return VKERN_OK;
}

/* Leaves the bias as a dense vector that the result cannot overwrite. */
static vkern_status store_bias(encoder *encoder, view *bias, const view *c, int64_t *axis) {
    const layout *of = &bias->layout;
    *axis = rows_of(of) > 1 && of->strides[of->ndim - 2] != 0 ? BIAS_M : BIAS_N;
    const int along = of->ndim - (*axis == BIAS_M ? 2 : 1);
    bias->layout =
        (layout){.ndim = 1, .shape = {of->shape[along]}, .strides = {of->strides[along]}};
    if (layout_is_dense(&bias->layout) && !views_may_overlap(bias, c))
        return VKERN_OK;
    return encoder_pack(encoder, bias);
}

/* Gives the operands' batches one shape of at least two axes, with the longest two last. */
static void arrange_batches(const view *matrices, layout batches[MATRIX_COUNT]) {
    const layout all = batches_of(&matrices[MATRIX_C].layout);
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++) {
        const layout own = batches_of(&matrices[matrix].layout);
        layout_broadcast(&own, &all, &batches[matrix]);
    }
    layouts_merge_axes(batches, MATRIX_COUNT);
    for (int matrix = 0; matrix < MATRIX_COUNT && batches[matrix].ndim == 1; matrix++)
        batches[matrix] = (layout){.ndim = 2,
                                   .shape = {1, batches[matrix].shape[0]},
                                   .strides = {0, batches[matrix].strides[0]}};
    if (batches[0].ndim == 2)
        return;
    layout by_length = batches[0];
    for (int axis = 0; axis < by_length.ndim; axis++)
        by_length.strides[axis] = INT32_MAX - by_length.shape[axis];
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&by_length, order);
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++)
        batches[matrix] = layout_permuted(&batches[matrix], order);
}

/* A kernel takes two batch axes. Any further ones are turns of a loop. */
static void launch_batches(encoder *encoder, const matmul_views *views, matmul_problem *matmul,
                           operands *operands) {
    layout batches[MATRIX_COUNT];
    arrange_batches(views->of, batches);
    const int looped = batches[0].ndim - 2;
    const int64_t at_once = batches[0].shape[looped] * batches[0].shape[looped + 1];
    const int64_t scratch_mark = encoder->job.scratch_used;
    for (int64_t first = 0; first < layout_count(&batches[0]); first += at_once) {
        layout stored[MATRIX_COUNT];
        for (int matrix = 0; matrix < MATRIX_COUNT; matrix++) {
            const view *of = &views->of[matrix];
            const layout *batch = &batches[matrix];
            stored[matrix] =
                (layout){.ndim = STORED_AXES,
                         .shape = {batch->shape[looped], batch->shape[looped + 1],
                                   rows_of(&of->layout), columns_of(&of->layout)},
                         .strides = {batch->strides[looped], batch->strides[looped + 1],
                                     of->layout.strides[of->layout.ndim - 2], 1}};
            const gpu_span span =
                span_advanced(of->span, layout_offset_of(batch, first) * dtype_bytes(of->dtype));
            operands->spans[matrix == MATRIX_C ? MATMUL_SPAN_C : matrix] = span;
            matmul->align[matrix] = alignment_of(span.address);
        }
        if (matmul->accumulate)
            operands->spans[MATMUL_SPAN_C_IN] = operands->spans[MATMUL_SPAN_C];
        matmul_set_layouts(matmul, stored);
        encoder_launch(encoder, &matmul->base, operands);
        encoder->job.scratch_used = scratch_mark;
    }
}

/* Neither input is read when alpha is 0, so the simplest will do for the problem. */
static void drop_inputs(matmul_views *views) {
    const layout *c = &views->of[MATRIX_C].layout;
    const vkern_dtype dtype = views->of[MATRIX_A].dtype;
    views->of[MATRIX_A] = (view){dtype, layout_dense(2, (int64_t[]){rows_of(c), 1}), {0}};
    views->of[MATRIX_B] = (view){dtype, layout_dense(2, (int64_t[]){1, columns_of(c)}), {0}};
}

vkern_status matmul_launch(encoder *encoder, matmul_views *views,
                           const vkern_matmul_options *options) {
    view *a = &views->of[MATRIX_A], *b = &views->of[MATRIX_B], *c = &views->of[MATRIX_C];
    const double alpha = columns_of(&a->layout) == 0 ? 0 : options->alpha;
    if (alpha == 0)
        drop_inputs(views);
    /* Kernels write c by rows, so one that lies by columns is computed as its transpose. */
    if (runs_down_columns(&c->layout) && a->dtype == b->dtype)
        transpose_product(views);

    matmul_problem matmul;
    problem_init(&matmul.base, &matmul_family, a->dtype);
    bool a_transposed = false, b_transposed = false;
    TRY(store_by_rows(encoder, a, &a_transposed));
    TRY(store_by_rows(encoder, b, &b_transposed));
    if (!has_adjacent_columns(&c->layout) || views_may_overlap(a, c) || views_may_overlap(b, c) ||
        views_may_overlap(&views->scales, c))
        TRY(encoder_redirect(encoder, c, options->beta != 0));
    if (views->bias.dtype)
        TRY(store_bias(encoder, &views->bias, c, &matmul.bias));
    matmul.trans = (a_transposed ? MATMUL_TRANS_A : 0) | (b_transposed ? MATMUL_TRANS_B : 0);
    matmul.precision = options->precision;
    matmul.out = c->dtype == a->dtype ? 0 : c->dtype;
    matmul.accumulate = options->beta != 0;
    matmul.bias_type = views->bias.dtype == a->dtype ? 0 : views->bias.dtype;
    matmul.activation = options->activation;
    while (matmul_type_of(&matmul, MATRIX_B) != b->dtype)
        matmul.weights++;
    if (views->scales.dtype)
        matmul.block = layout_count(&b->layout) / layout_count(&views->scales.layout);

    operands operands = {.spans[MATMUL_SPAN_BIAS] = views->bias.span,
                         .spans[MATMUL_SPAN_SCALES] =
                             views->scales.dtype ? views->scales.span : views->split_b,
                         .scalars = {[MATMUL_ALPHA] = {.real = alpha},
                                     [MATMUL_BETA] = {.real = options->beta},
                                     [MATMUL_SPARES_MEMORY] = {.bits = encoder->spares_memory}}};
    launch_batches(encoder, views, &matmul, &operands);
    return VKERN_OK;
}

vkern_status matmul_launch_any(encoder *encoder, matmul_views *views,
                               const vkern_matmul_options *options) {
    const vkern_dtype dtype = views->of[MATRIX_A].dtype;
    return dtype_is_complex(dtype) ? matmul_launch_complex(encoder, views, options)
           : dtype_is_long(dtype)  ? matmul_launch_exact(encoder, views)
                                   : matmul_launch(encoder, views, options);
}
