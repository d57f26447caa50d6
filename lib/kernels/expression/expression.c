#include "kernels/expression/expression.h"

#include "base/error.h"
#include "base/numbers.h"
#include <inttypes.h>
#include <math.h>

int step_arity(const map_step *step) {
    return step->op == OP_CAST ? 1 : vkern_op_arity((vkern_op)step->op);
}

vkern_dtype expression_dtype(const expression *of) {
    for (int i = 0; i < of->input_count; i++)
        if (of->types[i] != VKERN_BOOL)
            return (vkern_dtype)of->types[i];
    return of->input_count ? VKERN_BOOL : expression_gives(of);
}

bool expression_uses_index(const expression *op) {
    bool found = false;
    for (int i = 0; i < op->step_count; i++)
        found |= op->steps[i].op == OP_INDEX;
    return found;
}

expression expression_copy(vkern_dtype dtype) {
    return (expression){.input_count = 1, .types = {(uint8_t)dtype}};
}

void builder_begin(builder *builder) {
    builder->status = VKERN_OK;
    builder->context = VKERN_BOOL;
    memset(&builder->draft, 0, offsetof(expression, steps));
}

term builder_fail(builder *builder, vkern_status status) {
    builder->status = status;
    return (term){.dtype = VKERN_BOOL};
}

static term in_register(builder *builder, int at, vkern_dtype dtype) {
    builder->draft.types[at] = (uint8_t)dtype;
    return (term){.dtype = dtype, .at = (uint8_t)at};
}

term builder_input(builder *builder, int input, vkern_dtype dtype) {
    builder->draft.input_count = (uint8_t)MAX(builder->draft.input_count, input + 1);
    return in_register(builder, input, dtype);
}

static term add_step(builder *builder, map_step step, vkern_dtype gives) {
    expression *draft = &builder->draft;
    if (builder->status != VKERN_OK)
        return builder_fail(builder, builder->status);
    int at = 0;
    while (at < draft->step_count && (memcmp(&draft->steps[at], &step, sizeof step) != 0 ||
                                      draft->types[FIRST_STEP_REGISTER + at] != gives))
        at++;
    if (at == MAP_MAX_STEPS)
        return builder_fail(builder,
                            FAIL(VKERN_ERROR_LIMIT,
                                 "one kernel has at most %d steps, casts included", MAP_MAX_STEPS));
    draft->step_count = (uint8_t)MAX(draft->step_count, at + 1);
    draft->steps[at] = step;
    return in_register(builder, FIRST_STEP_REGISTER + at, gives);
}

term builder_index(builder *builder) {
    return add_step(builder, (map_step){.op = OP_INDEX}, VKERN_U32);
}

static bool is_past_i64(const term *x) {
    return x->integer < 0 && x->real > 0;
}

static bool is_out_of_range(const term *x, vkern_dtype dtype) {
    return x->kind == KIND_INTEGER && dtype_is_integer(dtype) &&
           (is_past_i64(x) ? (uint64_t)x->integer > dtype_most(dtype)
                           : !dtype_holds_integer(dtype, x->integer));
}

static vkern_status encode_integer(const term *x, vkern_dtype dtype, uint64_t *bits) {
    const char *name = vkern_dtype_name(dtype);
    if (x->kind == KIND_REAL && !dtype_holds_real(dtype, trunc(x->real)))
        return FAIL(isnan(x->real) ? VKERN_ERROR_ARGUMENT : VKERN_ERROR_OVERFLOW,
                    "%s cannot hold the value %.17g", name, x->real);
    *bits = x->kind == KIND_REAL ? dtype_saturate(dtype, x->real) : (uint64_t)x->integer;
    if (is_out_of_range(x, dtype))
        return FAIL(VKERN_ERROR_OVERFLOW, "%s cannot hold the value %s%" PRIu64, name,
                    x->real < 0 ? "-" : "", x->real < 0 ? 0 - *bits : *bits);
    return VKERN_OK;
}

static vkern_status encode(const term *x, vkern_dtype dtype, uint64_t *bits) {
    if (dtype == VKERN_BOOL) {
        *bits = x->real != 0 || x->imag != 0;
        return VKERN_OK;
    }
    if (x->kind == KIND_COMPLEX && !dtype_is_complex(dtype))
        return FAIL(VKERN_ERROR_DTYPE, "%s cannot hold a complex scalar", vkern_dtype_name(dtype));
    if (dtype_is_integer(dtype))
        return encode_integer(x, dtype, bits);
    if (dtype != VKERN_C64)
        return dtype_encode(dtype, x->real, bits);
    *bits = (uint64_t)float_bits((float)x->imag) << 32 | float_bits((float)x->real);
    return VKERN_OK;
}

/* Only the same scalar shares a register, never an equal one: values must not shape pipelines. */
static term add_scalar(builder *builder, term x, vkern_dtype dtype) {
    expression *draft = &builder->draft;
    if (dtype == VKERN_C128) {
        const term real = add_scalar(builder, term_of_real(x.real), VKERN_F64);
        const term imag = add_scalar(builder, term_of_real(x.imag), VKERN_F64);
        return add_step(builder, (map_step){VKERN_OP_COMPLEX, {real.at, imag.at}}, dtype);
    }
    if (builder->status != VKERN_OK)
        return builder_fail(builder, builder->status);
    int at = 0;
    while (at < draft->scalar_count && (!x.at || builder->scalar_numbers[at] != x.at ||
                                        draft->types[FIRST_SCALAR_REGISTER + at] != dtype))
        at++;
    if (at == MAP_MAX_SCALARS)
        return builder_fail(
            builder, FAIL(VKERN_ERROR_LIMIT, "one kernel has at most %d scalars", MAP_MAX_SCALARS));
    builder->status = encode(&x, dtype, &builder->scalars[at].bits);
    builder->scalar_numbers[at] = x.at;
    draft->scalar_count = (uint8_t)MAX(draft->scalar_count, at + 1);
    return in_register(builder, FIRST_SCALAR_REGISTER + at, dtype);
}

/* The type of an array of `beside` combined with a scalar of this kind. */
static vkern_dtype with_scalar(vkern_dtype beside, dtype_kind kind) {
    if (kind <= dtype_kind_of(beside))
        return beside;
    if (kind == KIND_COMPLEX)
        return dtype_is_floating(beside) ? dtype_complex(beside) : VKERN_C128;
    return kind == KIND_INTEGER ? VKERN_I64 : VKERN_F64;
}

term builder_settle(builder *builder, term x) {
    if (!x.kind)
        return x;
    return add_scalar(builder, x, x.dtype ? x.dtype : with_scalar(builder->context, x.kind));
}

term builder_cast(builder *builder, term x, vkern_dtype dtype) {
    if (x.kind)
        return add_scalar(builder, x, dtype);
    if (x.dtype == dtype)
        return x;
    if (dtype_is_complex(x.dtype) && !dtype_is_complex(dtype) && dtype != VKERN_BOOL)
        return builder_cast(builder, builder_apply(builder, VKERN_OP_REAL, &x), dtype);
    return add_step(builder, (map_step){OP_CAST, {x.at}}, dtype);
}

static vkern_dtype promoted_type(const builder *builder, const term *operands, int count) {
    vkern_dtype strong = 0;
    dtype_kind weak = KIND_BOOL;
    for (int i = 0; i < count; i++)
        if (operands[i].dtype)
            strong = vkern_dtype_promote(strong ? strong : operands[i].dtype, operands[i].dtype);
        else
            weak = MAX(weak, operands[i].kind);
    return with_scalar(strong ? strong : builder->context, weak);
}

/* A bound that no element can pass is as good as the type's own. */
static term within_range(term bound, bool is_upper, vkern_dtype dtype) {
    if (!is_out_of_range(&bound, dtype) || is_upper != (bound.real > 0))
        return bound;
    return is_upper ? term_of_unsigned(dtype_most(dtype)) : term_of_integer(dtype_least(dtype));
}

static vkern_status plan_step(const builder *builder, vkern_op op, const term *operands,
                              op_plan *plan) {
    const int first = first_promoted(op), count = vkern_op_arity(op) - first;
    vkern_dtype promoted = promoted_type(builder, operands + first, count);
    /* i8 and u8 meet in i16, but f16 holds each. */
    if (count == 2 && operands[0].dtype && operands[1].dtype && op_floats_integers(op) &&
        dtype_is_integer(promoted))
        promoted = vkern_dtype_promote(vkern_dtype_promote(VKERN_F16, operands[0].dtype),
                                       operands[1].dtype);
    TRY(op_plan_for(op, promoted, plan));
    if (op == VKERN_OP_POW && dtype_is_integer(plan->takes) && operands[1].kind &&
        operands[1].real < 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "integers cannot be raised to a negative power");
    return VKERN_OK;
}

static term apply(builder *builder, vkern_op op, const term *operands) {
    op_plan plan;
    if (builder->status == VKERN_OK)
        builder->status = plan_step(builder, op, operands, &plan);
    if (builder->status != VKERN_OK)
        return builder_fail(builder, builder->status);
    if (!plan.op)
        return builder_cast(builder, operands[0], plan.takes);
    map_step step = {.op = (uint8_t)plan.op};
    for (int i = 0; i < vkern_op_arity(op); i++) {
        const term operand = op == VKERN_OP_CLAMP && i > 0
                                 ? within_range(operands[i], i == 2, plan.takes)
                                 : operands[i];
        step.operands[i] =
            builder_cast(builder, operand, i < first_promoted(op) ? VKERN_BOOL : plan.takes).at;
    }
    return add_step(builder, step, plan.gives);
}

term builder_splice(builder *builder, const expression *steps, const scalar *scalars,
                    const term *inputs) {
    expression *draft = &builder->draft;
    uint8_t moved_to[MAP_REGISTERS];
    for (int i = 0; i < steps->input_count; i++)
        moved_to[i] = inputs[i].at;
    for (int i = 0; i < steps->scalar_count; i++) {
        const int at = draft->scalar_count++;
        builder->scalars[at] = scalars[i];
        builder->scalar_numbers[at] = 0;
        moved_to[FIRST_SCALAR_REGISTER + i] =
            in_register(builder, FIRST_SCALAR_REGISTER + at,
                        (vkern_dtype)steps->types[FIRST_SCALAR_REGISTER + i])
                .at;
    }
    for (int i = 0; i < steps->step_count; i++) {
        map_step step = steps->steps[i];
        for (int j = 0; j < step_arity(&step); j++)
            step.operands[j] = moved_to[step.operands[j]];
        moved_to[FIRST_STEP_REGISTER + i] =
            add_step(builder, step, (vkern_dtype)steps->types[FIRST_STEP_REGISTER + i]).at;
    }
    return (term){.dtype = expression_gives(steps), .at = moved_to[steps->result]};
}

/* No integer type holds u64 and a signed one, and f64 would round them. Both are compared as u64,
 * unless the sign decides. */
static term compare_across_signs(builder *builder, vkern_op op, const term *operands) {
    const bool first_is_signed = dtype_is_signed(operands[0].dtype);
    term pair[MAP_MAX_ARITY] = {builder_settle(builder, operands[0]),
                                builder_settle(builder, operands[1])};
    const term with_zero[MAP_MAX_ARITY] = {pair[!first_is_signed], term_of_integer(0)};
    const bool holds_if_negative =
        op == VKERN_OP_NE || (first_is_signed ? op == VKERN_OP_LT || op == VKERN_OP_LE
                                              : op == VKERN_OP_GT || op == VKERN_OP_GE);
    pair[!first_is_signed] = builder_cast(builder, with_zero[0], VKERN_U64);
    const term by_size = apply(builder, op, pair);
    const term by_sign = apply(builder, holds_if_negative ? VKERN_OP_LT : VKERN_OP_GE, with_zero);
    return apply(builder, holds_if_negative ? VKERN_OP_OR : VKERN_OP_AND,
                 (term[MAP_MAX_ARITY]){by_sign, by_size});
}

/* Integers compare exactly, whatever their types and sizes. */
static term compare(builder *builder, vkern_op op, const term *operands) {
    term pair[MAP_MAX_ARITY] = {operands[0], operands[1]};
    const vkern_dtype promoted = promoted_type(builder, pair, 2);
    if (is_out_of_range(&pair[0], promoted) || is_out_of_range(&pair[1], promoted))
        for (int i = 0; i < 2; i++)
            if (pair[i].kind)
                pair[i].dtype = is_past_i64(&pair[i]) ? VKERN_U64 : VKERN_I64;
    if (pair[0].dtype != pair[1].dtype && dtype_is_integer(pair[0].dtype) &&
        dtype_is_integer(pair[1].dtype) && !dtype_is_integer(promoted_type(builder, pair, 2)))
        return compare_across_signs(builder, op, pair);
    return apply(builder, op, pair);
}

term builder_apply(builder *builder, vkern_op op, const term *operands) {
    return op_compares(op) ? compare(builder, op, operands) : apply(builder, op, operands);
}

typedef struct renumbering {
    const builder *from;
    expression *to;
    scalar *scalars;
    uint8_t moved_to[MAP_REGISTERS];
} renumbering;

static uint8_t renumber(renumbering *walk, uint8_t old) {
    expression *to = walk->to;
    if (old < FIRST_SCALAR_REGISTER || walk->moved_to[old])
        return old < FIRST_SCALAR_REGISTER ? old : walk->moved_to[old];
    if (old < FIRST_STEP_REGISTER) {
        if (walk->scalars)
            walk->scalars[to->scalar_count] = walk->from->scalars[old - FIRST_SCALAR_REGISTER];
        walk->moved_to[old] = (uint8_t)(FIRST_SCALAR_REGISTER + to->scalar_count++);
    } else {
        map_step step = walk->from->draft.steps[old - FIRST_STEP_REGISTER];
        for (int i = 0; i < step_arity(&step); i++)
            step.operands[i] = renumber(walk, step.operands[i]);
        to->steps[to->step_count] = step;
        walk->moved_to[old] = (uint8_t)(FIRST_STEP_REGISTER + to->step_count++);
    }
    to->types[walk->moved_to[old]] = walk->from->draft.types[old];
    return walk->moved_to[old];
}

vkern_status builder_finish(builder *builder, term result, expression *finished, scalar *scalars) {
    result = builder_settle(builder, result);
    TRY(builder->status);
    *finished = (expression){.input_count = builder->draft.input_count};
    memcpy(finished->types, builder->draft.types, MAP_MAX_INPUTS);
    renumbering walk = {.from = builder, .to = finished, .scalars = scalars};
    finished->result = renumber(&walk, result.at);
    return VKERN_OK;
}
