#include "ops/slopes.h"

#include <float.h>
#include <math.h>

const char sigmoid_slope[] = "exp(neg(abs(X)))/mul(G,div(A,square(add(A,1))))";

static const char constant_letters[] = "HLTPQ";
static const double constants[] = {0.5, M_LN2, M_LN10, M_2_SQRTPI, M_SQRT1_2};

/* The gradient by a complex number has that by its real part and that by its imaginary part. So
 * where a function has a derivative, G meets its conjugate. */
static const char *const complex_slopes[][MAP_MAX_ARITY] = {
    [VKERN_OP_ADD] = {"G", "G"},
    [VKERN_OP_SUB] = {"G", "neg(G)"},
    [VKERN_OP_MUL] = {"mul(G,conj(Y))", "mul(G,conj(X))"},
    [VKERN_OP_DIV] = {"div(G,conj(Y))", "neg(mul(div(G,conj(Y)),conj(div(X,Y))))"},
    [VKERN_OP_POW] = {"mul(Y,pow(X,sub(Y,1)))/where(Y,mul(G,conj(A)),0)",
                      "mul(pow(X,Y),log(X))/where(X,mul(G,conj(A)),0)"},
    [VKERN_OP_NEG] = {"neg(G)"},
    [VKERN_OP_SQUARE] = {"mul(mul(G,conj(X)),2)"},
    [VKERN_OP_RECIPROCAL] = {"conj(X)/neg(div(div(G,A),A))"},
    [VKERN_OP_ABS] = {"mul(G,sign(X))"},
    [VKERN_OP_SIGN] = {"complex(0,imag(mul(G,conj(sign(X)))))/where(X,div(A,conj(X)),0)"},
    [VKERN_OP_EXP] = {"mul(G,conj(exp(X)))"},
    [VKERN_OP_LOG] = {"div(G,conj(X))"},
    [VKERN_OP_SQRT] = {"div(mul(G,H),conj(sqrt(X)))"},
    [VKERN_OP_REAL] = {"complex(G,0)"},
    [VKERN_OP_IMAG] = {"complex(0,G)"},
    [VKERN_OP_CONJ] = {"conj(G)"},
    [VKERN_OP_ANGLE] = {"where(X,div(complex(0,G),conj(X)),0)"},
    [VKERN_OP_COMPLEX] = {"real(G)", "imag(G)"},
};

const char *slope_of(const expression *of, const map_step *step, int operand) {
    const bool is_complex =
        step->op == VKERN_OP_COMPLEX ||
        (step->op < COUNT_OF(complex_slopes) && dtype_is_complex(of->types[step->operands[0]]));
    return is_complex ? complex_slopes[step->op][operand] : op_slope(step->op, operand);
}

static vkern_operand hold(part_builder *part, vkern_status status, vkern_array *made) {
    part->status = status == VKERN_OK ? LIST_APPEND(&part->values, made) : status;
    if (part->status != VKERN_OK)
        vkern_array_release(made);
    return OF(part->status == VKERN_OK ? made : NULL);
}

vkern_operand part_apply(part_builder *part, int op, vkern_dtype dtype, vkern_operand *operands) {
    const int arity = op == OP_CAST ? 1 : vkern_op_arity((vkern_op)op);
    bool has_array = false;
    for (int i = 0; i < arity; i++)
        has_array |= !operand_is_scalar(&operands[i]);
    vkern_array *first = NULL, *made = NULL;
    if (part->status == VKERN_OK && !has_array) {
        const vkern_array *like = part->pass->gradient;
        const vkern_status status =
            vkern_full(like->storage->device, operands->dtype ? operands->dtype : like->dtype, 0,
                       NULL, *operands, &first);
        *operands = hold(part, status, first);
    }
    if (part->status != VKERN_OK)
        return OF(NULL);
    const vkern_status status = op == OP_CAST
                                    ? vkern_cast(operands->array, dtype, &made)
                                    : vkern_map((vkern_op)op, operands, (size_t)arity, &made);
    return hold(part, status, made);
}

static vkern_dtype dtype_of(vkern_operand x) {
    return x.array ? x.array->dtype : x.dtype;
}

vkern_operand part_widen(part_builder *part, vkern_operand x) {
    const vkern_dtype dtype = dtype_of(x);
    if (dtype != VKERN_F16 && dtype != VKERN_BF16)
        return x;
    if (!operand_is_scalar(&x))
        return part_apply(part, OP_CAST, VKERN_F32, &x);
    x.dtype = VKERN_F32;
    return x;
}

typedef struct reading {
    part_builder *part;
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

vkern_operand part_along(part_builder *part, const char *slope, vkern_operand gradient,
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

vkern_status part_end(part_builder *part, vkern_operand wanted, vkern_array **result) {
    if (part->status == VKERN_OK && wanted.array)
        part->status = array_share(wanted.array, result);
    for (size_t i = 0; i < part->values.count; i++)
        vkern_array_release(part->values.items[i]);
    free(part->values.items);
    return part->status;
}

vkern_status undo_function(pass *pass, const char *slope, const vkern_array *x) {
    part_builder part = {.pass = pass};
    vkern_operand wide =
        part_along(&part, slope, OF(pass->gradient), (vkern_operand[MAP_MAX_ARITY]){OF(x)});
    vkern_array **result = temporary(&pass->held);
    TRY(part_end(&part, part_apply(&part, OP_CAST, pass->gradient->dtype, &wide), result));
    pass->gradient = *result;
    return VKERN_OK;
}
