/* The public call that multiplies matrices: its arguments, and NumPy's rules for their shapes. */
#include "kernels/matmul/views.h"

#include "base/numbers.h"
#include "base/sized.h"
#include <inttypes.h>

/* Gives a layout of the result's shape the axes that vectors took from it. */
static layout as_matrices(layout of, const vkern_array *a, const vkern_array *b) {
    if (b->view.layout.ndim == 1)
        of = layout_with_unit_axis(of, 0);
    return a->view.layout.ndim == 1 ? layout_with_unit_axis(of, 1) : of;
}

static vkern_status check_options(const vkern_matmul_options *options, const vkern_array *out) {
    if ((unsigned)options->activation > VKERN_ACTIVATION_GELU)
        return FAIL(VKERN_ERROR_ARGUMENT, "activation %d is not a vkern_activation",
                    (int)options->activation);
    if ((unsigned)options->precision > VKERN_PRECISION_SPLIT)
        return FAIL(VKERN_ERROR_ARGUMENT, "precision %d is not a vkern_precision",
                    (int)options->precision);
    if (options->beta != 0 && !out)
        return FAIL(VKERN_ERROR_ARGUMENT, "beta is not 0, so out must be an existing array");
    return VKERN_OK;
}

static vkern_status check_type(vkern_dtype dtype, const vkern_matmul_options *options) {
    if (options->activation && !dtype_is_floating(dtype))
        return FAIL(VKERN_ERROR_DTYPE,
                    "an activation needs a real floating type, and a has type %s",
                    vkern_dtype_name(dtype));
    if (dtype_kind_of(dtype) >= KIND_REAL)
        return matmul_check_type(dtype_real(dtype), options->precision);
    if (options->alpha != 1 || options->beta != 0 || options->bias || options->precision)
        return FAIL(VKERN_ERROR_DTYPE, "a product in %s takes no alpha, beta, bias or precision",
                    vkern_dtype_name(dtype));
    return VKERN_OK;
}

static vkern_status take_input(const char *name, const vkern_array *array, bool transpose,
                               int vector_axes_after, view *input) {
    *input = array->view;
    if (input->layout.ndim == 0)
        return FAIL(VKERN_ERROR_SHAPE, "%s has shape (), and needs at least 1 axis", name);
    if (input->layout.ndim == 1)
        input->layout = layout_with_unit_axis(input->layout, vector_axes_after);
    else if (transpose)
        input->layout = matrices_transposed(&input->layout);
    return VKERN_OK;
}

static vkern_status find_result_shape(const vkern_array *a, const vkern_array *b,
                                      const matmul_views *views, layout *shape) {
    const layout *left = &views->of[MATRIX_A].layout, *right = &views->of[MATRIX_B].layout;
    const layout *a_shape = a->view.layout.ndim == 1 ? &a->view.layout : left;
    const layout *b_shape = b->view.layout.ndim == 1 ? &b->view.layout : right;
    if (columns_of(left) != rows_of(right))
        return FAIL(VKERN_ERROR_SHAPE,
                    "the inner sizes differ, %" PRId64 " and %" PRId64
                    ": after any transposes, a has shape %s and b has shape %s",
                    columns_of(left), rows_of(right), text_of_shape(a_shape).text,
                    text_of_shape(b_shape).text);
    const layout a_batches = batches_of(left), b_batches = batches_of(right);
    if (!layouts_common_shape(&a_batches, &b_batches, shape))
        return FAIL(VKERN_ERROR_SHAPE,
                    "the batches do not broadcast: a has shape %s and b has shape %s",
                    text_of_shape(a_shape).text, text_of_shape(b_shape).text);
    if (a_shape->ndim > 1)
        shape->shape[shape->ndim++] = rows_of(left);
    if (b_shape->ndim > 1)
        shape->shape[shape->ndim++] = columns_of(right);
    return VKERN_OK;
}

/* Leaves the bias in the result's shape. */
static vkern_status take_bias(const encoder *encoder, const vkern_array *bias, vkern_dtype operands,
                              const layout *shape, view *taken) {
    *taken = bias->view;
    TRY(call_check_input(encoder, "bias", bias, taken->dtype));
    TRY(matmul_check_wider_type("bias", operands, taken->dtype));
    if (!layout_broadcast(&bias->view.layout, shape, &taken->layout))
        return FAIL(VKERN_ERROR_SHAPE,
                    "bias has shape %s, which does not broadcast to the result's %s",
                    text_of_shape(&bias->view.layout).text, text_of_shape(shape).text);
    return VKERN_OK;
}

static vkern_status check_bias_axes(const layout *bias) {
    int varying = 0;
    for (int axis = 0; axis < bias->ndim; axis++)
        if (bias->shape[axis] > 1 && bias->strides[axis] != 0)
            varying += axis < bias->ndim - 2 ? 2 : 1;
    if (varying > 1 && layout_count(bias) > 0)
        return FAIL(VKERN_ERROR_SHAPE,
                    "bias must vary along the rows or the columns only, as shapes (M, 1) "
                    "and (N) do; to add whole matrices, use beta");
    return VKERN_OK;
}

typedef struct request {
    const vkern_array *a, *b;
    const vkern_matmul_options *options;
} request;

static vkern_status multiply(encoder *encoder, const void *context, bool spares_memory,
                             vkern_array **out) {
    const request *given = context;
    const vkern_array *a = given->a, *b = given->b;
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    TRY(sized_read("options", given->options, SIZE_THROUGH(vkern_matmul_options, out_dtype),
                   &options));
    TRY(check_options(&options, *out));
    const vkern_dtype dtype = a->view.dtype;
    TRY(check_type(dtype, &options));
    TRY(call_check_input(encoder, "b", b, dtype));
    const int64_t out_dtype = options.out_dtype ? options.out_dtype
                              : *out            ? (*out)->view.dtype
                                                : dtype;
    TRY(matmul_check_wider_type(options.out_dtype ? "the result" : "out", dtype, out_dtype));

    matmul_views views = {.spares_memory = spares_memory};
    layout shape;
    TRY(take_input("a", a, options.transpose_a, 1, &views.of[MATRIX_A]));
    TRY(take_input("b", b, options.transpose_b, 0, &views.of[MATRIX_B]));
    TRY(find_result_shape(a, b, &views, &shape));
    if (options.bias) {
        TRY(take_bias(encoder, options.bias, dtype, &shape, &views.bias));
        views.bias.layout = as_matrices(views.bias.layout, a, b);
        TRY(check_bias_axes(&views.bias.layout));
    }
    encoder->what = (operation){.kind = OPERATION_MATMUL,
                                .inputs = {a, b, options.bias, options.beta != 0 ? *out : NULL},
                                .details.matmul = options};
    view *result = &views.of[MATRIX_C];
    TRY(call_output(encoder, (vkern_dtype)out_dtype, &shape, out, result));
    result->layout = as_matrices(result->layout, a, b);
    return layout_count(&shape) > 0 ? matmul_launch_any(encoder, &views, &options) : VKERN_OK;
}

vkern_status matmul_call(const char *function, vkern_device *device, matmul_body *body,
                         const void *context, vkern_array **out) {
    /* Scratch memory that only buys speed must not make a call fail. But doing without changes the
     * order of the sums. */
    const int attempts = device->is_reproducible ? 1 : 2;
    vkern_status status = VKERN_ERROR_OUT_OF_MEMORY;
    for (int attempt = 0; attempt < attempts && status == VKERN_ERROR_OUT_OF_MEMORY; attempt++) {
        encoder call;
        call_begin(&call, device);
        status = call_end(&call, function, body(&call, context, attempt > 0, out));
    }
    return status;
}

vkern_status vkern_matmul(const vkern_array *a, const vkern_array *b,
                          const vkern_matmul_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    return matmul_call(__func__, a->storage->device, multiply, &(request){a, b, options}, out);
}
