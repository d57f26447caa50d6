/* The derivatives of matrix products and convolutions, and of their activations. */
#include "ops/slopes.h"

#include "kernels/conv/conv.h"
#include "kernels/matmul/views.h"

enum { FIRST, SECOND, BIAS, ADDED };

/* The call again, without its activation. */
static vkern_status compute_argument(const entry *entry, vkern_array **argument) {
    const place *inputs = entry->inputs;
    if (entry->kind == OPERATION_CONV) {
        vkern_conv_options options = entry->details.conv;
        options.activation = VKERN_ACTIVATION_NONE;
        options.bias = inputs[BIAS].kept;
        options.add = inputs[ADDED].kept;
        return vkern_conv2d(inputs[FIRST].kept, inputs[SECOND].kept, &options, argument);
    }
    vkern_matmul_options options = entry->details.matmul;
    options.activation = VKERN_ACTIVATION_NONE;
    options.bias = inputs[BIAS].kept;
    options.out_dtype = entry->result.dtype;
    return vkern_matmul(inputs[FIRST].kept, inputs[SECOND].kept, &options, argument);
}

static vkern_status undo_activation(pass *pass, vkern_activation activation) {
    if (activation == VKERN_ACTIVATION_NONE)
        return VKERN_OK;
    vkern_array **made = temporary(&pass->held);
    if (activation == VKERN_ACTIVATION_GELU) {
        TRY(compute_argument(pass->entry, made));
        return undo_function(pass, op_slope(VKERN_OP_GELU, 0), *made);
    }
    TRY(vkern_fuse("where(le(b,s0),s0,a)",
                   OPERANDS(OF(pass->gradient), OF(pass->entry->result.kept), REAL(0)), made));
    pass->gradient = *made;
    return VKERN_OK;
}

vkern_status derive_relu(pass *pass) {
    TRY(undo_activation(pass, VKERN_ACTIVATION_RELU));
    return pass_give(pass, &pass->entry->inputs[FIRST], OF(pass->gradient));
}

vkern_status derive_sigmoid(pass *pass) {
    const place *x = &pass->entry->inputs[FIRST];
    TRY(undo_function(pass, sigmoid_slope, x->kept));
    return pass_give(pass, x, OF(pass->gradient));
}

/* One side of a product, as matrices. */
typedef struct factor {
    place place;
    const vkern_array *value; /* NULL unless it was kept */
} factor;

static vkern_status take_factor(pass *pass, int side, bool is_transposed, factor *taken) {
    *taken = (factor){pass->entry->inputs[side], pass->entry->inputs[side].kept};
    layout *of = &taken->place.layout;
    if (of->ndim == 1)
        *of = layout_with_unit_axis(*of, side == FIRST);
    else if (is_transposed)
        *of = matrices_transposed(of);
    return taken->value ? temporary_view(&pass->held, &taken->value, 0, of) : VKERN_OK;
}

/* Gives a factor the product of two others, either of which is to be transposed. */
static vkern_status give_product(pass *pass, place to, const vkern_array *left,
                                 const vkern_array *right, bool transposes_left) {
    if (!pass_wants(pass, &to))
        return VKERN_OK;
    /* A part that lies as the factor does needs no copy. */
    if (!has_adjacent_columns(&to.layout) && rows_of(&to.layout) > 1) {
        to.layout = matrices_transposed(&to.layout);
        const vkern_array *swapped = left;
        left = right;
        right = swapped;
    }
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.alpha = pass->entry->details.matmul.alpha;
    options.precision = pass->entry->details.matmul.precision;
    options.transpose_a = transposes_left;
    options.transpose_b = !transposes_left;
    /* One matrix that met many gets a single product, and not one for each of them. */
    const layout *of = &left->view.layout;
    const int batch_axes = of->ndim - 2;
    vkern_array **part = temporary(&pass->held);
    if (to.layout.ndim == 2 && batch_axes > 0 && options.alpha == 1) {
        int axes[VKERN_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
        axes[batch_axes] = batch_axes + !transposes_left;
        TRY(vkern_tensordot(left, right, batch_axes + 1, axes, axes, part));
    } else {
        TRY(vkern_matmul(left, right, &options, part));
    }
    return pass_give(pass, &to, OF(*part));
}

vkern_status derive_matmul(pass *pass) {
    const place *inputs = pass->entry->inputs;
    const vkern_matmul_options *options = &pass->entry->details.matmul;
    TRY(undo_activation(pass, options->activation));
    const vkern_array *g = pass->gradient;
    TRY(pass_give(pass, &inputs[BIAS], OF(g)));
    if (pass_wants(pass, &inputs[ADDED])) {
        vkern_array **scaled = temporary(&pass->held);
        TRY(vkern_map(VKERN_OP_MUL, OPERANDS(OF(g), REAL(options->beta)), scaled));
        TRY(pass_give(pass, &inputs[ADDED], OF(*scaled)));
    }
    factor a, b;
    TRY(take_factor(pass, FIRST, options->transpose_a, &a));
    TRY(take_factor(pass, SECOND, options->transpose_b, &b));
    TRY(temporary_cast(&pass->held, &g, a.place.dtype));
    layout matrices = g->view.layout;
    if (inputs[SECOND].layout.ndim == 1)
        matrices = layout_with_unit_axis(matrices, 0);
    if (inputs[FIRST].layout.ndim == 1)
        matrices = layout_with_unit_axis(matrices, 1);
    TRY(temporary_view(&pass->held, &g, 0, &matrices));
    TRY(give_product(pass, a.place, g, b.value, false));
    return give_product(pass, b.place, a.value, g, true);
}

/* The axes that a side does not sum, in order. Returns how many. */
static int list_free_axes(const entry *entry, int side, int *axes) {
    unsigned summed = 0;
    int count = 0;
    for (int i = 0; i < entry->details.pairs.count; i++)
        summed |= 1U << entry->details.pairs.axes[side][i];
    for (int axis = 0; axis < entry->inputs[side].layout.ndim; axis++)
        if (!(summed >> axis & 1))
            axes[count++] = axis;
    return count;
}

/* Summed with the other side over that one's free axes, the gradient leaves this side's free axes,
 * and then its summed ones in the order in which the other side has their partners. */
static vkern_status give_contraction(pass *pass, int side) {
    const entry *entry = pass->entry;
    const place *other = &entry->inputs[!side];
    place to = entry->inputs[side];
    if (!pass_wants(pass, &to))
        return VKERN_OK;
    int order[VKERN_MAX_DIMS], others[VKERN_MAX_DIMS], in_result[VKERN_MAX_DIMS];
    int placed = list_free_axes(entry, side, order);
    const int count = list_free_axes(entry, !side, others);
    for (int i = 0; i < count; i++)
        in_result[i] = i + (side == FIRST ? placed : 0);
    for (int axis = 0; axis < other->layout.ndim; axis++)
        for (int i = 0; i < entry->details.pairs.count; i++)
            if (entry->details.pairs.axes[!side][i] == axis)
                order[placed++] = entry->details.pairs.axes[side][i];
    vkern_array **part = temporary(&pass->held);
    TRY(vkern_tensordot(pass->gradient, other->kept, count, in_result, others, part));
    to.layout = layout_permuted(&to.layout, order);
    return pass_give(pass, &to, OF(*part));
}

vkern_status derive_tensordot(pass *pass) {
    TRY(give_contraction(pass, FIRST));
    return give_contraction(pass, SECOND);
}

vkern_status derive_conv(pass *pass) {
    const place *inputs = pass->entry->inputs;
    const vkern_conv_options *options = &pass->entry->details.conv;
    TRY(undo_activation(pass, options->activation));
    place bias = inputs[BIAS];
    bias.layout = layout_with_unit_axis(layout_with_unit_axis(bias.layout, 0), 0);
    TRY(pass_give(pass, &bias, OF(pass->gradient)));
    TRY(pass_give(pass, &inputs[ADDED], OF(pass->gradient)));
    for (int side = FIRST; side <= SECOND; side++) {
        if (!pass_wants(pass, &inputs[side]))
            continue;
        vkern_array **part = temporary(&pass->held);
        TRY((side == FIRST ? conv_input_gradient : conv_weight_gradient)(
            pass->gradient, inputs[!side].kept, options, &inputs[side].layout, part));
        TRY(pass_give(pass, &inputs[side], OF(*part)));
    }
    return VKERN_OK;
}
