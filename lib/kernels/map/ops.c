#include "kernels/map/ops.h"

#include "base/error.h"
#include "base/numbers.h"

typedef enum result_rule { GIVES_SAME, GIVES_BOOL, GIVES_PART, GIVES_COMPLEX } result_rule;

/* `kinds` says what becomes of bool, integer, real and complex operands, as in NumPy:
 *
 *   k  kept          =  they are the result     -  refused
 *   b  to bool       i  to i32                  s  to f32      d  to f64
 *   f  to the least floating type that holds them              w  likewise, and at least f32
 *   a, o, n  kept, and the operation is and, or, not */
static const struct {
    const char *name;
    int arity;
    result_rule gives;
    const char *kinds;
} ops[] = {
    [VKERN_OP_ADD] = {"add", 2, GIVES_SAME, "okkk"},
    [VKERN_OP_SUB] = {"sub", 2, GIVES_SAME, "-kkk"},
    [VKERN_OP_MUL] = {"mul", 2, GIVES_SAME, "akkk"},
    [VKERN_OP_DIV] = {"div", 2, GIVES_SAME, "ddkk"},
    [VKERN_OP_POW] = {"pow", 2, GIVES_SAME, "ikkk"},
    [VKERN_OP_FLOORDIV] = {"floordiv", 2, GIVES_SAME, "ikk-"},
    [VKERN_OP_MOD] = {"mod", 2, GIVES_SAME, "ikk-"},
    [VKERN_OP_NEG] = {"neg", 1, GIVES_SAME, "-kkk"},
    [VKERN_OP_SQUARE] = {"square", 1, GIVES_SAME, "ikkk"},
    [VKERN_OP_RECIPROCAL] = {"reciprocal", 1, GIVES_SAME, "ikkk"},
    [VKERN_OP_ABS] = {"abs", 1, GIVES_PART, "=kkk"},
    [VKERN_OP_SIGN] = {"sign", 1, GIVES_SAME, "-kkk"},
    [VKERN_OP_COPYSIGN] = {"copysign", 2, GIVES_SAME, "ffk-"},
    [VKERN_OP_NEXTAFTER] = {"nextafter", 2, GIVES_SAME, "ffk-"},
    [VKERN_OP_MINIMUM] = {"minimum", 2, GIVES_SAME, "kkk-"},
    [VKERN_OP_MAXIMUM] = {"maximum", 2, GIVES_SAME, "kkk-"},
    [VKERN_OP_CLAMP] = {"clamp", 3, GIVES_SAME, "kkk-"},
    [VKERN_OP_WHERE] = {"where", 3, GIVES_SAME, "kkkk"},
    [VKERN_OP_FLOOR] = {"floor", 1, GIVES_SAME, "==k-"},
    [VKERN_OP_CEIL] = {"ceil", 1, GIVES_SAME, "==k-"},
    [VKERN_OP_TRUNC] = {"trunc", 1, GIVES_SAME, "==k-"},
    [VKERN_OP_ROUND] = {"round", 1, GIVES_SAME, "==kk"},
    [VKERN_OP_EQ] = {"eq", 2, GIVES_BOOL, "kkkk"},
    [VKERN_OP_NE] = {"ne", 2, GIVES_BOOL, "kkkk"},
    [VKERN_OP_LT] = {"lt", 2, GIVES_BOOL, "kkk-"},
    [VKERN_OP_LE] = {"le", 2, GIVES_BOOL, "kkk-"},
    [VKERN_OP_GT] = {"gt", 2, GIVES_BOOL, "kkk-"},
    [VKERN_OP_GE] = {"ge", 2, GIVES_BOOL, "kkk-"},
    [VKERN_OP_ISNAN] = {"isnan", 1, GIVES_BOOL, "sskk"},
    [VKERN_OP_ISINF] = {"isinf", 1, GIVES_BOOL, "sskk"},
    [VKERN_OP_ISFINITE] = {"isfinite", 1, GIVES_BOOL, "sskk"},
    [VKERN_OP_SIGNBIT] = {"signbit", 1, GIVES_BOOL, "ssk-"},
    [VKERN_OP_AND] = {"and", 2, GIVES_BOOL, "bbbb"},
    [VKERN_OP_OR] = {"or", 2, GIVES_BOOL, "bbbb"},
    [VKERN_OP_XOR] = {"xor", 2, GIVES_BOOL, "bbbb"},
    [VKERN_OP_NOT] = {"not", 1, GIVES_BOOL, "bbbb"},
    [VKERN_OP_BITAND] = {"bitand", 2, GIVES_SAME, "kk--"},
    [VKERN_OP_BITOR] = {"bitor", 2, GIVES_SAME, "kk--"},
    [VKERN_OP_BITXOR] = {"bitxor", 2, GIVES_SAME, "kk--"},
    [VKERN_OP_BITNOT] = {"bitnot", 1, GIVES_SAME, "nk--"},
    [VKERN_OP_SHL] = {"shl", 2, GIVES_SAME, "ik--"},
    [VKERN_OP_SHR] = {"shr", 2, GIVES_SAME, "ik--"},
    [VKERN_OP_SIN] = {"sin", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_COS] = {"cos", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_TAN] = {"tan", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_ASIN] = {"asin", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_ACOS] = {"acos", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_ATAN] = {"atan", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_ATAN2] = {"atan2", 2, GIVES_SAME, "ffk-"},
    [VKERN_OP_SINH] = {"sinh", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_COSH] = {"cosh", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_TANH] = {"tanh", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_ASINH] = {"asinh", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_ACOSH] = {"acosh", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_ATANH] = {"atanh", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_EXP] = {"exp", 1, GIVES_SAME, "ffkk"},
    [VKERN_OP_EXP2] = {"exp2", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_EXPM1] = {"expm1", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_LOG] = {"log", 1, GIVES_SAME, "ffkk"},
    [VKERN_OP_LOG2] = {"log2", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_LOG10] = {"log10", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_LOG1P] = {"log1p", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_LOGADDEXP] = {"logaddexp", 2, GIVES_SAME, "ffk-"},
    [VKERN_OP_SQRT] = {"sqrt", 1, GIVES_SAME, "ffkk"},
    [VKERN_OP_RSQRT] = {"rsqrt", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_HYPOT] = {"hypot", 2, GIVES_SAME, "ffk-"},
    [VKERN_OP_ERF] = {"erf", 1, GIVES_SAME, "ffk-"},
    [VKERN_OP_REAL] = {"real", 1, GIVES_PART, "===k"},
    [VKERN_OP_IMAG] = {"imag", 1, GIVES_PART, "kkkk"},
    [VKERN_OP_CONJ] = {"conj", 1, GIVES_SAME, "===k"},
    [VKERN_OP_ANGLE] = {"angle", 1, GIVES_PART, "dfkk"},
    [VKERN_OP_COMPLEX] = {"complex", 2, GIVES_COMPLEX, "www-"},
    [VKERN_OP_GELU] = {"gelu", 1, GIVES_SAME, "ffk-"},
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
    for (int op = 1; op <= OP_LAST_PUBLIC; op++)
        if (strcmp(name, ops[op].name) == 0)
            return op;
    return 0;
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
