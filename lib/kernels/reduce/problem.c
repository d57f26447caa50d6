/* A reduction's types and shapes. */
#include "kernels/reduce/reduce.h"

const char *const reduction_names[] = {
    [VKERN_SUM] = "sum",       [VKERN_PROD] = "prod",
    [VKERN_MAX] = "max",       [VKERN_MIN] = "min",
    [VKERN_MEAN] = "mean",     [VKERN_ARGMAX] = "argmax",
    [VKERN_ARGMIN] = "argmin", [VKERN_VAR] = "var",
    [VKERN_STD] = "std",       [VKERN_ANY] = "any",
    [VKERN_ALL] = "all",       [REDUCE_MEAN_SQUARE] = "mean_square",
    [REDUCE_RMS] = "rms",      NULL,
};

vkern_status reduction_check_dtype(int64_t op, vkern_dtype elements) {
    if (reduction_seeks_extreme(op) && dtype_is_complex(elements))
        return FAIL(VKERN_ERROR_DTYPE, "%s does not take type %s", reduction_names[op],
                    vkern_dtype_name(elements));
    return VKERN_OK;
}

vkern_dtype reduction_result_dtype(int64_t op, vkern_dtype elements) {
    if (reduction_seeks_extreme(op))
        return reduction_gives_indices(op) ? VKERN_I64 : elements;
    if (op == VKERN_ANY || op == VKERN_ALL)
        return VKERN_BOOL;
    if (op == VKERN_SUM || op == VKERN_PROD)
        return dtype_sum(elements);
    return dtype_is_whole(elements) ? VKERN_F64
           : op == VKERN_MEAN       ? elements
                                    : dtype_real(elements);
}

vkern_dtype reduction_accumulator(int64_t op, vkern_dtype elements) {
    if (reduction_gives_indices(op))
        return dtype_computed(elements);
    return dtype_computed(
        reduction_result_dtype(reduction_squares(op) ? VKERN_MEAN : op, elements));
}

static bool joins_previous(const layout *inputs, int count, int kept, int axis) {
    bool joins = true;
    for (int i = 0; i < count; i++)
        joins &= inputs[i].strides[kept - 1] == inputs[i].strides[axis] * inputs[i].shape[axis];
    return joins;
}

void reduce_set_layouts(reduce_problem *reduce, layout *inputs, unsigned axes) {
    const int count = reduce->of.op.input_count;
    int kept = 0;
    unsigned merged = 0;
    for (int axis = 0; axis < inputs[0].ndim; axis++) {
        const unsigned is_reduced = axes >> axis & 1;
        const int64_t length = inputs[0].shape[axis];
        if (length == 1)
            continue;
        const bool joins = kept > 0 && (merged >> (kept - 1) & 1) == is_reduced &&
                           joins_previous(inputs, count, kept, axis);
        kept += !joins;
        merged |= is_reduced << (kept - 1);
        for (int i = 0; i < count; i++) {
            inputs[i].shape[kept - 1] = joins ? inputs[i].shape[kept - 1] * length : length;
            inputs[i].strides[kept - 1] = inputs[i].strides[axis];
        }
    }
    /* A problem always reduces some axis, if only one of length 1. The caller leaves room. */
    const bool adds_axis = merged == 0;
    for (int i = 0; i < count; i++) {
        if (adds_axis)
            inputs[i].shape[kept] = inputs[i].strides[kept] = 1;
        inputs[i].ndim = kept + adds_axis;
    }
    merged |= (unsigned)adds_axis << kept;
    fused_set_layouts(&reduce->of, inputs);
    reduce->axes = merged + 1 == 1U << inputs[0].ndim ? 0 : merged;
}

vkern_status reduce_normalize(problem *problem) {
    reduce_problem *reduce = (reduce_problem *)problem;
    expression *op = &reduce->of.op;
    if (!expression_gives(op))
        *op = expression_copy(problem->dtype);
    if (reduce->op == VKERN_VAR || reduce->op == VKERN_STD)
        return FAIL(VKERN_ERROR_ARGUMENT, "var and std are two problems: op=mean, and then "
                                          "op=mean_square or op=rms, with of=sub(a,b)");
    if (reduction_squares(reduce->op) && op->scalar_count > REDUCE_CORRECTION)
        return FAIL(VKERN_ERROR_LIMIT, "op=%s takes at most %d scalars",
                    reduction_names[reduce->op], REDUCE_CORRECTION);
    if (op->input_count == 0 || expression_uses_index(op))
        return FAIL(VKERN_ERROR_ARGUMENT, "of needs an array, and takes no index()");
    TRY(reduction_check_dtype(reduce->op, expression_gives(op)));
    if (reduce->axes >> problem->ndim)
        return FAIL(VKERN_ERROR_SHAPE, "an axis is out of range: the last is %d",
                    problem->ndim - 1);
    layout inputs[PROBLEM_MAX_OPERANDS] = {0};
    TRY(fused_check(&reduce->of, inputs));
    int64_t kept[VKERN_MAX_DIMS];
    for (int axis = 0; axis < problem->ndim; axis++)
        kept[axis] = reduces_axis(reduce, axis) ? 1 : problem->shape[axis];
    TRY(shape_check_size(reduction_result_dtype(reduce->op, expression_gives(op)), problem->ndim,
                         kept));
    reduce_set_layouts(reduce, inputs, reduce->axes ? (unsigned)reduce->axes : ~0U);
    return VKERN_OK;
}

reduce_shape reduce_shape_of(const reduce_problem *reduce) {
    reduce_shape shape = {0};
    for (int axis = 0; axis < reduce->of.base.ndim; axis++) {
        if (axis == 0 || reduces_axis(reduce, axis) != reduces_axis(reduce, axis - 1)) {
            shape.axes |= (unsigned)reduces_axis(reduce, axis) << shape.ndim;
            shape.lengths[shape.ndim++] = 1;
        }
        shape.lengths[shape.ndim - 1] *= reduce->of.base.shape[axis];
    }
    return shape;
}

reduce_stage reduce_next_stage(const reduce_shape *shape) {
    int longest = __builtin_ctz(shape->axes);
    for (int axis = longest; axis < shape->ndim; axis++)
        if ((shape->axes >> axis & 1) && shape->lengths[axis] >= shape->lengths[longest])
            longest = axis;
    return (reduce_stage){longest, line_shape_around(shape->ndim, shape->lengths, longest)};
}
