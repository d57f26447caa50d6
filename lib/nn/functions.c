/* Dense, which is a product, the start of its weights, and flattening. */
#include "graph/temporaries.h"

#include <math.h>

/* Rows that a view can join are one product. */
static vkern_status dense(temporaries *held, const vkern_array *x, const vkern_array *weight,
                          const vkern_matmul_options *options, vkern_array **out) {
    const layout *given = &x->layout, *w = &weight->layout;
    TRY(array_check_floating("x", x));
    if (given->ndim == 0 || w->ndim != 2 || given->shape[given->ndim - 1] != w->shape[1])
        return FAIL(VKERN_ERROR_SHAPE,
                    "x has shape %s and weight has shape %s; they must be (..., inputs) and "
                    "(outputs, inputs)",
                    text_of_shape(given).text, text_of_shape(w).text);
    if (weight->dtype != x->dtype)
        return FAIL(VKERN_ERROR_DTYPE, "x has type %s, and weight has type %s",
                    vkern_dtype_name(x->dtype), vkern_dtype_name(weight->dtype));
    if (options->bias && options->bias->layout.ndim != 1)
        return FAIL(VKERN_ERROR_SHAPE, "bias has shape %s, and must have one axis",
                    text_of_shape(&options->bias->layout).text);
    if (given->ndim <= 2 || *out || layout_count(given) == 0)
        return vkern_matmul(x, weight, options, out);
    layout shape = *given;
    shape.shape[shape.ndim - 1] = w->shape[0];
    vkern_array **rows = temporary(held);
    TRY(temporary_reshape(held, &x,
                          &(layout){2, {layout_count(given) / w->shape[1], w->shape[1]}, {0}}));
    TRY(vkern_matmul(x, weight, options, rows));
    shape = layout_dense(shape.ndim, shape.shape);
    return array_share_as(*rows, 0, &shape, out);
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
