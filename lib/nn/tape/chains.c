/* The derivatives of elementwise chains and of their reductions.
 *
 * Only a chain's inputs are kept. Each one's part is built of lazies, with the values that it needs
 * computed again, and so it usually runs as one kernel. */
#include "nn/tape/tape.h"

#include "ops/map/recipe.h"
#include "ops/reduce/reduce.h"
#include <math.h>

/* What each operand gets, where G is the step's gradient, X, Y and Z are its operands, and R is its
 * result. Digits are numbers, and so are the letters of `constants`. Steps that are not here are
 * flat wherever they have a slope. */
static const char *const slopes[OP_LAST_PUBLIC + 1][MAP_MAX_ARITY] = {
    [VKERN_OP_ADD] = {"G", "G"},
    [VKERN_OP_SUB] = {"G", "neg(G)"},
    [VKERN_OP_MUL] = {"mul(G,Y)", "mul(G,X)"},
    [VKERN_OP_DIV] = {"div(G,Y)", "neg(div(mul(G,R),Y))"},
    [VKERN_OP_POW] = {"where(eq(Y,0),0,mul(mul(G,Y),pow(X,sub(Y,1))))",
                      "where(eq(X,0),0,mul(mul(G,R),log(X)))"},
    [VKERN_OP_MOD] = {"G", "neg(mul(G,floordiv(X,Y)))"},
    [VKERN_OP_NEG] = {"neg(G)"},
    [VKERN_OP_SQUARE] = {"mul(mul(G,X),2)"},
    [VKERN_OP_RECIPROCAL] = {"neg(mul(G,square(R)))"},
    [VKERN_OP_ABS] = {"mul(G,sign(X))"},
    [VKERN_OP_COPYSIGN] = {"mul(mul(G,sign(X)),sign(R))"},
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
    [VKERN_OP_TAN] = {"mul(G,add(square(R),1))"},
    [VKERN_OP_ASIN] = {"mul(G,rsqrt(mul(sub(1,X),add(1,X))))"},
    [VKERN_OP_ACOS] = {"neg(mul(G,rsqrt(mul(sub(1,X),add(1,X)))))"},
    [VKERN_OP_ATAN] = {"div(G,add(square(X),1))"},
    [VKERN_OP_ATAN2] = {"div(mul(G,div(Y,hypot(X,Y))),hypot(X,Y))",
                        "neg(div(mul(G,div(X,hypot(X,Y))),hypot(X,Y)))"},
    [VKERN_OP_SINH] = {"mul(G,cosh(X))"},
    [VKERN_OP_COSH] = {"mul(G,sinh(X))"},
    [VKERN_OP_TANH] = {"mul(G,sub(1,square(R)))"},
    [VKERN_OP_ASINH] = {"div(G,hypot(X,1))"},
    [VKERN_OP_ACOSH] = {"mul(mul(G,rsqrt(sub(X,1))),rsqrt(add(X,1)))"},
    [VKERN_OP_ATANH] = {"div(G,mul(sub(1,X),add(1,X)))"},
    [VKERN_OP_EXP] = {"mul(G,R)"},
    [VKERN_OP_EXP2] = {"mul(mul(G,R),L)"},
    [VKERN_OP_EXPM1] = {"mul(G,exp(X))"},
    [VKERN_OP_LOG] = {"div(G,X)"},
    [VKERN_OP_LOG2] = {"div(div(G,X),L)"},
    [VKERN_OP_LOG10] = {"div(div(G,X),T)"},
    [VKERN_OP_LOG1P] = {"div(G,add(X,1))"},
    [VKERN_OP_LOGADDEXP] = {"div(G,add(exp(sub(Y,X)),1))", "div(G,add(exp(sub(X,Y)),1))"},
    [VKERN_OP_SQRT] = {"div(mul(G,H),R)"},
    [VKERN_OP_RSQRT] = {"neg(div(mul(mul(G,H),R),X))"},
    [VKERN_OP_HYPOT] = {"mul(G,div(X,R))", "mul(G,div(Y,R))"},
    [VKERN_OP_ERF] = {"mul(mul(G,exp(neg(square(X)))),P)"},
};

static const char constant_letters[] = "HLTP";
static const double constants[] = {0.5, M_LN2, M_LN10, M_2_SQRTPI};

static const char *slope_of(const map_step *step, int operand) {
    return step->op == OP_CAST ? "G" : step->op > OP_LAST_PUBLIC ? NULL : slopes[step->op][operand];
}

/* A bit for each floating register that varies with these inputs. */
static uint64_t varying_with(const expression *of, uint64_t inputs) {
    for (int i = 0; i < of->step_count; i++)
        for (int j = 0; j < step_arity(&of->steps[i]); j++)
            if (inputs >> of->steps[i].operands[j] & 1 && slope_of(&of->steps[i], j) &&
                dtype_is_floating((vkern_dtype)of->types[FIRST_STEP_REGISTER + i]))
                inputs |= UINT64_C(1) << (FIRST_STEP_REGISTER + i);
    return inputs;
}

static bool is_linear(const entry *entry) {
    const vkern_reduction reduction = entry->details.chain.reduction;
    return entry->kind == OPERATION_CHAIN || reduction == VKERN_SUM || reduction == VKERN_MEAN;
}

unsigned chain_keeps(const entry *entry) {
    const expression *of = &entry->details.chain.steps;
    uint64_t followed = 0, read = is_linear(entry) ? 0 : UINT64_C(1) << of->result;
    for (int i = 0; i < of->input_count; i++)
        followed |= (uint64_t)place_is_followed(&entry->inputs[i]) << i;
    const uint64_t varying = varying_with(of, followed);
    for (int i = of->step_count - 1; i >= 0; i--) {
        const map_step *step = &of->steps[i];
        bool is_computed = read >> (FIRST_STEP_REGISTER + i) & 1;
        for (int j = 0; j < step_arity(step); j++)
            for (const char *at = varying >> step->operands[j] & 1 ? slope_of(step, j) : NULL;
                 at && *at; at++) {
                is_computed |= *at == 'R';
                if (*at >= 'X' && *at <= 'Z')
                    read |= UINT64_C(1) << step->operands[*at - 'X'];
            }
        for (int j = 0; is_computed && j < step_arity(step); j++)
            read |= UINT64_C(1) << step->operands[j];
    }
    return (unsigned)(read % KEEPS_RESULT);
}

/* Builds one input's part. After a failure, building does nothing. An operand of no kind is a value
 * that has not been asked for, or a gradient of zero. */
typedef struct deriver {
    pass *pass;
    const chain_details *chain;
    vkern_status status;
    LIST_OF(vkern_lazy *) lazies;
    vkern_operand values[MAP_REGISTERS], gradients[MAP_REGISTERS];
} deriver;

static vkern_operand hold(deriver *of, vkern_status status, vkern_lazy *made) {
    of->status = status == VKERN_OK ? LIST_APPEND(&of->lazies, made) : status;
    if (of->status != VKERN_OK)
        vkern_lazy_release(made);
    return vkern_of_lazy(of->status == VKERN_OK ? made : NULL);
}

/* A lazy needs an array among its operands. */
static vkern_status store_scalar(deriver *of, vkern_operand *scalar, vkern_array **stored) {
    const vkern_dtype dtype = scalar->dtype ? scalar->dtype : of->pass->gradient->view.dtype;
    TRY(vkern_array_create(of->pass->gradient->storage->device, dtype, 0, NULL, stored));
    TRY(vkern_assign(*scalar, *stored));
    *scalar = OF(*stored);
    return VKERN_OK;
}

/* OP_CAST goes to `dtype`. */
static vkern_operand apply(deriver *of, int op, vkern_dtype dtype, vkern_operand *operands) {
    if (of->status != VKERN_OK)
        return vkern_of_lazy(NULL);
    const int arity = op == OP_CAST ? 1 : vkern_op_arity((vkern_op)op);
    bool has_array = false;
    for (int i = 0; i < arity; i++)
        has_array |= !operand_is_scalar(&operands[i]);
    vkern_array *stored = NULL;
    vkern_lazy *made = NULL;
    vkern_status status = has_array ? VKERN_OK : store_scalar(of, operands, &stored);
    if (status == VKERN_OK)
        status = op == OP_CAST ? vkern_lazy_cast(operands[0], dtype, &made)
                               : vkern_lazy_map((vkern_op)op, operands, (size_t)arity, &made);
    vkern_array_release(stored);
    return hold(of, status, made);
}

static vkern_operand scalar_at(const chain_details *chain, int at) {
    const vkern_dtype dtype = (vkern_dtype)chain->steps.types[at];
    const uint64_t bits = chain->scalars[at - FIRST_SCALAR_REGISTER].bits;
    vkern_operand value =
        dtype_is_floating(dtype)
            ? REAL(dtype_decode(dtype, (uint32_t[]){(uint32_t)bits, (uint32_t)(bits >> 32)}))
            : vkern_of_integer((int64_t)bits);
    value.dtype = dtype;
    return value;
}

static vkern_operand value_at(deriver *of, int at) {
    if (at < FIRST_SCALAR_REGISTER)
        return OF(of->pass->entry->inputs[at].kept);
    if (at < FIRST_STEP_REGISTER)
        return scalar_at(of->chain, at);
    if (!of->values[at].kind) {
        const map_step *step = &of->chain->steps.steps[at - FIRST_STEP_REGISTER];
        vkern_operand operands[MAP_MAX_ARITY] = {0};
        for (int i = 0; i < step_arity(step); i++)
            operands[i] = value_at(of, step->operands[i]);
        of->values[at] = apply(of, step->op, (vkern_dtype)of->chain->steps.types[at], operands);
    }
    return of->values[at];
}

/* Reads one term of a slope of the step in register `at`. */
static vkern_operand evaluate(deriver *of, int at, const char **text) {
    const size_t length = strcspn(*text, "(,)");
    char name[16] = "";
    memcpy(name, *text, length);
    *text += length;
    if (**text == '(') {
        vkern_operand operands[MAP_MAX_ARITY] = {0};
        for (int i = 0; *(*text)++ != ')'; i++)
            operands[i] = evaluate(of, at, text);
        return apply(of, op_named(name), 0, operands);
    }
    const map_step *step = &of->chain->steps.steps[at - FIRST_STEP_REGISTER];
    const char *constant = strchr(constant_letters, name[0]);
    return constant                 ? REAL(constants[constant - constant_letters])
           : text_is_digit(name[0]) ? REAL(name[0] - '0')
           : name[0] == 'G'         ? of->gradients[at]
                            : value_at(of, name[0] == 'R' ? at : step->operands[name[0] - 'X']);
}

static void go_back(deriver *of, int input) {
    const expression *steps = &of->chain->steps;
    const uint64_t varying = varying_with(steps, UINT64_C(1) << input);
    for (int at = FIRST_STEP_REGISTER + steps->step_count - 1; at >= FIRST_STEP_REGISTER; at--) {
        const map_step *step = &steps->steps[at - FIRST_STEP_REGISTER];
        for (int i = 0; of->gradients[at].kind && i < step_arity(step); i++) {
            const int operand = step->operands[i];
            const char *slope = slope_of(step, i);
            if (!slope || !(varying >> operand & 1))
                continue;
            vkern_operand part = evaluate(of, at, &slope), *sum = &of->gradients[operand];
            if (step->op == OP_CAST)
                part = apply(of, OP_CAST, (vkern_dtype)steps->types[operand], &part);
            *sum = sum->kind ? apply(of, VKERN_OP_ADD, 0, (vkern_operand[]){*sum, part}) : part;
        }
    }
}

static vkern_status end(deriver *of, const vkern_lazy *spared) {
    size_t kept = 0;
    for (size_t i = 0; i < of->lazies.count; i++)
        if (of->lazies.items[i] == spared)
            of->lazies.items[kept++] = of->lazies.items[i];
        else
            vkern_lazy_release(of->lazies.items[i]);
    of->lazies.count = kept;
    if (!spared)
        free(of->lazies.items);
    return of->status;
}

/* `scale` multiplies the gradient of the elements. */
static vkern_status derive_input(pass *pass, int input, const vkern_array *of_elements,
                                 double scale) {
    deriver of = {.pass = pass, .chain = &pass->entry->details.chain};
    vkern_operand scaled[] = {OF(of_elements), REAL(scale)};
    of.gradients[of.chain->steps.result] =
        scale == 1 ? scaled[0] : apply(&of, VKERN_OP_MUL, 0, scaled);
    go_back(&of, input);
    const vkern_operand part = of.gradients[input];
    /* Lazies that are still held would be stored when something near them is written. */
    if (part.lazy)
        end(&of, part.lazy);
    if (of.status == VKERN_OK && part.kind)
        of.status = pass_give(pass, &pass->entry->inputs[input], part);
    return end(&of, NULL);
}

static vkern_status compute_elements(pass *pass, vkern_array **elements) {
    deriver of = {.pass = pass, .chain = &pass->entry->details.chain};
    const vkern_operand value = value_at(&of, of.chain->steps.result);
    if (of.status == VKERN_OK)
        of.status = value.lazy ? vkern_lazy_compute(value.lazy, elements)
                               : array_share(value.array->storage, &value.array->view, elements);
    return end(&of, NULL);
}

/* The gradient of the elements of a reduction that is not linear, from that of its result. */
static vkern_status spread(pass *pass, double count, const vkern_array **gradient) {
    const chain_details *chain = &pass->entry->details.chain;
    vkern_reduce_options axes = reducing(chain->axes, true);
    vkern_array **elements = temporary(&pass->held), **first = temporary(&pass->held);
    vkern_array **second = temporary(&pass->held), **result = temporary(&pass->held);
    TRY(compute_elements(pass, elements));
    const vkern_operand x = OF(*elements), g = OF(*gradient), zero = REAL(0);
    if (chain->reduction == VKERN_PROD) {
        /* With one zero among the factors only that has a slope, and with more, none has. */
        TRY(vkern_fuse_reduce("eq(a,s0)", OPERANDS(x, zero), VKERN_SUM, &axes, first));
        TRY(vkern_fuse_reduce("where(eq(a,s0),s1,a)", OPERANDS(x, zero, REAL(1)), VKERN_PROD, &axes,
                              second));
        TRY(vkern_fuse("eq(a,s0)/where(eq(b,t0),mul(d,where(t0,c,div(c,a))),s1)",
                       OPERANDS(x, OF(*first), OF(*second), g, zero, zero), result));
    } else if (reduction_seeks_extreme(chain->reduction)) {
        /* Ties share it. */
        TRY(vkern_reduce(*elements, chain->reduction, &axes, first));
        TRY(vkern_fuse_reduce("f32(or(eq(a,b),isnan(a)))", OPERANDS(x, OF(*first)), VKERN_SUM,
                              &axes, second));
        TRY(vkern_fuse("where(or(eq(a,b),isnan(a)),div(d,c),s0)",
                       OPERANDS(x, OF(*first), OF(*second), g, zero), result));
    } else {
        const vkern_operand share = REAL(1 / (count - chain->correction));
        TRY(vkern_reduce(*elements, VKERN_MEAN, &axes, first));
        axes.correction = chain->correction;
        if (chain->reduction == VKERN_STD)
            TRY(vkern_reduce(*elements, VKERN_STD, &axes, second));
        TRY(*second ? vkern_fuse("where(eq(d,s1),s1,div(mul(mul(sub(a,b),c),s0),d))",
                                 OPERANDS(x, OF(*first), g, OF(*second), share, zero), result)
                    : vkern_fuse("mul(mul(sub(a,b),add(c,c)),s0)",
                                 OPERANDS(x, OF(*first), g, share), result));
    }
    *gradient = *result;
    return VKERN_OK;
}

/* Leaves the gradient in the shape of the elements, to be multiplied by *scale. */
static vkern_status undo_reduction(pass *pass, const vkern_array **gradient, double *scale) {
    const chain_details *chain = &pass->entry->details.chain;
    layout shape = {0};
    for (int i = 0; i < chain->steps.input_count; i++)
        TRY(layout_broadcast_into(&shape, &pass->entry->inputs[i].layout));
    layout reduced = reduce_result_shape(&shape, chain->axes, true);
    /* A share of one in many would have few digits in 16 bits. */
    TRY(temporary_cast(&pass->held, gradient, dtype_widened((*gradient)->view.dtype)));
    if (layout_count(&(*gradient)->view.layout) != layout_count(&reduced)) { /* rebroadcast */
        const vkern_reduce_options axes = reducing(chain->axes, true);
        vkern_array **sum = temporary(&pass->held);
        TRY(vkern_reduce(*gradient, VKERN_SUM, &axes, sum));
        *gradient = *sum;
    }
    TRY(temporary_reshape(&pass->held, gradient, &reduced));
    const double count = (double)layout_count(&shape) / (double)layout_count(&reduced);
    if (!is_linear(pass->entry))
        return spread(pass, count, gradient);
    *scale = chain->reduction == VKERN_MEAN ? 1 / count : 1;
    layout_broadcast(&(*gradient)->view.layout, &shape, &shape);
    return temporary_view(&pass->held, gradient, 0, &shape);
}

vkern_status derive_chain(pass *pass) {
    const expression *steps = &pass->entry->details.chain.steps;
    for (int at = 0; at < MAP_REGISTERS; at++)
        if (dtype_is_complex((vkern_dtype)steps->types[at]))
            return FAIL(VKERN_ERROR_ARGUMENT, "the target depends on a source through complex "
                                              "numbers, which have no derivative");
    const vkern_array *gradient = pass->gradient;
    double scale = 1;
    if (pass->entry->kind == OPERATION_REDUCE)
        TRY(undo_reduction(pass, &gradient, &scale));
    for (int input = 0; input < steps->input_count; input++)
        if (pass_wants(pass, &pass->entry->inputs[input]))
            TRY(derive_input(pass, input, gradient, scale));
    return VKERN_OK;
}
