#include "kernels/nest/routines.h"

#include "kernels/expression/ops.h"
#include <stdio.h>

_Static_assert((int)OP_ROUGH_GELU < (int)OP_INDEX, "the steps of a nest need numbers of their own");

static routine_name named(const char *operation, vkern_dtype dtype) {
    routine_name name = {{0}};
    snprintf(name.text, sizeof name.text, "%s_%s", operation, vkern_dtype_name(dtype));
    return name;
}

static routine_name widening(vkern_dtype from) {
    return dtype_computed(from) != from ? named("widen", from) : (routine_name){{0}};
}

static routine_name narrowing(vkern_dtype to) {
    return to != VKERN_BOOL && dtype_computed(to) != to ? named("narrow", to) : (routine_name){{0}};
}

/* A real number is the first part of a complex one, whose second is 0 already. A cast that
 * saturates, or gives bool, has a routine for that very type. */
static routine_name cast(vkern_dtype from, vkern_dtype to) {
    const vkern_dtype source = dtype_computed(from);
    const bool is_direct = dtype_is_complex(from) || to == VKERN_BOOL ||
                           (dtype_is_floating(from) && dtype_is_integer(to));
    const vkern_dtype target = is_direct ? to : dtype_real(dtype_computed(to));
    if (source == VKERN_F64 && dtype_widened(to) != to)
        return named("odd_f32", source);
    if (source != target)
        return named(vkern_dtype_name(target), source);
    return dtype_is_complex(to) ? named("lone", source) : (routine_name){{0}};
}

static const char *name_of(int op, int arity) {
    static const char *const sums[] = {"sum2", "sum3", "sum4", "mean2", "mean3", "mean4"};
    if (op == OP_SUM_OF_FEW || op == OP_MEAN_OF_FEW)
        return sums[arity - 2 + 3 * (op == OP_MEAN_OF_FEW)];
    return op == OP_QUOTIENT     ? "quotient"
           : op == OP_CUBE       ? "cube"
           : op == OP_ROUGH_EXP  ? "rough_exp"
           : op == OP_RESOLVE    ? "resolve"
           : op == OP_RECTIFY    ? "rectify"
           : op == OP_ROUGH_GELU ? "rough_gelu"
                                 : vkern_op_name((vkern_op)op);
}

step_routines routines_of_step(int op, vkern_dtype takes, vkern_dtype gives, int arity) {
    if (op == VKERN_OP_WHERE)
        return (step_routines){.routine = {"where"}};
    if (op == VKERN_OP_IMAG && !dtype_is_complex(takes))
        return (step_routines){.routine = {"zero"}};
    if (op == OP_RECTIFY || op == OP_ROUGH_GELU ||
        (op == VKERN_OP_NEXTAFTER && dtype_widened(takes) != takes))
        return (step_routines){.routine = named(name_of(op, arity), takes)};
    const bool only_hides = dtype_kind_of(takes) >= KIND_REAL && dtype_widened(takes) == takes;
    const bool has_own = op == VKERN_OP_GELU && takes == VKERN_F16;
    return (step_routines){op == OP_CAST
                               ? cast(takes, gives)
                               : named(name_of(op, arity), has_own ? takes : dtype_computed(takes)),
                           takes == VKERN_F16 ? named("widen_loaded", takes) : widening(takes),
                           narrowing(gives), only_hides ? (routine_name){"hide"} : widening(takes)};
}

/* How floating partial results are made, joined and finished. */
static void name_extended(int op, vkern_dtype total, routine_name *hooks) {
    const bool multiplies = op == VKERN_PROD, squares = reduction_squares(op);
    const vkern_dtype real = dtype_real(total), first = squares ? dtype_complex(real) : total;
    hooks[MAKE_FIRST] = named(multiplies ? "digits" : squares ? "fine_square" : "fine", total);
    hooks[MAKE_SECOND] = named(multiplies ? "exponent"
                               : squares  ? "coarse_square"
                                          : "coarse",
                               total);
    hooks[JOIN_FIRSTS] = named(multiplies ? "prod" : "sum", first);
    hooks[JOIN_SECONDS] = named("sum", multiplies ? VKERN_I64 : squares ? real : total);
    if (multiplies) {
        hooks[NEW_DIGITS] = named("new_digits", total);
        hooks[NEW_EXPONENT] = named("new_exponent", total);
    }
    hooks[FINISH_TOTAL] = named(multiplies        ? "scaled"
                                : op == VKERN_SUM ? "total"
                                                  : reduction_names[op],
                                first);
}

void routines_of_reduction(int op, vkern_dtype elements, routine_name hooks[REDUCTION_HOOKS]) {
    const vkern_dtype total = reduction_accumulator(op, elements);
    memset(hooks, 0, REDUCTION_HOOKS * sizeof *hooks);
    hooks[WIDEN_ELEMENT] = widening(elements);
    if (op == VKERN_ANY || op == VKERN_ALL)
        hooks[CAST_ELEMENT] = cast(elements, VKERN_BOOL);
    else if (total != dtype_computed(elements))
        hooks[CAST_ELEMENT] = cast(elements, total);
    if (reduction_second_words(op, elements) > 0)
        name_extended(op, total, hooks);
    else if (op == VKERN_SUM || op == VKERN_PROD)
        hooks[JOIN_FIRSTS] = named(reduction_names[op], total);
    hooks[NARROW_TOTAL] = narrowing(reduction_result_dtype(op, elements));
}
