/* A complex product as one real product of four times the multiplications. A complex matrix whose
 * columns are adjacent is also a real one with twice as many, so one operand is read as it lies. */
#include "kernels/matmul/views.h"

#include "kernels/map/map.h"

static view as_reals(const view *complex) {
    view reals = view_of_part(complex, 0);
    reals.layout.shape[reals.layout.ndim - 1] *= 2;
    reals.layout.strides[reals.layout.ndim - 1] = 1;
    return reals;
}

/* Scratch memory that is twice as long along an axis, and its two halves. */
static vkern_status make_doubled(encoder *encoder, vkern_dtype dtype, layout shape, int axis,
                                 view *whole, view halves[2]) {
    const int64_t length = shape.shape[axis];
    shape.shape[axis] *= 2;
    TRY(encoder_scratch(encoder, dtype, &shape, whole));
    for (int half = 0; half < 2; half++)
        halves[half] = view_stretch(*whole, axis, half * length, length);
    return VKERN_OK;
}

/* x + iy, or iy without an x. Multiplying would turn an infinite part into NaN. */
static term plus_i_times(chain *chain, const term *x, term y) {
    term real = chain_unary(chain, VKERN_OP_NEG, chain_unary(chain, VKERN_OP_IMAG, y));
    const term turned =
        chain_binary(chain, VKERN_OP_COMPLEX, real, chain_unary(chain, VKERN_OP_REAL, y));
    return x ? chain_binary(chain, VKERN_OP_ADD, *x, turned) : turned;
}

/* Each row of b is followed by i times that row, for the imaginary parts in a's rows to meet. */
static vkern_status by_expanding_b(encoder *encoder, matmul_views *views,
                                   const vkern_matmul_options *options) {
    view *a = &views->of[MATRIX_A], *b = &views->of[MATRIX_B], *c = &views->of[MATRIX_C];
    const int last = b->layout.ndim - 1;
    view expanded, halves[2];
    TRY(make_doubled(encoder, b->dtype, b->layout, last, &expanded, halves));
    map_copy(encoder, b, &halves[0]);
    chain chain;
    chain_begin(&chain);
    TRY(chain_store(encoder, &chain, plus_i_times(&chain, NULL, chain_input(&chain, b)),
                    &halves[1]));
    b->layout.shape[last - 1] *= 2;
    expanded.layout = layout_dense(b->layout.ndim, b->layout.shape);
    if (!has_adjacent_columns(&a->layout))
        TRY(encoder_pack(encoder, a));
    *a = as_reals(a);
    *b = as_reals(&expanded);
    *c = as_reals(c);
    return matmul_launch(encoder, views, options);
}

/* The real parts of a stand above its imaginary ones, and a last pass joins their products. */
static vkern_status by_splitting_a(encoder *encoder, matmul_views *views,
                                   const vkern_matmul_options *options) {
    view *a = &views->of[MATRIX_A], *b = &views->of[MATRIX_B], *c = &views->of[MATRIX_C];
    matmul_views reals = {0};
    view parts[2], stacked, products[2];
    TRY(make_doubled(encoder, dtype_real(a->dtype), a->layout, a->layout.ndim - 2,
                     &reals.of[MATRIX_A], parts));
    for (int part = 0; part < 2; part++) {
        const view own = view_of_part(a, part);
        map_copy(encoder, &own, &parts[part]);
    }
    if (!has_adjacent_columns(&b->layout))
        TRY(encoder_pack(encoder, b));
    TRY(make_doubled(encoder, c->dtype, c->layout, c->layout.ndim - 2, &stacked, products));
    reals.of[MATRIX_B] = as_reals(b);
    reals.of[MATRIX_C] = as_reals(&stacked);
    vkern_matmul_options alone = *options;
    alone.beta = 0;
    TRY(matmul_launch(encoder, &reals, &alone));

    chain chain;
    chain_begin(&chain);
    const term first = chain_input(&chain, &products[0]);
    term sum = plus_i_times(&chain, &first, chain_input(&chain, &products[1]));
    if (options->beta != 0) {
        const term old = chain_input(&chain, c), beta = term_of_real(options->beta);
        sum =
            chain_binary(&chain, VKERN_OP_ADD, sum, chain_binary(&chain, VKERN_OP_MUL, old, beta));
    }
    if (views->bias.dtype)
        sum = chain_binary(&chain, VKERN_OP_ADD, sum, chain_input(&chain, &views->bias));
    return chain_store(encoder, &chain, sum, c);
}

/* The elements that a way reads and writes beyond what the product itself must. */
static int64_t detour(const matmul_views *views, bool expands_b) {
    const layout *a = &views->of[MATRIX_A].layout, *b = &views->of[MATRIX_B].layout;
    const layout *c = &views->of[MATRIX_C].layout, *as_it_lies = expands_b ? a : b;
    const int64_t packing = has_adjacent_columns(as_it_lies) ? 0 : 2 * layout_count(as_it_lies);
    if (!expands_b)
        return packing + 3 * layout_count(a) + 4 * layout_count(c);
    return has_adjacent_columns(c) && !views->bias.dtype ? packing + 5 * layout_count(b)
                                                         : INT64_MAX;
}

static int64_t least_detour(const matmul_views *views) {
    const int64_t expanding = detour(views, true), splitting = detour(views, false);
    return expanding < splitting ? expanding : splitting;
}

vkern_status matmul_launch_complex(encoder *encoder, matmul_views *views,
                                   const vkern_matmul_options *options) {
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++) {
        layout *of = &views->of[matrix].layout;
        for (int axis = 0; axis < of->ndim - 2; axis++) /* What repeats is copied once. */
            if (of->strides[axis] == 0)
                of->shape[axis] = 1;
    }
    matmul_views flipped = *views;
    transpose_product(&flipped);
    if (least_detour(&flipped) < least_detour(views))
        views = &flipped;
    return detour(views, true) <= detour(views, false) ? by_expanding_b(encoder, views, options)
                                                       : by_splitting_a(encoder, views, options);
}
