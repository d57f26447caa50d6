/* Dense, which is a product, the start of its weights, and flattening. */
#include "ops/quantized.h"

#include "ops/autocast.h"
#include <math.h>

/* A weight as a product takes it. */
typedef struct factor {
    const vkern_array *elements, *scales; /* The second is NULL unless they are codes. */
    layout shape;
} factor;

static vkern_status multiply(const char *function, const vkern_array *x, const factor *weight,
                             const vkern_matmul_options *options, vkern_array **out) {
    return weight->elements->dtype == x->dtype
               ? vkern_matmul(x, weight->elements, options, out)
               : narrow_dense(function, x, weight->elements, weight->scales, options, out);
}

static vkern_status check_dense(const vkern_array *x, const factor *weight,
                                const vkern_array *bias) {
    const layout *given = &x->layout, *w = &weight->shape;
    const vkern_dtype dtype = weight->elements->dtype;
    TRY(array_check_floating("x", x));
    if (given->ndim == 0 || w->ndim != 2 || given->shape[given->ndim - 1] != w->shape[1])
        return FAIL(VKERN_ERROR_SHAPE,
                    "x has shape %s and weight has shape %s; they must be (..., inputs) and "
                    "(outputs, inputs)",
                    text_of_shape(given).text, text_of_shape(w).text);
    if (!weight->scales && dtype != x->dtype && dtype_widened(dtype) != x->dtype)
        return FAIL(VKERN_ERROR_DTYPE, "x has type %s, and weight has type %s",
                    vkern_dtype_name(x->dtype), vkern_dtype_name(dtype));
    if (bias && bias->layout.ndim != 1)
        return FAIL(VKERN_ERROR_SHAPE, "bias has shape %s, and must have one axis",
                    text_of_shape(&bias->layout).text);
    return VKERN_OK;
}

/* Rows that a view can join are one product. */
static vkern_status dense(const char *function, temporaries *held, const vkern_array *x,
                          const factor *weight, const vkern_matmul_options *options,
                          vkern_array **out) {
    TRY(check_dense(x, weight, options->bias));
    layout shape = x->layout;
    if (shape.ndim <= 2 ||
        (weight->elements->dtype == x->dtype && (*out || layout_count(&shape) == 0)))
        return multiply(function, x, weight, options, out);
    const layout batches = layout_without_axis(shape, shape.ndim - 1);
    shape.shape[shape.ndim - 1] = weight->shape.shape[0];
    vkern_array **rows = temporary(held);
    TRY(temporary_reshape(held, &x,
                          &(layout){2, {layout_count(&batches), weight->shape.shape[1]}, {0}}));
    TRY(multiply(function, x, weight, options, rows));
    shape = layout_dense(shape.ndim, shape.shape);
    const vkern_array *y = *rows;
    TRY(temporary_view(held, &y, 0, &shape));
    return pass_on(y, out);
}

static vkern_status call_dense(const char *function, const vkern_array *x, const factor *weight,
                               const vkern_array *bias, vkern_activation activation,
                               vkern_array **out) {
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.transpose_b = 1;
    options.bias = bias;
    options.activation = activation;
    temporaries held = {0};
    factor narrow = *weight;
    vkern_status status = autocast_operand(&held, *out, &x);
    if (status == VKERN_OK && x->dtype != VKERN_F64)
        status = autocast_operand(&held, *out, &narrow.elements);
    if (status == VKERN_OK)
        status = dense(function, &held, x, &narrow, &options, out);
    return error_in(function, temporaries_release(&held, status));
}

vkern_status vkern_dense(const vkern_array *x, const vkern_array *weight, const vkern_array *bias,
                         vkern_activation activation, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(out);
    return call_dense(__func__, x, &(factor){weight, NULL, weight->layout}, bias, activation, out);
}

vkern_status vkern_quantized_dense(const vkern_array *x, const vkern_quantized *weight,
                                   const vkern_array *bias, vkern_activation activation,
                                   vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(out);
    factor codes = {weight->of[QUANTIZED_CODES], weight->of[QUANTIZED_SCALES],
                    weight->of[QUANTIZED_TEMPLATE]->layout};
    codes.shape.shape[0] = codes.elements->layout.shape[0];
    return call_dense(__func__, x, &codes, bias, activation, out);
}

vkern_status vkern_he_normal(vkern_generator *generator, size_t fan_in, vkern_array *array) {
    REQUIRE_ARGUMENT(array);
    if (fan_in == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: fan_in is 0", __func__);
    vkern_normal_options options = VKERN_NORMAL_OPTIONS_INIT;
    options.stddev = sqrt(2 / (double)fan_in);
    return error_in(__func__, vkern_random_normal(generator, array->dtype, array->layout.ndim,
                                                  array->shape, &options, &array));
}

static vkern_status flatten(temporaries *held, const vkern_array *x, vkern_array **out) {
    const layout *of = &x->layout;
    if (of->ndim == 0)
        return FAIL(VKERN_ERROR_SHAPE, "x has no first axis to keep");
    const layout rest = layout_dense(of->ndim - 1, of->shape + 1);
    TRY(temporary_reshape(held, &x, &(layout){2, {of->shape[0], layout_count(&rest)}, {0}}));
    return pass_on(x, out);
}

vkern_status vkern_flatten(const vkern_array *x, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__, temporaries_release(&held, flatten(&held, x, out)));
}
