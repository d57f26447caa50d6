#include "kernels/expression/ops.h"

#include "base/error.h"
#include "base/numbers.h"

typedef enum result_rule { GIVES_SAME, GIVES_BOOL, GIVES_PART, GIVES_COMPLEX } result_rule;

typedef enum exactness { EXACT, EXACT_IF_REAL, INEXACT } exactness;

static const struct {
    const char *name, *kinds, *slopes[MAP_MAX_ARITY];
    int arity;
    result_rule gives;
    exactness exactness;
} ops[] = {
#define OP(op, name, arity, gives, kinds, exactness, integer, real, of_complex, ...)               \
    [VKERN_OP_##op] = {#name, kinds, {__VA_ARGS__}, arity, GIVES_##gives, exactness},
#include "kernels/expression/op_table.h"
};

const char *vkern_op_name(vkern_op op) {
    return (unsigned)op < COUNT_OF(ops) ? ops[op].name : NULL;
}

int vkern_op_arity(vkern_op op) {
    return (unsigned)op < COUNT_OF(ops) ? ops[op].arity : 0;
}

vkern_status op_check(vkern_op op) {
    if (vkern_op_arity(op) == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "op %d is not a vkern_op", (int)op);
    return VKERN_OK;
}

int op_named(const char *name) {
    for (int op = 1; op < (int)COUNT_OF(ops); op++)
        if (strcmp(name, ops[op].name) == 0)
            return op;
    return 0;
}

const char *op_slope(int op, int operand) {
    return op == OP_CAST ? "G" : op == OP_INDEX ? NULL : ops[op].slopes[operand];
}

bool op_is_inexact(int op, vkern_dtype takes) {
    if (op == OP_CAST)
        return dtype_is_long(takes);
    return ops[op].exactness == INEXACT ||
           (ops[op].exactness == EXACT_IF_REAL && dtype_is_complex(takes));
}

static vkern_dtype type_taken(char rule, vkern_dtype promoted) {
    switch (rule) {
    case 'b':
        return VKERN_BOOL;
    case 'i':
        return VKERN_I32;
    case 'f':
        return vkern_dtype_promote(promoted, VKERN_F16);
    case 's':
        return VKERN_F32;
    case 'd':
        return VKERN_F64;
    case 'w':
        return vkern_dtype_promote(promoted, VKERN_F32);
    default:
        return promoted;
    }
}

bool op_floats_integers(vkern_op op) {
    return ops[op].kinds[KIND_INTEGER - KIND_BOOL] == 'f';
}

vkern_status op_plan_for(vkern_op op, vkern_dtype promoted, op_plan *plan) {
    const char rule = ops[op].kinds[dtype_kind_of(promoted) - KIND_BOOL];
    if (rule == '-')
        return FAIL(VKERN_ERROR_DTYPE, "%s does not take type %s", ops[op].name,
                    vkern_dtype_name(promoted));
    const vkern_dtype takes = type_taken(rule, promoted);
    const vkern_dtype results[] = {[GIVES_SAME] = takes,
                                   [GIVES_BOOL] = VKERN_BOOL,
                                   [GIVES_PART] = dtype_real(takes),
                                   [GIVES_COMPLEX] = dtype_complex(takes)};
    *plan = (op_plan){.op = rule == '='   ? 0
                            : rule == 'a' ? VKERN_OP_AND
                            : rule == 'o' ? VKERN_OP_OR
                            : rule == 'n' ? VKERN_OP_NOT
                                          : (int)op,
                      .takes = takes,
                      .gives = results[ops[op].gives]};
    return VKERN_OK;
}
