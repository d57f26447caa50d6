/* Adding steps to a nest. */
#include "kernels/nest/variant.h"

#include "kernels/expression/ops.h"

void nest_begin(nest *made, int ndim, const int64_t *shape, unsigned reduced) {
    memset(made, 0, offsetof(nest, steps[1]));
    made->base.family = &nest_family;
    problem_set_shape(&made->base, ndim, shape);
    made->reduced = reduced;
    made->steps[0].dtype = VKERN_U32;
}

nest_value nest_fail(nest *of) {
    of->is_past_limits = true;
    return 0;
}

int nest_add_operand(nest *to, nest_operand added) {
    if (to->operand_count == NEST_MAX_OPERANDS)
        return nest_fail(to);
    to->operands[to->operand_count] = added;
    return to->operand_count++;
}

int nest_add_scalar(nest *to) {
    return to->scalar_count < NEST_MAX_SCALARS ? to->scalar_count++ : nest_fail(to);
}

nest_value nest_add_step(nest *to, nest_step step) {
    if (to->is_past_limits)
        return 0;
    /* An equal one can only come after its operands. */
    int first = 1;
    for (int i = 0; i < NEST_MAX_ARITY; i++)
        first = MAX(first, step.operands[i] + 1);
    for (int at = first; at <= to->step_count; at++)
        if (memcmp(&to->steps[at], &step, sizeof step) == 0)
            return (nest_value)at;
    to->reduction_count += step.kind == STEP_REDUCE;
    if (to->step_count == NEST_MAX_STEPS || to->reduction_count > NEST_MAX_REDUCTIONS)
        return nest_fail(to);
    to->steps[++to->step_count] = step;
    return (nest_value)to->step_count;
}

static nest_value add_at_place(nest *to, nest_step step, const affine *place) {
    while (step.place < to->place_count &&
           memcmp(&to->places[step.place], place, sizeof *place) != 0)
        step.place++;
    if (step.place == NEST_MAX_PLACES)
        return nest_fail(to);
    if (step.place == to->place_count)
        to->places[to->place_count++] = *place;
    return nest_add_step(to, step);
}

nest_value nest_scalar(nest *to, int number, vkern_dtype dtype) {
    return nest_add_step(to,
                         (nest_step){STEP_SCALAR, .dtype = (uint8_t)dtype, .at = (uint8_t)number});
}

nest_value nest_index(nest *to, const affine *index, vkern_dtype dtype) {
    return add_at_place(to, (nest_step){STEP_INDEX, .dtype = (uint8_t)dtype}, index);
}

nest_value nest_load(nest *to, int operand, const affine *offset) {
    return add_at_place(
        to, (nest_step){STEP_LOAD, .dtype = to->operands[operand].dtype, .at = (uint8_t)operand},
        offset);
}

void nest_store(nest *to, int operand, const affine *offset, nest_value value) {
    add_at_place(to,
                 (nest_step){STEP_STORE, .dtype = to->operands[operand].dtype,
                             .at = (uint8_t)operand, .operands = {value}},
                 offset);
}

nest_value nest_apply(nest *to, int op, vkern_dtype gives, nest_value x, nest_value y,
                      nest_value z) {
    return nest_add_step(
        to, (nest_step){STEP_APPLY, (uint8_t)op, (uint8_t)gives, .operands = {x, y, z}});
}

nest_value nest_cast(nest *to, nest_value x, vkern_dtype dtype) {
    return nest_dtype(to, x) == dtype ? x : nest_apply(to, OP_CAST, dtype, x, 0, 0);
}

nest_value nest_expression(nest *to, const expression *of, const nest_value *leaves,
                           const affine *index) {
    nest_value values[MAP_REGISTERS];
    memcpy(values, leaves, FIRST_STEP_REGISTER * sizeof *values);
    for (int i = 0; i < of->step_count; i++) {
        const map_step *own = &of->steps[i];
        nest_step step = {STEP_APPLY, own->op, .dtype = of->types[FIRST_STEP_REGISTER + i]};
        for (int j = 0; j < step_arity(own); j++)
            step.operands[j] = values[own->operands[j]];
        values[FIRST_STEP_REGISTER + i] =
            own->op == OP_INDEX ? nest_index(to, index, VKERN_U32) : nest_add_step(to, step);
    }
    return values[of->result];
}

nest_value nest_reduce(nest *to, int op, nest_value element, nest_value count) {
    const affine position = affine_dense(to, to->reduced);
    const vkern_dtype gives = reduction_result_dtype(op, nest_dtype(to, element));
    const nest_value second =
        reduction_gives_indices(op) ? nest_index(to, &position, VKERN_U32) : count;
    return nest_add_step(
        to, (nest_step){STEP_REDUCE, (uint8_t)op, (uint8_t)gives, .operands = {element, second}});
}

affine nest_computed_axis(nest *to, nest_value index, int64_t length) {
    int at = 0;
    while (at < to->computed_count &&
           (to->computed[at].index != index || to->computed[at].length != length))
        at++;
    affine coordinate = {0};
    if (at == NEST_MAX_COMPUTED_AXES)
        nest_fail(to);
    if (to->is_past_limits || length == 1)
        return coordinate;
    to->computed_count = MAX(to->computed_count, at + 1);
    to->computed[at].index = index;
    to->computed[at].length = length;
    to->computed[at].is_scattered = to->steps[to->steps[index].operands[0]].op == OP_RESOLVE;
    coordinate.strides[VKERN_MAX_DIMS + at] = 1;
    return coordinate;
}

static affine clamped(nest *to, nest_value index, int64_t length, nest_value *is_inside) {
    const nest_value last = nest_index(to, &(affine){.offset = length - 1}, VKERN_U32);
    *is_inside = nest_apply(to, VKERN_OP_LE, VKERN_BOOL, index, last, 0);
    return nest_computed_axis(to, nest_apply(to, VKERN_OP_MINIMUM, VKERN_U32, index, last, 0),
                              length);
}

affine nest_bounded(nest *to, const affine *index, int64_t length, nest_value *is_inside) {
    return clamped(to, nest_index(to, index, VKERN_U32), length, is_inside);
}

static nest_value fault_record(bound_nest *to) {
    nest *of = &to->nest;
    for (int at = 1; at <= of->step_count; at++)
        if (of->steps[at].kind == STEP_FAULT_RECORD)
            return (nest_value)at;
    const int at =
        nest_add_operand(of, (nest_operand){VKERN_U64, .source = (uint8_t)of->operand_count});
    to->operands.spans[at] = SPAN_OF_FAULT_RECORD;
    return nest_add_step(of, (nest_step){STEP_FAULT_RECORD, .dtype = VKERN_U64, .at = (uint8_t)at});
}

affine nest_gathered(bound_nest *to, nest_value index, int64_t length, nest_value *is_inside) {
    nest *of = &to->nest;
    const nest_value whole =
        nest_dtype(of, index) == VKERN_U64 ? index : nest_cast(of, index, VKERN_I64);
    const nest_value end = nest_index(of, &(affine){.offset = length}, VKERN_U32);
    const nest_value own = nest_apply(of, OP_RESOLVE, VKERN_U32, whole, end, fault_record(to));
    return clamped(of, own, length, is_inside);
}
