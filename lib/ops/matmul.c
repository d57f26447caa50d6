/* Matrix products, by NumPy's rules for their shapes. The attributes are the public options, and
 * the inputs are a, b, the bias, the output if beta is not 0, and the split copy of b. */
#include "graph/tape.h"
#include "kernels/matmul/views.h"
#include "ops/autocast.h"
#include "ops/precision.h"
#include <inttypes.h>

/* Gives a layout of the result's shape the axes that vectors took from it. */
static layout as_matrices(layout of, const vkern_array *a, const vkern_array *b) {
    if (b->layout.ndim == 1)
        of = layout_with_unit_axis(of, 0);
    return a->layout.ndim == 1 ? layout_with_unit_axis(of, 1) : of;
}

static vkern_status check_options(const vkern_matmul_options *options, const vkern_array *out) {
    TRY(activation_check(options->activation));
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

static layout factor_of(const vkern_array *array, bool transpose, int vector_axes_after) {
    return array->layout.ndim == 1 ? layout_with_unit_axis(array->layout, vector_axes_after)
           : transpose             ? matrices_transposed(&array->layout)
                                   : array->layout;
}

static vkern_status find_result_shape(const vkern_array *a, const vkern_array *b,
                                      const vkern_matmul_options *options, layout *shape) {
    if (a->layout.ndim == 0 || b->layout.ndim == 0)
        return FAIL(VKERN_ERROR_SHAPE, "%s has shape (), and needs at least 1 axis",
                    a->layout.ndim ? "b" : "a");
    const layout factors[] = {factor_of(a, options->transpose_a, 1),
                              factor_of(b, options->transpose_b, 0)};
    const layout *left = &factors[0], *right = &factors[1];
    const layout *a_shape = a->layout.ndim == 1 ? &a->layout : left;
    const layout *b_shape = b->layout.ndim == 1 ? &b->layout : right;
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

static vkern_status check_bias(const vkern_array *bias, const vkern_array *a, const vkern_array *b,
                               const layout *shape) {
    layout spread;
    TRY(matmul_check_wider_type("bias", a->dtype, bias->dtype));
    if (!layout_broadcast(&bias->layout, shape, &spread))
        return FAIL(VKERN_ERROR_SHAPE,
                    "bias has shape %s, which does not broadcast to the result's %s",
                    text_of_shape(&bias->layout).text, text_of_shape(shape).text);
    spread = as_matrices(spread, a, b);
    return check_bias_axes(&spread);
}

static vkern_status infer_matmul(node *of) {
    vkern_matmul_options *own = of->attributes;
    const vkern_array *a = node_input(of, PRODUCT_FIRST), *b = node_input(of, PRODUCT_SECOND);
    const vkern_array *bias = node_input(of, PRODUCT_BIAS), *out = node_existing_output(of, 0);
    TRY(check_options(own, out));
    TRY(check_type(a->dtype, own));
    TRY(array_check_dtype("b", b, a->dtype));
    const int64_t dtype = own->out_dtype ? own->out_dtype : out ? out->dtype : a->dtype;
    TRY(matmul_check_wider_type(own->out_dtype ? "the result" : "out", a->dtype, dtype));
    own->out_dtype = dtype;
    own->bias = NULL;
    layout shape;
    TRY(find_result_shape(a, b, own, &shape));
    TRY(bias ? check_bias(bias, a, b, &shape) : VKERN_OK);
    return node_gives(of, 0, (vkern_dtype)dtype, &shape);
}

static vkern_status lower_matmul(const lowering *to) {
    const vkern_matmul_options *own = to->attributes;
    const vkern_array *a = node_input(to->node, PRODUCT_FIRST),
                      *b = node_input(to->node, PRODUCT_SECOND);
    matmul_views views = {{to->inputs[PRODUCT_FIRST], to->inputs[PRODUCT_SECOND], to->outputs[0]},
                          .bias = to->inputs[PRODUCT_BIAS],
                          .split_b = to->inputs[PRODUCT_SPLIT].span};
    views.of[MATRIX_A].layout = factor_of(a, own->transpose_a, 1);
    views.of[MATRIX_B].layout = factor_of(b, own->transpose_b, 0);
    views.of[MATRIX_C].layout = as_matrices(to->outputs[0].layout, a, b);
    if (views.bias.dtype) {
        layout_broadcast(&views.bias.layout, &to->outputs[0].layout, &views.bias.layout);
        views.bias.layout = as_matrices(views.bias.layout, a, b);
    }
    return matmul_launch_any(to->encoder, &views, own);
}

/* Up to so many lines of the other factor, they lie in one tile; and the algorithm that reduces no
 * rows mostly wins. */
enum { MOST_LINES_OF_SKINNY = 32, MOST_LINES_OF_DIRECT = 16 };

static bool matmul_hosts(const node *of, hosting *how) {
    const vkern_matmul_options *own = of->attributes;
    const vkern_array *a = node_input(of, PRODUCT_FIRST), *b = node_input(of, PRODUCT_SECOND);
    const layout left = factor_of(a, own->transpose_a, 1),
                 right = factor_of(b, own->transpose_b, 0);
    const int64_t m = rows_of(&left), n = columns_of(&right);
    const int64_t products = layout_count(&of->outputs[0].array.layout) * columns_of(&left);
    how->vector = n % 4 == 0 ? 4 : 1;
    how->held = MIN(m, n) <= MOST_LINES_OF_SKINNY ? 4 : 32;
    how->row_length = MIN(m, n) > MOST_LINES_OF_DIRECT ? n : 0;
    /* A prologue's loops would count against those of the product. */
    if (!of->device->for_kernels.loop_limit)
        how->inputs = (n <= MOST_LINES_OF_SKINNY && layout_count(&left) * n == products) |
                      (m <= MOST_LINES_OF_SKINNY && layout_count(&right) * m == products) << 1;
    return dtype_is_floating(a->dtype);
}

/* One side of a product, as matrices. */
typedef struct factor {
    edge edge;
    const vkern_array *value; /* NULL unless it was kept */
} factor;

static vkern_status take_factor(pass *pass, int side, bool is_transposed, factor *taken) {
    *taken = (factor){pass->inputs[side], kept(&pass->inputs[side])};
    layout *of = &taken->edge.array.layout;
    *of = factor_of(&taken->edge.array, is_transposed, side == PRODUCT_FIRST);
    if (!taken->value)
        return VKERN_OK;
    TRY(temporary_view(&pass->held, &taken->value, 0, of));
    return temporary_conjugate(&pass->held, &taken->value);
}

/* Gives a factor the product of two others, either of which is to be transposed. */
static vkern_status give_product(pass *pass, edge to, const vkern_array *left,
                                 const vkern_array *right, bool transposes_left) {
    /* A factor is kept whenever the other is followed. */
    if (!left || !right || !pass_wants(pass, &to))
        return VKERN_OK;
    /* A part that lies as the factor does needs no copy. */
    if (!has_adjacent_columns(&to.array.layout) && rows_of(&to.array.layout) > 1) {
        to.array.layout = matrices_transposed(&to.array.layout);
        const vkern_array *swapped = left;
        left = right;
        right = swapped;
    }
    const vkern_matmul_options *own = pass->attributes;
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.alpha = own->alpha;
    options.precision = own->precision;
    options.transpose_a = transposes_left;
    options.transpose_b = !transposes_left;
    /* One matrix that met many gets a single product, and not one for each of them. */
    const layout *of = &left->layout;
    const int batch_axes = of->ndim - 2;
    vkern_array **part = temporary(&pass->held);
    if (to.array.layout.ndim == 2 && batch_axes > 0 && options.alpha == 1) {
        int axes[VKERN_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
        axes[batch_axes] = batch_axes + !transposes_left;
        TRY(tensordot_in(own->precision, left, right, batch_axes + 1, axes, axes, part));
    } else {
        TRY(vkern_matmul(left, right, &options, part));
    }
    return pass_give(pass, &to, *part);
}

static vkern_status derive_matmul(pass *pass) {
    const edge *inputs = pass->inputs;
    const vkern_matmul_options *options = pass->attributes;
    vkern_array **argument = temporary(&pass->held);
    if (options->activation == VKERN_ACTIVATION_GELU) {
        vkern_matmul_options plain = *options;
        plain.activation = VKERN_ACTIVATION_NONE;
        plain.bias = kept(&inputs[PRODUCT_BIAS]);
        TRY(vkern_matmul(kept(&inputs[PRODUCT_FIRST]), kept(&inputs[PRODUCT_SECOND]), &plain,
                         argument));
    }
    TRY(activation_undo(pass, options->activation, *argument));
    const vkern_array *g = pass->gradient;
    TRY(pass_give(pass, &inputs[PRODUCT_BIAS], g));
    if (pass_wants(pass, &inputs[PRODUCT_ADDED])) {
        vkern_array **scaled = temporary(&pass->held);
        TRY(vkern_map(VKERN_OP_MUL, OPERANDS(OF(g), REAL(options->beta)), scaled));
        TRY(pass_give(pass, &inputs[PRODUCT_ADDED], *scaled));
    }
    factor a, b;
    TRY(take_factor(pass, PRODUCT_FIRST, options->transpose_a, &a));
    TRY(take_factor(pass, PRODUCT_SECOND, options->transpose_b, &b));
    TRY(temporary_cast(&pass->held, &g, a.edge.array.dtype));
    const layout matrices =
        as_matrices(g->layout, &inputs[PRODUCT_FIRST].array, &inputs[PRODUCT_SECOND].array);
    TRY(temporary_view(&pass->held, &g, 0, &matrices));
    TRY(give_product(pass, a.edge, g, b.value, false));
    return give_product(pass, b.edge, a.value, g, true);
}

static unsigned matmul_keeps(const node *of) {
    return product_keeps(of, ((const vkern_matmul_options *)of->attributes)->activation);
}

const definition matmul_definition = {.name = "matmul",
                                      .input_names = {"a", "b", "bias", "out", "b"},
                                      .infer = infer_matmul,
                                      .lower = lower_matmul,
                                      .hosts = matmul_hosts,
                                      .find_stand_in = find_attention,
                                      .gradient = derive_matmul,
                                      .also_keeps = matmul_keeps};

/* A gradient needs it. Computing it again takes no memory, and spares a 16-bit result a rounding,
 * but a long product in f32 takes many times as long as storing it. */
static bool keeps_argument_of_gelu(const vkern_array *a, const vkern_matmul_options *options) {
    enum { LEAST_DEPTH = 256 };
    if (options->activation != VKERN_ACTIVATION_GELU || a->layout.ndim < 2 ||
        dtype_bytes(a->dtype) == 2 || !dtype_is_floating(a->dtype) || !tape_is_listening())
        return false;
    const layout left = factor_of(a, options->transpose_a, 1);
    return columns_of(&left) >= LEAST_DEPTH;
}

static vkern_status multiply(const char *function, temporaries *held, const vkern_array *a,
                             const vkern_array *b, const vkern_matmul_options *own,
                             vkern_array **out) {
    TRY(error_in(function, precision_check(own->precision)));
    for (int i = 0; i < 2 && !own->precision; i++)
        TRY(error_in(function, autocast_operand(held, *out, i ? &b : &a)));
    vkern_array **split = temporary(held);
    if (b->layout.ndim == 2 && layout_count(&b->layout) > 0) {
        vkern_array columns = *b;
        const layout lines = factor_of(b, !own->transpose_b, 0);
        array_set_layout(&columns, &lines);
        const int64_t rows = layout_count(&a->layout) / columns_of(&lines);
        TRY(error_in(function, precision_split_weight(&columns, rows, split)));
    }
    vkern_matmul_options options = *own;
    options.precision = precision_for(a, own->precision);
    const bool is_parted = !*out && keeps_argument_of_gelu(a, own);
    vkern_array **made = is_parted ? temporary(held) : out;
    options.activation = is_parted ? VKERN_ACTIVATION_NONE : own->activation;
    TRY(graph_call(&(call){function, &matmul_definition, ATTRIBUTES(options),
                           INPUTS(a, b, own->bias, own->beta != 0 ? *out : NULL, *split),
                           .outputs = made}));
    return is_parted ? vkern_map(VKERN_OP_GELU, OPERANDS(OF(*made)), out) : VKERN_OK;
}

vkern_status vkern_matmul(const vkern_array *a, const vkern_array *b,
                          const vkern_matmul_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    vkern_matmul_options own = VKERN_MATMUL_OPTIONS_INIT;
    TRY(error_in(__func__, sized_read("options", options,
                                      SIZE_THROUGH(vkern_matmul_options, out_dtype), &own)));
    temporaries held = {0};
    return temporaries_release(&held, multiply(__func__, &held, a, b, &own, out));
}
