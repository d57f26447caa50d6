/* A reduction's shapes. */
#include "kernels/reduce/reduce.h"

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
