/* A dense layer whose weight is narrower than x: quantized, or of 16 bits beside f32. Its inputs
 * are x, the weight or its codes, the bias, and the scales. Its attribute is the activation. */
#include "ops/quantized.h"

#include "kernels/matmul/views.h"

enum { SCALES = PRODUCT_ADDED };

static int64_t activation_of(const node *of) {
    return *(const int64_t *)of->attributes;
}

static vkern_status infer_narrow_dense(node *of) {
    const vkern_array *x = node_input(of, PRODUCT_FIRST), *weight = node_input(of, PRODUCT_SECOND);
    const vkern_array *bias = node_input(of, PRODUCT_BIAS);
    layout shape = x->layout;
    shape.shape[shape.ndim - 1] = weight->layout.shape[0];
    TRY(activation_check((vkern_activation)activation_of(of)));
    if (x->dtype == VKERN_F64)
        return FAIL(VKERN_ERROR_DTYPE,
                    "x has type f64, and quantized weights take f16, bf16 or f32");
    if (node_input(of, SCALES) &&
        layout_count(&weight->layout) > INT32_MAX / codes_in_a_byte(weight))
        return FAIL(VKERN_ERROR_LIMIT,
                    "a quantized weight in a product has fewer than 2^31 elements");
    if (bias && bias->dtype != x->dtype && dtype_widened(bias->dtype) != VKERN_F32)
        return FAIL(VKERN_ERROR_DTYPE, "bias has type %s, and must have type f16, bf16 or f32",
                    vkern_dtype_name(bias->dtype));
    if (bias && !layout_broadcast(&bias->layout, &shape, &(layout){0}))
        return FAIL(VKERN_ERROR_SHAPE,
                    "bias has shape %s, which does not broadcast to the result's %s",
                    text_of_shape(&bias->layout).text, text_of_shape(&shape).text);
    return node_gives(of, 0, x->dtype, &shape);
}

static view as_rows(view of) {
    of.layout = of.layout.ndim == 1 ? layout_with_unit_axis(of.layout, 1) : of.layout;
    return of;
}

/* Leaves rows that lie on 16 bytes and have this length, with zeros after their own elements. */
static vkern_status take_rows(encoder *encoder, view *of, int64_t length) {
    const int64_t own = columns_of(&of->layout);
    const uint64_t row_bytes =
        rows_of(&of->layout) > 1 ? (uint64_t)(of->layout.strides[0] * dtype_bytes(of->dtype)) : 0;
    if (own == length && has_adjacent_columns(&of->layout) && of->layout.strides[0] >= 0 &&
        alignment_of(of->span.address | row_bytes) == 16)
        return VKERN_OK;
    return encoder_pack_padded(encoder, length, of);
}

static vkern_status take_codes(encoder *encoder, matmul_views *views, int in_a_byte) {
    view *codes = &views->of[MATRIX_B];
    if (!layout_is_dense(&codes->layout) || alignment_of(codes->span.address) < 16)
        TRY(encoder_pack(encoder, codes));
    const int64_t *shape = codes->layout.shape;
    const int64_t depth = shape[1] * shape[2] * in_a_byte;
    codes->layout = layout_dense(2, (int64_t[]){shape[0], depth});
    TRY(encoder_pack_as(encoder, VKERN_BF16, &views->scales));
    return take_rows(encoder, &views->of[MATRIX_A], depth);
}

static vkern_status lower_narrow_dense(const lowering *to) {
    const view *inputs = to->inputs;
    matmul_views views = {
        {as_rows(inputs[PRODUCT_FIRST]), inputs[PRODUCT_SECOND], as_rows(to->outputs[0])},
        .bias = inputs[PRODUCT_BIAS],
        .scales = inputs[SCALES]};
    if (views.scales.dtype)
        TRY(take_codes(to->encoder, &views, codes_in_a_byte(node_input(to->node, PRODUCT_SECOND))));
    if (columns_of(&views.of[MATRIX_A].layout) == 0)
        views.scales = (view){0};
    views.of[MATRIX_B].layout = matrices_transposed(&views.of[MATRIX_B].layout);
    if (views.bias.dtype)
        layout_broadcast(&views.bias.layout, &views.of[MATRIX_C].layout, &views.bias.layout);
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.activation = (vkern_activation)activation_of(to->node);
    return matmul_launch(to->encoder, &views, &options);
}

static bool narrow_dense_hosts(const node *of, hosting *how) {
    const layout *y = &of->outputs[0].array.layout;
    how->vector = y->shape[y->ndim - 1] % 4 == 0 ? 4 : 1;
    how->held = y->ndim == 1 || y->shape[0] <= 32 ? 4 : 32;
    return true;
}

/* The weight is widened only for as long as its product takes. */
static vkern_status give_to_x(pass *pass, const vkern_array *g) {
    const edge *x = &pass->inputs[PRODUCT_FIRST];
    const vkern_array *weight = kept(&pass->inputs[PRODUCT_SECOND]),
                      *scales = kept(&pass->inputs[SCALES]);
    const int64_t columns = x->array.layout.shape[x->array.layout.ndim - 1];
    TRY(scales ? dequantize_rows(&pass->held, weight, scales, columns, g->dtype, &weight)
               : temporary_cast(&pass->held, &weight, g->dtype));
    vkern_array **part = temporary(&pass->held);
    TRY(vkern_matmul(g, weight, NULL, part));
    return pass_give(pass, x, *part);
}

static vkern_status derive_narrow_dense(pass *pass) {
    const edge *inputs = pass->inputs;
    const vkern_activation activation = (vkern_activation)activation_of(pass->node);
    const vkern_array *x = kept(&inputs[PRODUCT_FIRST]);
    vkern_array **argument = temporary(&pass->held), **part = temporary(&pass->held);
    vkern_matmul_options plain = VKERN_MATMUL_OPTIONS_INIT;
    plain.bias = kept(&inputs[PRODUCT_BIAS]);
    if (activation == VKERN_ACTIVATION_GELU)
        TRY(narrow_dense(pass->node->function, x, kept(&inputs[PRODUCT_SECOND]),
                         kept(&inputs[SCALES]), &plain, argument));
    TRY(activation_undo(pass, activation, *argument));
    const vkern_array *g = pass->gradient;
    TRY(pass_give(pass, &inputs[PRODUCT_BIAS], g));
    if (pass_wants(pass, &inputs[PRODUCT_FIRST]))
        TRY(give_to_x(pass, g));
    if (!pass_wants(pass, &inputs[PRODUCT_SECOND]))
        return VKERN_OK;
    TRY(vkern_tensordot(g, x, g->layout.ndim - 1, (int[]){0}, (int[]){0}, part));
    return pass_give(pass, &inputs[PRODUCT_SECOND], *part);
}

static unsigned narrow_dense_keeps(const node *of) {
    return product_keeps(of, (vkern_activation)activation_of(of)) | KEEPS_FOURTH;
}

const definition narrow_dense_definition = {.name = "narrow_dense",
                                            .input_names = {"x", "weight", "bias", "weight"},
                                            .infer = infer_narrow_dense,
                                            .lower = lower_narrow_dense,
                                            .hosts = narrow_dense_hosts,
                                            .gradient = derive_narrow_dense,
                                            .also_keeps = narrow_dense_keeps};

vkern_status narrow_dense(const char *function, const vkern_array *x, const vkern_array *weight,
                          const vkern_array *scales, const vkern_matmul_options *options,
                          vkern_array **out) {
    const int64_t activation = options->activation;
    return graph_call(&(call){function, &narrow_dense_definition, ATTRIBUTES(activation),
                              INPUTS(x, weight, options->bias, scales), .outputs = out});
}
