#include "ops/slopes.h"

#include "ops/recipe.h"
#include <float.h>
#include <math.h>

const char sigmoid_slope[] = "exp(neg(abs(X)))/mul(G,div(A,square(add(A,1))))";

static const char constant_letters[] = "HLTPQ";
static const double constants[] = {0.5, M_LN2, M_LN10, M_2_SQRTPI, M_SQRT1_2};

const char *slope_of(const map_step *step, int operand) {
    return op_slope(step->op, operand);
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
