/* Activations, alone and after a product. */
#include "ops/slopes.h"

vkern_status activation_check(vkern_activation activation) {
    if ((unsigned)activation > VKERN_ACTIVATION_GELU)
        return FAIL(VKERN_ERROR_ARGUMENT, "activation %d is not a vkern_activation",
                    (int)activation);
    return VKERN_OK;
}

vkern_status activation_apply(vkern_activation activation, const vkern_array *x,
                              vkern_array **out) {
    if (!activation)
        return pass_on(x, out);
    return activation == VKERN_ACTIVATION_RELU ? vkern_relu(x, out) : vkern_gelu(x, out);
}

/* Each factor is needed for the other's part. GELU's argument is computed again. */
unsigned product_keeps(const node *product, vkern_activation activation) {
    if (activation == VKERN_ACTIVATION_GELU)
        return KEEPS_RESULT - 1;
    return (product->inputs[PRODUCT_FIRST].is_followed ? KEEPS_SECOND : 0) |
           (product->inputs[PRODUCT_SECOND].is_followed ? KEEPS_FIRST : 0) |
           (activation ? KEEPS_RESULT : 0);
}

vkern_status activation_undo(pass *pass, vkern_activation activation, const vkern_array *argument) {
    if (activation != VKERN_ACTIVATION_RELU)
        return activation ? undo_function(pass, op_slope(VKERN_OP_GELU, 0), argument) : VKERN_OK;
    vkern_array **made = temporary(&pass->held);
    TRY(vkern_fuse("where(le(b,s0),s0,a)",
                   OPERANDS(OF(pass->gradient), OF(kept(pass->result)), REAL(0)), made));
    pass->gradient = *made;
    return VKERN_OK;
}

static vkern_status derive_relu(pass *pass) {
    TRY(activation_undo(pass, VKERN_ACTIVATION_RELU, NULL));
    return pass_give(pass, pass->inputs, pass->gradient);
}

#define ACTIVATION_DEFINITION                                                                      \
    .fusion = FUSES_ELEMENTWISE, .infer = infer_elementwise, .lower = lower_elementwise,           \
    .expand = expand_elementwise

/* It keeps its result, which the next layer keeps anyway. */
const definition relu_definition = {.name = "relu",
                                    ACTIVATION_DEFINITION,
                                    .rewrite = rewrite_elementwise,
                                    .gradient = derive_relu,
                                    .keeps = KEEPS_RESULT};

static vkern_status derive_sigmoid(pass *pass) {
    TRY(undo_function(pass, sigmoid_slope, kept(pass->inputs)));
    return pass_give(pass, pass->inputs, pass->gradient);
}

const definition sigmoid_definition = {
    .name = "sigmoid", ACTIVATION_DEFINITION, .gradient = derive_sigmoid, .keeps = KEEPS_FIRST};

/* C is the sigmoid, and D is what that lacks of 1. */
static const char silu_slope[] = "exp(neg(abs(X)))/add(A,1)/div(where(signbit(X),A,1),B)/"
                                 "div(where(signbit(X),1,A),B)/"
                                 "mul(G,where(A,mul(C,add(mul(X,D),1)),gt(X,0)))";

static vkern_status derive_silu(pass *pass) {
    TRY(undo_function(pass, silu_slope, kept(pass->inputs)));
    return pass_give(pass, pass->inputs, pass->gradient);
}

const definition silu_definition = {
    .name = "silu", ACTIVATION_DEFINITION, .gradient = derive_silu, .keeps = KEEPS_FIRST};

static vkern_status activate(const char *function, const definition *kind, const char *expression,
                             const vkern_operand *operands, size_t count, vkern_array **out) {
    if (!operands[0].array || !out)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: %s is NULL", function, out ? "x" : "out");
    TRY(error_in(function, array_check_floating("x", operands[0].array)));
    const short_text typed = widening(expression, operands[0].array->dtype);
    return recipe_call(&(recipe){.text = typed.text, .operands = operands, .count = count},
                       (call){function, kind, .outputs = out});
}

vkern_status vkern_relu(const vkern_array *x, vkern_array **out) {
    return activate(__func__, &relu_definition, "where(le(a,s0),s0,a)", OPERANDS(OF(x), REAL(0)),
                    out);
}

/* In this form nothing overflows or cancels. */
vkern_status vkern_sigmoid(const vkern_array *x, vkern_array **out) {
    return activate(__func__, &sigmoid_definition,
                    "exp(neg(abs(WIDE(a))))/OWN(div(where(signbit(a),t0,s0),add(t0,s0)))",
                    OPERANDS(OF(x), REAL(1)), out);
}

/* t1 is the root of exp(-|x|), which alone would vanish before the result does. The lower bound
 * keeps -inf from meeting 0. */
vkern_status vkern_silu(const vkern_array *x, vkern_array **out) {
    return activate(
        __func__, &silu_definition,
        "WIDE(a)/exp(mul(abs(t0),s1))/"
        "OWN(div(where(signbit(a),mul(mul(maximum(t0,s2),t1),t1),t0),add(square(t1),s0)))",
        OPERANDS(OF(x), REAL(1), REAL(-0.5), REAL(-2000)), out);
}

vkern_status vkern_gelu(const vkern_array *x, vkern_array **out) {
    return activate(__func__, &map_definition, "gelu(a)", OPERANDS(OF(x)), out);
}
