/* A reduction as steps of a loop nest. */
#include "ops/reduce.h"

#include <math.h>

static int64_t reduced_count(const layout *shape, unsigned axes) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->ndim; axis++)
        count *= axes >> axis & 1 ? shape->shape[axis] : 1;
    return count;
}

/* So few reals are combined in their order, without a loop. That can stand inside another's. */
static bool is_short(const reduce_attributes *own, int64_t count) {
    return count <= NEST_MAX_ARITY && dtype_is_floating(expression_gives(&own->of.steps)) &&
           (own->reduction == VKERN_SUM || own->reduction == VKERN_MEAN ||
            own->reduction == VKERN_MAX || own->reduction == VKERN_MIN);
}

/* A reproducible sum must not depend on what stands beside it. */
bool reduce_nests(const node *of, nesting *how) {
    const reduce_attributes *own = of->attributes;
    layout input;
    node_broadcast_inputs(of, &input);
    const int64_t count = reduced_count(&input, own->axes);
    if (is_short(own, count))
        how->unrolls = how->is_preferred = true;
    else
        *how = (nesting){input, .reduced = own->axes};
    return count > 1 && !of->device->is_reproducible;
}

static nest_value expand_short(expansion *into, const node *of, const layout *input,
                               const affine *row, int count) {
    const reduce_attributes *own = of->attributes;
    nest *to = expansion_nest(into);
    const vkern_dtype dtype = expression_gives(&own->of.steps);
    const bool adds = !reduction_seeks_extreme(own->reduction);
    nest_step sum = {STEP_APPLY, own->reduction == VKERN_SUM ? OP_SUM_OF_FEW : OP_MEAN_OF_FEW,
                     .dtype = (uint8_t)dtype_widened(dtype)};
    const int op = own->reduction == VKERN_MAX ? VKERN_OP_MAXIMUM : VKERN_OP_MINIMUM;
    nest_value extreme = 0;
    for (int i = 0; i < count; i++) {
        const affine at = expansion_index_in_row(to, input, own->axes, row, &(affine){.offset = i});
        const nest_value element = expand_expression(into, of, &own->of, input, &at);
        if (adds)
            sum.operands[i] = nest_cast(to, element, sum.dtype);
        else
            extreme = i ? nest_apply(to, op, dtype, extreme, element, 0) : element;
    }
    return adds ? nest_cast(to, nest_add_step(to, sum), dtype) : extreme;
}

/* `number` tells the count from the node's other scalars. */
static nest_value expand_average(expansion *into, const node *of, int op, nest_value element,
                                 double count, int number) {
    nest *to = expansion_nest(into);
    const bool is_double = dtype_is_double(reduction_accumulator(op, nest_dtype(to, element)));
    const nest_value divisor =
        expand_scalar(into, of, MAP_MAX_SCALARS + number, is_double ? VKERN_F64 : VKERN_F32,
                      is_double ? double_bits(count) : float_bits((float)count));
    return nest_reduce(to, op, element, divisor);
}

/* In two loops, and in the type in which a mean adds up. */
static nest_value expand_variance(expansion *into, const node *of, nest_value element,
                                  double count) {
    const reduce_attributes *own = of->attributes;
    nest *to = expansion_nest(into);
    const vkern_dtype exact = reduction_accumulator(VKERN_MEAN, nest_dtype(to, element));
    element = nest_cast(to, element, exact);
    const nest_value mean = expand_average(into, of, VKERN_MEAN, element, count, 0);
    const nest_value spread = expand_average(
        into, of, own->reduction == VKERN_STD ? REDUCE_RMS : REDUCE_MEAN_SQUARE,
        nest_apply(to, VKERN_OP_SUB, exact, element, mean, 0), fmax(count - own->correction, 0), 1);
    return nest_cast(to, spread, of->outputs[0].array.dtype);
}

nest_value expand_reduce(expansion *into, const node *of, const affine *index) {
    const reduce_attributes *own = of->attributes;
    nest *to = expansion_nest(into);
    nesting how = {.reduced = own->axes};
    node_broadcast_inputs(of, &how.shape);
    const affine row = own->rebroadcast ? expansion_row_of(to, &how, index) : *index;
    const int64_t count = reduced_count(&how.shape, own->axes);
    if (is_short(own, count))
        return expand_short(into, of, &how.shape, &row, (int)count);
    const affine each = expansion_loop_index(into, &how, &row);
    const nest_value element = expand_expression(into, of, &own->of, &how.shape, &each);
    if (own->reduction == VKERN_VAR || own->reduction == VKERN_STD)
        return expand_variance(into, of, element, (double)count);
    if (own->reduction == VKERN_MEAN || reduction_squares(own->reduction))
        return expand_average(into, of, own->reduction, element, (double)count, 0);
    return nest_reduce(to, own->reduction, element, 0);
}
