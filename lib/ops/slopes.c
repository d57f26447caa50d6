/* A formula is right wherever the slope can be represented. So it does not use the operation's
 * result, which may have overflowed or lost the digits that matter, and G meets the factors one by
 * one, in an order in which no partial result leaves the range that the whole is in. */
#include "ops/slopes.h"

#include "ops/recipe.h"
#include <float.h>
#include <math.h>

/* A is the larger size, and B and C are X and Y in that unit, be it zero or infinite. */
#define IN_UNITS                                                                                   \
    "maximum(abs(X),abs(Y))/where(eq(abs(X),A),sign(X),div(X,A))/"                                 \
    "where(eq(abs(Y),A),sign(Y),div(Y,A))/"
#define SHARE_OF_LENGTH(side) IN_UNITS "mul(G,div(" side ",maximum(hypot(B,C),1)))"
#define TURN(side, in_units)                                                                       \
    IN_UNITS "where(and(" side ",lt(abs(" in_units "),N)),mul(div(div(G,A),A)," side "),"          \
             "div(mul(G,div(" in_units ",add(square(B),square(C)))),A))"

/* Equal infinities share it, as any tie does. */
#define SHARE_OF_SUM(own, other)                                                                   \
    "where(eq(X,Y),0,sub(" own "," other "))/exp(neg(abs(A)))/"                                    \
    "div(where(signbit(A),mul(G,B),G),add(B,1))"

/* B is the normal distribution up to X, which 1 + erf would lose in the lower tail. */
const char gelu_slope[] = "exp(neg(mul(square(X),H)))/where(lt(square(X),N),H,div(gelu(X),X))/"
                          "mul(G,where(A,add(B,mul(mul(mul(mul(X,A),P),Q),H)),gt(X,0)))";

static const char *const slopes[OP_LAST_PUBLIC + 1][MAP_MAX_ARITY] = {
    [VKERN_OP_ADD] = {"G", "G"},
    [VKERN_OP_SUB] = {"G", "neg(G)"},
    [VKERN_OP_MUL] = {"mul(G,Y)", "mul(G,X)"},
    /* Where one order of the factors leaves the normal numbers, the other does not. */
    [VKERN_OP_DIV] = {"div(G,Y)",
                      "div(X,Y)/mul(G,A)/and(isfinite(B),ge(minimum(abs(A),abs(B)),N))/"
                      "or(C,and(eq(A,X),not(A)))/neg(where(D,div(B,Y),mul(div(div(G,Y),Y),X)))"},
    /* Where Y - 1 is rounded, or its power might overflow, X^Y / X stands in. */
    [VKERN_OP_POW] = {"sub(Y,1)/and(or(signbit(add(A,H)),ne(sub(Y,A),1)),and(X,isfinite(X)))/"
                      "pow(X,where(B,Y,A))/mul(mul(G,Y),C)/where(and(C,Y),where(B,div(D,X),D),0)",
                      "pow(X,mul(Y,H))/where(and(A,X),mul(mul(G,mul(A,log(X))),A),0)"},
    [VKERN_OP_MOD] = {"G", "neg(mul(G,floordiv(X,Y)))"},
    [VKERN_OP_NEG] = {"neg(G)"},
    [VKERN_OP_SQUARE] = {"mul(mul(G,X),2)"},
    [VKERN_OP_RECIPROCAL] = {"neg(div(div(G,X),X))"},
    [VKERN_OP_ABS] = {"mul(G,sign(X))"},
    [VKERN_OP_COPYSIGN] = {"mul(G,mul(sign(X),sign(copysign(X,Y))))"},
    [VKERN_OP_NEXTAFTER] = {"G"},
    [VKERN_OP_MINIMUM] = {"where(gt(X,Y),0,where(eq(X,Y),mul(G,H),G))",
                          "where(lt(X,Y),0,where(eq(X,Y),mul(G,H),G))"},
    [VKERN_OP_MAXIMUM] = {"where(lt(X,Y),0,where(eq(X,Y),mul(G,H),G))",
                          "where(gt(X,Y),0,where(eq(X,Y),mul(G,H),G))"},
    [VKERN_OP_CLAMP] = {"where(or(lt(X,Y),gt(X,Z)),0,G)", "where(and(lt(X,Y),le(Y,Z)),G,0)",
                        "where(gt(maximum(X,Y),Z),G,0)"},
    [VKERN_OP_WHERE] = {NULL, "where(X,G,0)", "where(X,0,G)"},
    [VKERN_OP_SIN] = {"mul(G,cos(X))"},
    [VKERN_OP_COS] = {"neg(mul(G,sin(X)))"},
    [VKERN_OP_TAN] = {"mul(G,add(square(tan(X)),1))"},
    [VKERN_OP_ASIN] = {"mul(G,rsqrt(mul(sub(1,X),add(1,X))))"},
    [VKERN_OP_ACOS] = {"neg(mul(G,rsqrt(mul(sub(1,X),add(1,X)))))"},
    [VKERN_OP_ATAN] = {"add(square(X),1)/where(isinf(A),div(div(G,X),X),div(G,A))"},
    [VKERN_OP_ATAN2] = {TURN("Y", "C") "/where(A,D,A)", TURN("X", "B") "/where(A,neg(D),A)"},
    [VKERN_OP_SINH] = {"mul(G,cosh(X))"},
    [VKERN_OP_COSH] = {"mul(G,sinh(X))"},
    [VKERN_OP_TANH] = {"cosh(X)/div(div(G,A),A)"},
    [VKERN_OP_ASINH] = {"div(G,hypot(X,1))"},
    [VKERN_OP_ACOSH] = {"mul(G,mul(rsqrt(sub(X,1)),rsqrt(add(X,1))))"},
    [VKERN_OP_ATANH] = {"div(G,mul(sub(1,X),add(1,X)))"},
    [VKERN_OP_EXP] = {"mul(G,exp(X))"},
    [VKERN_OP_EXP2] = {"exp2(mul(X,H))/mul(mul(G,mul(A,L)),A)"},
    [VKERN_OP_EXPM1] = {"mul(G,exp(X))"},
    [VKERN_OP_LOG] = {"div(G,X)"},
    [VKERN_OP_LOG2] = {"div(div(G,X),L)"},
    [VKERN_OP_LOG10] = {"div(div(G,T),X)"},
    [VKERN_OP_LOG1P] = {"div(G,add(X,1))"},
    [VKERN_OP_LOGADDEXP] = {SHARE_OF_SUM("X", "Y"), SHARE_OF_SUM("Y", "X")},
    [VKERN_OP_SQRT] = {"div(mul(G,H),sqrt(X))"},
    [VKERN_OP_RSQRT] = {"neg(div(mul(mul(G,H),rsqrt(X)),X))"},
    [VKERN_OP_HYPOT] = {SHARE_OF_LENGTH("B"), SHARE_OF_LENGTH("C")},
    [VKERN_OP_ERF] = {"mul(G,mul(exp(neg(square(X))),P))"},
    [VKERN_OP_GELU] = {gelu_slope},
};

const char sigmoid_slope[] = "exp(neg(abs(X)))/mul(G,div(A,square(add(A,1))))";

static const char constant_letters[] = "HLTPQ";
static const double constants[] = {0.5, M_LN2, M_LN10, M_2_SQRTPI, M_SQRT1_2};

const char *slope_of(const map_step *step, int operand) {
    return step->op == OP_CAST ? "G" : step->op > OP_LAST_PUBLIC ? NULL : slopes[step->op][operand];
}

static vkern_operand hold(lazy_part *part, vkern_status status, vkern_lazy *made) {
    part->status = status == VKERN_OK ? LIST_APPEND(&part->lazies, made) : status;
    if (part->status != VKERN_OK)
        vkern_lazy_release(made);
    return vkern_of_lazy(part->status == VKERN_OK ? made : NULL);
}

/* A lazy needs an array among its operands. */
static vkern_status store_scalar(const pass *pass, vkern_operand *scalar, vkern_array **stored) {
    const vkern_dtype dtype = scalar->dtype ? scalar->dtype : pass->gradient->view.dtype;
    TRY(vkern_array_create(pass->gradient->storage->device, dtype, 0, NULL, stored));
    TRY(vkern_assign(*scalar, *stored));
    *scalar = OF(*stored);
    return VKERN_OK;
}

vkern_operand part_apply(lazy_part *part, int op, vkern_dtype dtype, vkern_operand *operands) {
    if (part->status != VKERN_OK)
        return vkern_of_lazy(NULL);
    const int arity = op == OP_CAST ? 1 : vkern_op_arity((vkern_op)op);
    bool has_array = false;
    for (int i = 0; i < arity; i++)
        has_array |= !operand_is_scalar(&operands[i]);
    vkern_array *stored = NULL;
    vkern_lazy *made = NULL;
    vkern_status status = has_array ? VKERN_OK : store_scalar(part->pass, operands, &stored);
    if (status == VKERN_OK)
        status = op == OP_CAST ? vkern_lazy_cast(operands[0], dtype, &made)
                               : vkern_lazy_map((vkern_op)op, operands, (size_t)arity, &made);
    vkern_array_release(stored);
    return hold(part, status, made);
}

static vkern_dtype dtype_of(vkern_operand x) {
    return x.array ? x.array->view.dtype : x.lazy ? vkern_lazy_dtype(x.lazy) : x.dtype;
}

vkern_operand part_widen(lazy_part *part, vkern_operand x) {
    const vkern_dtype dtype = dtype_of(x);
    if (dtype != VKERN_F16 && dtype != VKERN_BF16)
        return x;
    if (!operand_is_scalar(&x))
        return part_apply(part, OP_CAST, VKERN_F32, &x);
    x.dtype = VKERN_F32;
    return x;
}

typedef struct reading {
    lazy_part *part;
    const char *at;
    vkern_operand letters['Z' - 'A' + 1];
} reading;

static vkern_operand read_term(reading *from) {
    const size_t length = strcspn(from->at, "(,)/");
    char name[16] = "";
    memcpy(name, from->at, length);
    from->at += length;
    if (*from->at == '(') {
        vkern_operand operands[MAP_MAX_ARITY] = {0};
        for (int i = 0; *from->at++ != ')'; i++)
            operands[i] = read_term(from);
        return part_apply(from->part, op_named(name), 0, operands);
    }
    const char *constant = strchr(constant_letters, name[0]);
    return constant                 ? REAL(constants[constant - constant_letters])
           : text_is_digit(name[0]) ? REAL(name[0] - '0')
                                    : from->letters[name[0] - 'A'];
}

vkern_operand part_along(lazy_part *part, const char *slope, vkern_operand gradient,
                         const vkern_operand operands[MAP_MAX_ARITY]) {
    if (strcmp(slope, "G") == 0)
        return gradient;
    reading from = {.part = part, .at = slope};
    const vkern_operand g = from.letters['G' - 'A'] = part_widen(part, gradient);
    from.letters['N' - 'A'] = REAL(dtype_of(g) == VKERN_F64 ? DBL_MIN : FLT_MIN);
    bool reads_any = false;
    for (int i = 0; i < MAP_MAX_ARITY; i++)
        if (slope_reads(slope, i)) {
            from.letters['X' - 'A' + i] = part_widen(part, operands[i]);
            reads_any = true;
        }
    vkern_operand last = read_term(&from);
    for (int named = 0; *from.at++ == '/'; named++) {
        from.letters[named] = last;
        last = read_term(&from);
    }
    /* An element that the target does not use gets nothing, even if its own slope is not finite.
     * The formulas that only choose pass a zero on as it is. */
    if (!reads_any || (text_starts_with_folded(slope, "where") && !strchr(slope, '/')))
        return last;
    return part_apply(part, VKERN_OP_WHERE, 0, (vkern_operand[]){g, last, g});
}

vkern_status part_end(lazy_part *part, const vkern_lazy *spared) {
    size_t kept = 0;
    for (size_t i = 0; i < part->lazies.count; i++)
        if (part->lazies.items[i] == spared)
            part->lazies.items[kept++] = part->lazies.items[i];
        else
            vkern_lazy_release(part->lazies.items[i]);
    part->lazies.count = kept;
    if (!spared)
        free(part->lazies.items);
    return part->status;
}

vkern_status undo_function(pass *pass, const char *slope, const vkern_array *x) {
    lazy_part part = {.pass = pass};
    vkern_operand wide =
        part_along(&part, slope, OF(pass->gradient), (vkern_operand[MAP_MAX_ARITY]){OF(x)});
    const vkern_operand result = part_apply(&part, OP_CAST, pass->gradient->view.dtype, &wide);
    vkern_array **computed = temporary(&pass->held);
    if (part.status == VKERN_OK)
        part.status = vkern_lazy_compute(result.lazy, computed);
    TRY(part_end(&part, NULL));
    pass->gradient = *computed;
    return VKERN_OK;
}
