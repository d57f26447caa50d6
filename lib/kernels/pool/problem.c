/* The keys, shapes and distances of poolings. */
#include "kernels/pool/pool.h"

#include "base/numbers.h"
#include <inttypes.h>
#include <math.h>

const char *const pool_op_names[] = {"max", "average", "argmax", NULL};

/* The key with only as many values as its problem has axes for. The shape is read before it. */
static problem_key narrowed(const problem_key *key, const void *field) {
    const problem *owner = (const problem *)((const char *)field - key->offset);
    problem_key narrow = *key;
    narrow.extra_values =
        (key->extra_values + 1) / POOL_AXES * CLAMP(owner->ndim - 2, 1, POOL_AXES) - 1;
    return narrow;
}

static vkern_status parse_per_axis(const problem_key *key, const char *text, void *field) {
    const problem_key narrow = narrowed(key, field);
    return key_numbers.parse(&narrow, text, field);
}

static void print_per_axis(const problem_key *key, const void *field, problem_text *text) {
    const problem_key narrow = narrowed(key, field);
    key_numbers.print(&narrow, field, text);
}

static const key_kind key_per_axis = {parse_per_axis, print_per_axis};

#define KEY(field, of_kind) KEY_OF(pool_problem, field, of_kind)

const problem_key pool_keys[] = {
    {KEY(op, key_choice), .choices = pool_op_names, .always_printed = true},
    {KEY(window, key_per_axis), .initial = 1, .extra_values = POOL_AXES - 1},
    {KEY(stride, key_per_axis), .initial = 1, .extra_values = POOL_AXES - 1},
    {KEY(pad, key_per_axis), .extra_values = 2 * POOL_AXES - 1},
    {KEY(dilation, key_per_axis), .initial = 1, .extra_values = POOL_AXES - 1},
    {KEY(ceil_mode, key_choice), CHOICES("no", "yes")},
    {KEY(count_padding, key_choice), CHOICES("no", "yes")},
    {KEY(gradient, key_choice), CHOICES("no", "yes")},
    {0},
};

static int64_t count_windows(const pool_axis *axis, bool ceil_mode) {
    const int64_t room = axis->before + axis->length + axis->after -
                         ((axis->window - 1) * axis->dilation + 1) +
                         (ceil_mode ? axis->stride - 1 : 0);
    if (room < 0 || axis->length == 0 || axis->stride < 1)
        return 0;
    const int64_t moves = room / axis->stride;
    return moves + !(ceil_mode && moves * axis->stride >= axis->before + axis->length);
}

pool_axis pool_axis_of(const pool_problem *pool, int of_three) {
    const int axes = pool->base.ndim - 2, at = of_three - (POOL_AXES - axes);
    if (at < 0)
        return (pool_axis){.length = 1, .window = 1, .stride = 1, .dilation = 1, .pooled = 1};
    pool_axis axis = {.length = pool->base.shape[2 + at],
                      .window = pool->window[at],
                      .stride = pool->stride[at],
                      .dilation = pool->dilation[at],
                      .before = pool->pad[at],
                      .after = pool->pad[axes + at]};
    axis.pooled = count_windows(&axis, pool->ceil_mode);
    return axis;
}

int64_t pool_taps(const pool_problem *pool) {
    return saturating_product(pool->window[0] * pool->window[1], pool->window[2]);
}

layout pool_shape(const pool_problem *pool, int operand) {
    layout shape = {.ndim = pool->base.ndim};
    memcpy(shape.shape, pool->base.shape, sizeof shape.shape);
    if ((operand == POOL_Y) != (pool->gradient != 0))
        for (int axis = 2; axis < shape.ndim; axis++)
            shape.shape[axis] = pool_axis_of(pool, axis - shape.ndim + POOL_AXES).pooled;
    return shape;
}

vkern_dtype pool_dtype(const pool_problem *pool, int operand) {
    if (operand == POOL_POSITIONS)
        return pool->gradient && pool->op == VKERN_POOL_MAX ? VKERN_I64 : 0;
    return operand == POOL_Y && pool->op == VKERN_POOL_ARGMAX ? VKERN_I64 : pool->base.dtype;
}

vkern_status pool_check_axes(const pool_problem *pool) {
    for (int i = 0; i < POOL_AXES; i++) {
        const pool_axis axis = pool_axis_of(pool, i);
        if (MIN(axis.window, MIN(axis.stride, axis.dilation)) < 1 ||
            MIN(axis.before, axis.after) < 0)
            return FAIL(VKERN_ERROR_ARGUMENT, "the window, stride and dilation must be at least 1, "
                                              "and padding cannot be negative");
        if (axis.length + axis.before + axis.after + axis.stride > INT32_MAX)
            return FAIL(VKERN_ERROR_LIMIT,
                        "an axis with its padding and stride is past the limit of 2^31 - 1");
        if (axis.pooled == 0)
            return FAIL(VKERN_ERROR_SHAPE,
                        "a window of %" PRId64 " with dilation %" PRId64
                        " does not fit axis %d, of length %" PRId64 ", with its padding",
                        axis.window, axis.dilation, pool->base.ndim - POOL_AXES + i, axis.length);
    }
    if (pool_taps(pool) > INT32_MAX)
        return FAIL(VKERN_ERROR_LIMIT, "a window holds less than 2^31 elements");
    return VKERN_OK;
}

vkern_status pool_normalize(problem *problem) {
    const pool_problem *pool = (const pool_problem *)problem;
    if (!dtype_is_floating(problem->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "pool takes the real floating types");
    if (problem->ndim < 3 || problem->ndim > 2 + POOL_AXES)
        return FAIL(VKERN_ERROR_SHAPE, "the shape of pool is NxC and then 1 to %d axes", POOL_AXES);
    if (pool->count_padding && pool->op != VKERN_POOL_AVERAGE)
        return FAIL(VKERN_ERROR_ARGUMENT, "only op=average counts the padding");
    if (pool->gradient && pool->op == VKERN_POOL_ARGMAX)
        return FAIL(VKERN_ERROR_ARGUMENT, "op=argmax has no gradient");
    TRY(shape_check_size(problem->dtype, problem->ndim, problem->shape));
    TRY(pool_check_axes(pool));
    for (int i = 0; i < POOL_OPERANDS; i++) {
        const layout shape = pool_shape(pool, i);
        if (pool_dtype(pool, i))
            TRY(shape_check_size(pool_dtype(pool, i), shape.ndim, shape.shape));
    }
    return VKERN_OK;
}

double pool_distance(const problem *first, const problem *second) {
    const pool_problem *p = (const pool_problem *)first, *q = (const pool_problem *)second;
    if (first->dtype != second->dtype || p->gradient != q->gradient)
        return INFINITY;
    const layout a = pool_shape(p, POOL_Y), b = pool_shape(q, POOL_Y);
    return size_distance(pool_taps(p), pool_taps(q), 256) +
           0.5 * size_distance(layout_count(&a), layout_count(&b), 4 * MIB) +
           0.25 * (p->op != q->op);
}
