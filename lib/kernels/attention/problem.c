/* The keys, shapes and distances of attention. */
#include "kernels/attention/attention.h"

#include "base/numbers.h"
#include <inttypes.h>
#include <math.h>

#define KEY(field, of_kind) KEY_OF(attention_problem, field, of_kind)

const problem_key attention_keys[] = {
    {KEY(width, key_number)},
    {KEY(group, key_number), .initial = 1},
    {KEY(causal, key_choice), CHOICES("no", "yes")},
    {KEY(mask, key_dtype)},
    {KEY(lengths, key_dtype)},
    {KEY(gradient, key_choice), CHOICES("no", "q", "k", "v")},
    {KEY(precision, key_choice), CHOICES("full", "split")},
    {0},
};

attention_sizes attention_sizes_of(const attention_problem *attention) {
    const int64_t *shape = attention->base.shape, mode = attention->gradient;
    attention_sizes sizes = {.matrices = shape[ATTENTION_BATCH] *
                                         (shape[ATTENTION_HEADS] / attention->group),
                             .rows = shape[ATTENTION_QUERIES] * attention->group,
                             .keys = shape[ATTENTION_KEYS],
                             .depth = shape[ATTENTION_DEPTH],
                             .width = attention->width ? attention->width : shape[ATTENTION_DEPTH],
                             .owns_keys = mode >= ATTENTION_OF_K,
                             .has_slopes = mode == ATTENTION_OF_Q || mode == ATTENTION_OF_K};
    sizes.own = sizes.owns_keys ? sizes.keys : sizes.rows;
    sizes.streamed = sizes.owns_keys ? sizes.rows : sizes.keys;
    sizes.columns = sizes.has_slopes ? sizes.depth : sizes.width;
    return sizes;
}

static void find_shape(const attention_problem *attention, int operand, int64_t to[4]) {
    const int64_t *shape = attention->base.shape, mode = attention->gradient;
    const int like = operand != ATTENTION_RESULT ? operand
                     : mode                      ? ATTENTION_Q + (int)(mode - ATTENTION_OF_Q)
                                                 : ATTENTION_DY;
    const bool is_key = like == ATTENTION_K || like == ATTENTION_V;
    const bool is_second = like == ATTENTION_V || like == ATTENTION_DY;
    to[0] = shape[ATTENTION_BATCH];
    to[1] = shape[ATTENTION_HEADS] / (is_key ? attention->group : 1);
    to[2] = shape[is_key ? ATTENTION_KEYS : ATTENTION_QUERIES];
    to[3] = like == ATTENTION_STATISTICS    ? 4
            : is_second && attention->width ? attention->width
                                            : shape[ATTENTION_DEPTH];
}

layout attention_layout(const attention_problem *attention, int operand) {
    const int64_t *of = attention->base.shape;
    if (operand == ATTENTION_LENGTHS)
        return layout_dense(1, &of[ATTENTION_BATCH]);
    if (operand == ATTENTION_MASK) /* One for each batch, as padding has it. */
        return (layout){
            4, {of[ATTENTION_BATCH], 1, 1, of[ATTENTION_KEYS]}, {of[ATTENTION_KEYS], 0, 0, 1}};
    int64_t shape[4];
    find_shape(attention, operand, shape);
    return layout_dense(4, shape);
}

vkern_status attention_normalize(problem *problem) {
    attention_problem *attention = (attention_problem *)problem;
    const int64_t *shape = problem->shape, mask = attention->mask, lengths = attention->lengths;
    if (!dtype_is_floating(problem->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "attention takes the real floating types");
    if (attention->precision && (problem->dtype != VKERN_F32 || attention->gradient))
        return FAIL(VKERN_ERROR_DTYPE, "split precision is for f32, and not for gradients");
    if (problem->ndim != 5)
        return FAIL(VKERN_ERROR_SHAPE, "the shape of attention is BATCHxHEADSxQUERIESxKEYSxDEPTH");
    if ((shape[ATTENTION_DEPTH] | attention->width) % ATTENTION_UNIT != 0)
        return FAIL(VKERN_ERROR_SHAPE,
                    "the depth and the width must be multiples of %d; calls pad others",
                    ATTENTION_UNIT);
    if (MAX(shape[ATTENTION_DEPTH], attention->width) > ATTENTION_LONGEST_STEP)
        return FAIL(VKERN_ERROR_LIMIT, "the depth and the width are at most %d",
                    ATTENTION_LONGEST_STEP);
    if (shape[ATTENTION_HEADS] % attention->group != 0)
        return FAIL(VKERN_ERROR_SHAPE, "a group of %" PRId64 " does not divide %" PRId64 " heads",
                    attention->group, shape[ATTENTION_HEADS]);
    if (mask && mask != VKERN_BOOL && mask != problem->dtype &&
        mask != dtype_widened(problem->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "mask has type %s, and must be bool or have the type of q%s",
                    vkern_dtype_name((vkern_dtype)mask),
                    dtype_bytes(problem->dtype) == 2 ? " or f32" : "");
    if (lengths && lengths != VKERN_I32 && lengths != VKERN_I64)
        return FAIL(VKERN_ERROR_DTYPE, "length has type %s, and must have type i32 or i64",
                    vkern_dtype_name((vkern_dtype)lengths));
    attention->width = attention->width == shape[ATTENTION_DEPTH] ? 0 : attention->width;
    static const int largest[] = {ATTENTION_Q, ATTENTION_K, ATTENTION_V, ATTENTION_DY};
    for (size_t i = 0; i < COUNT_OF(largest); i++) {
        int64_t own[4];
        find_shape(attention, largest[i], own);
        TRY(shape_check_size(problem->dtype, 4, own));
    }
    return VKERN_OK;
}

double attention_distance(const problem *first, const problem *second) {
    const attention_problem *p = (const attention_problem *)first,
                            *q = (const attention_problem *)second;
    const attention_sizes a = attention_sizes_of(p), b = attention_sizes_of(q);
    if (dtype_bytes(first->dtype) != dtype_bytes(second->dtype) || p->gradient != q->gradient ||
        p->precision != q->precision || a.depth != b.depth || a.width != b.width)
        return INFINITY;
    return 2 * size_distance(a.own, b.own, 256) +
           size_distance(a.matrices * a.own, b.matrices * b.own, 128 * KIB) +
           size_distance(a.streamed, b.streamed, 4 * KIB) / 4 +
           0.25 * ((p->causal != q->causal) + (p->mask != q->mask));
}
