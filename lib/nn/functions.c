/* Dense, the activations, dropout and batch norm. They are made of public calls, and so a tape
 * differentiates them. */
#include "nn/temporaries.h"

#include "base/sized.h"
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
    return error_in(function, vkern_fuse(expression, operands, count, out));
}

vkern_status vkern_relu(const vkern_array *x, vkern_array **out) {
    return activate(__func__, "where(le(a,s0),s0,a)", OPERANDS(OF(x), REAL(0)), out);
}

/* In this form neither it nor its derivative overflows. */
vkern_status vkern_sigmoid(const vkern_array *x, vkern_array **out) {
    return activate(__func__, "exp(neg(logaddexp(neg(a),s0)))", OPERANDS(OF(x), REAL(0)), out);
}

vkern_status vkern_gelu(const vkern_array *x, vkern_array **out) {
    return activate(__func__, "mul(mul(a,s0),add(erf(mul(a,s1)),s2))",
                    OPERANDS(OF(x), REAL(0.5), REAL(M_SQRT1_2), REAL(1)), out);
}

static vkern_status dropout(temporaries *held, const vkern_array *x, double rate,
                            vkern_generator *generator, vkern_array **out) {
    TRY(array_check_floating("x", x));
    TRY(check_real("rate", rate, 0, 1));
    if (*out)
        TRY(array_check_output(*out, x->storage->device, x->view.dtype, &x->view.layout));
    vkern_array **draws = temporary(held);
    TRY(vkern_random_uniform(generator, VKERN_F32, x->view.layout.ndim, x->shape, draws));
    return vkern_fuse(
        "where(lt(b,s0),s1,mul(a,s2))",
        OPERANDS(OF(x), OF(*draws), REAL(rate), REAL(0), REAL(rate < 1 ? 1 / (1 - rate) : 0)), out);
}

vkern_status vkern_dropout(const vkern_array *x, double rate, vkern_generator *generator,
                           vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__, temporaries_release(&held, dropout(&held, x, rate, generator, out)));
}

enum { MEAN, VARIANCE, WEIGHT, BIAS, PER_CHANNEL };

/* Leaves views that broadcast along the channels of x. */
static vkern_status take_per_channel(temporaries *held, const vkern_array *x,
                                     const vkern_array *given[PER_CHANNEL]) {
    static const char *const names[] = {"mean", "variance", "weight", "bias"};
    const layout *of = &x->view.layout;
    if (of->ndim < 2)
        return FAIL(VKERN_ERROR_SHAPE, "x has shape %s, and must be (N, C, ...)",
                    text_of_shape(of).text);
    for (int i = 0; i < PER_CHANNEL; i++) {
        if (!given[i])
            continue;
        layout along = given[i]->view.layout;
        TRY(array_check_floating(names[i], given[i]));
        if (along.ndim != 1 || along.shape[0] != of->shape[1] ||
            given[i]->storage->device != x->storage->device)
            return FAIL(VKERN_ERROR_SHAPE,
                        "%s has shape %s, and must be on the device of x with an element for each "
                        "channel of its shape %s",
                        names[i], text_of_shape(&along).text, text_of_shape(of).text);
        while (along.ndim < of->ndim)
            along = layout_with_unit_axis(along, along.ndim == 1 ? 1 : 0);
        TRY(temporary_view(held, &given[i], 0, &along));
    }
    return VKERN_OK;
}

static vkern_status normalize(const vkern_array *x, const vkern_array *const with[PER_CHANNEL],
                              double epsilon, vkern_array **out) {
    vkern_operand operands[6] = {REAL(epsilon), OF(x)};
    size_t count = 2;
    for (int i = 0; i < PER_CHANNEL; i++)
        if (with[i])
            operands[count++] = OF(with[i]);
    char text[128] = "";
    text_append(text, sizeof text, "rsqrt(add(c,s0))/mul(sub(a,b),%s)/%s(%s)",
                with[WEIGHT] ? "mul(t0,d)" : "t0", vkern_dtype_name(x->view.dtype),
                !with[BIAS]    ? "t1"
                : with[WEIGHT] ? "add(t1,e)"
                               : "add(t1,d)");
    return vkern_fuse(text, operands, count, out);
}

static vkern_status move_toward(const vkern_array *running, const vkern_array *batch,
                                double momentum, double correction) {
    char text[64] = "";
    text_append(text, sizeof text, "%s(add(mul(a,s0),mul(b,s1)))",
                vkern_dtype_name(running->view.dtype));
    vkern_array *target = (vkern_array *)running;
    vkern_tape_pause();
    const vkern_status status = vkern_fuse(
        text, OPERANDS(OF(running), OF(batch), REAL(1 - momentum), REAL(momentum * correction)),
        &target);
    vkern_tape_resume();
    return status;
}

static vkern_status batch_norm(temporaries *held, const vkern_array *x,
                               const vkern_array *given[PER_CHANNEL],
                               const vkern_batch_norm_options *options, vkern_array **out) {
    TRY(array_check_floating("x", x));
    TRY(check_real("epsilon", options->epsilon, 0, INFINITY));
    TRY(check_real("momentum", options->momentum, 0, 1));
    TRY(take_per_channel(held, x, given));
    if (!options->training)
        return normalize(x, given, options->epsilon, out);
    const layout *of = &x->view.layout;
    const double count = (double)layout_count(of) / (double)of->shape[1];
    if (!(count > 1))
        return FAIL(VKERN_ERROR_SHAPE,
                    "training needs several values for each channel, and x has shape %s",
                    text_of_shape(of).text);
    const vkern_reduce_options others = reducing(((1U << of->ndim) - 1) & ~2U, true);
    vkern_array **mean = temporary(held), **variance = temporary(held);
    TRY(vkern_fuse_reduce(x->view.dtype == VKERN_F64 ? "a" : "f32(a)", OPERANDS(OF(x)), VKERN_MEAN,
                          &others, mean));
    TRY(vkern_fuse_reduce("square(sub(a,b))", OPERANDS(OF(x), OF(*mean)), VKERN_MEAN, &others,
                          variance));
    TRY(normalize(x, (const vkern_array *[]){*mean, *variance, given[WEIGHT], given[BIAS]},
                  options->epsilon, out));
    TRY(move_toward(given[MEAN], *mean, options->momentum, 1));
    return move_toward(given[VARIANCE], *variance, options->momentum, count / (count - 1));
}

vkern_status vkern_batch_norm(const vkern_array *x, vkern_array *mean, vkern_array *variance,
                              const vkern_batch_norm_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(mean);
    REQUIRE_ARGUMENT(variance);
    REQUIRE_ARGUMENT(out);
    vkern_batch_norm_options chosen = VKERN_BATCH_NORM_OPTIONS_INIT;
    TRY(error_in(__func__, sized_read("options", options,
                                      SIZE_THROUGH(vkern_batch_norm_options, training), &chosen)));
    const vkern_array *given[] = {mean, variance, chosen.weight, chosen.bias};
    temporaries held = {0};
    return error_in(__func__,
                    temporaries_release(&held, batch_norm(&held, x, given, &chosen, out)));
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
