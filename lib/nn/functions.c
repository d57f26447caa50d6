/* Dense and the activations. They are made of public calls, and so a tape differentiates them. */
#include "graph/temporaries.h"

#include "ops/observer.h"
#include <math.h>

/* Rows that a view can join are one product. */
static vkern_status dense(temporaries *held, const vkern_array *x, const vkern_array *weight,
                          const vkern_matmul_options *options, vkern_array **out) {
    const layout *given = &x->view.layout, *w = &weight->view.layout;
    TRY(array_check_floating("x", x));
    if (given->ndim == 0 || w->ndim != 2 || given->shape[given->ndim - 1] != w->shape[1])
        return FAIL(VKERN_ERROR_SHAPE,
                    "x has shape %s and weight has shape %s; they must be (..., inputs) and "
                    "(outputs, inputs)",
                    text_of_shape(given).text, text_of_shape(w).text);
    if (weight->view.dtype != x->view.dtype)
        return FAIL(VKERN_ERROR_DTYPE, "x has type %s, and weight has type %s",
                    vkern_dtype_name(x->view.dtype), vkern_dtype_name(weight->view.dtype));
    if (options->bias && options->bias->view.layout.ndim != 1)
        return FAIL(VKERN_ERROR_SHAPE, "bias has shape %s, and must have one axis",
                    text_of_shape(&options->bias->view.layout).text);
    if (given->ndim <= 2 || *out || layout_count(given) == 0)
        return vkern_matmul(x, weight, options, out);
    layout shape = *given;
    shape.shape[shape.ndim - 1] = w->shape[0];
    vkern_array **rows = temporary(held);
    TRY(temporary_reshape(held, &x,
                          &(layout){2, {layout_count(given) / w->shape[1], w->shape[1]}, {0}}));
    TRY(vkern_matmul(x, weight, options, rows));
    view result = (*rows)->view;
    result.layout = layout_dense(shape.ndim, shape.shape);
    return array_share((*rows)->storage, &result, out);
}

vkern_status vkern_dense(const vkern_array *x, const vkern_array *weight, const vkern_array *bias,
                         vkern_activation activation, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(out);
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.transpose_b = 1;
    options.bias = bias;
    options.activation = activation;
    temporaries held = {0};
    return error_in(__func__, temporaries_release(&held, dense(&held, x, weight, &options, out)));
}

static vkern_status activate(const char *function, const char *expression,
                             const vkern_operand *operands, size_t count, vkern_array **out) {
    if (!operands[0].array || !out)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: %s is NULL", function, out ? "x" : "out");
    TRY(error_in(function, array_check_floating("x", operands[0].array)));
    const short_text typed = widening(expression, operands[0].array->view.dtype);
    return error_in(function, vkern_fuse(typed.text, operands, count, out));
}

/* A tape hears of it as an operation with a rule of its own. */
static vkern_status activate_whole(const char *function, operation_kind kind,
                                   const char *expression, const vkern_array *x, double scalar,
                                   vkern_array **out) {
    vkern_tape_pause();
    const vkern_status status = activate(function, expression, OPERANDS(OF(x), REAL(scalar)), out);
    vkern_tape_resume();
    TRY(status);
    observe_whole(*out, &(operation){.kind = kind, .function = function, .inputs = {x}});
    return VKERN_OK;
}

/* Its rule keeps its result, which the next layer keeps anyway. */
vkern_status vkern_relu(const vkern_array *x, vkern_array **out) {
    return activate_whole(__func__, OPERATION_RELU, "where(le(a,s0),s0,a)", x, 0, out);
}

/* In this form nothing overflows or cancels. */
vkern_status vkern_sigmoid(const vkern_array *x, vkern_array **out) {
    return activate_whole(__func__, OPERATION_SIGMOID,
                          "exp(neg(abs(WIDE(a))))/OWN(div(where(signbit(a),t0,s0),add(t0,s0)))", x,
                          1, out);
}

vkern_status vkern_gelu(const vkern_array *x, vkern_array **out) {
    return activate(__func__, "gelu(a)", OPERANDS(OF(x)), out);
}

vkern_status vkern_he_normal(vkern_generator *generator, size_t fan_in, vkern_array *array) {
    REQUIRE_ARGUMENT(array);
    if (fan_in == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: fan_in is 0", __func__);
    vkern_normal_options options = VKERN_NORMAL_OPTIONS_INIT;
    options.stddev = sqrt(2 / (double)fan_in);
    return error_in(__func__,
                    vkern_random_normal(generator, array->view.dtype, array->view.layout.ndim,
                                        array->shape, &options, &array));
}
