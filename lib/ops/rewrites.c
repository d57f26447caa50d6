/* Rewrites: several nodes become one that a kernel computes whole. Each rule looks at the last node
 * of its group, whose inner values nothing else may read. The result is at least as exact.
 *
 *   epilogues    a product, and then its bias, a residual or an activation
 *   prologues    a norm of a sum, and a softmax of scaled and masked scores
 *   spelled out  GELU, layer norm and log-softmax, as exporters of models write them */
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/steps.h"
#include <float.h>
#include <math.h>

static bool are_same(const vkern_array *a, const vkern_array *b) {
    return a && b && arrays_are_same(a, b);
}

/* The node of this kind whose very result it is, if that has only so many readers. */
static node *inner(const vkern_array *value, const definition *kind, long uses) {
    node *found = graph_private_producer(value, uses);
    return found && found->definition == kind && arrays_are_same(value, &found->outputs[0].array)
               ? found
               : NULL;
}

static step inner_step(const vkern_array *value, int op, long uses) {
    const step found = step_of(inner(value, &map_definition, uses));
    return found.op == op ? found : (step){0};
}

/* The array of a sum with a scalar. */
static const vkern_array *shifted(const vkern_array *value, double *by) {
    const step sum = inner_step(value, VKERN_OP_ADD, 1);
    *by = sum.scalar;
    return sum.of[0] && sum.of[1] ? NULL : sum.of[!sum.of[0]];
}

/* The same for a product with a scalar, or a quotient by one. */
static const vkern_array *scaled(const vkern_array *value, double *by) {
    return step_scales(step_of(inner(value, &map_definition, 1)), by);
}

/* The input of a plain reduction that keeps its axes. */
static const vkern_array *reduced(const vkern_array *value, int reduction, unsigned *axes) {
    const node *found = inner(value, &reduce_definition, 1);
    const reduce_attributes *own = found ? found->attributes : NULL;
    if (!own || own->reduction != reduction || own->of.steps.step_count > 0 || !own->keepdims ||
        own->rebroadcast)
        return NULL;
    *axes = own->axes;
    return node_input(found, 0);
}

/* The node's value becomes that of a product or a norm, with one of its inputs changed. */
static bool replace_by(node *last, const node *like, const void *attributes, size_t input,
                       const vkern_array *with) {
    const vkern_array *inputs[PRODUCT_INPUTS];
    for (size_t i = 0; i < like->input_count; i++)
        inputs[i] = i == input ? with : node_input(like, i);
    return graph_replace(last, (call){.definition = like->definition,
                                      .attributes = attributes,
                                      .attribute_bytes = like->attribute_bytes,
                                      .inputs = inputs,
                                      .input_count = like->input_count,
                                      .is_turned = like->is_turned});
}

static int64_t last_length(const vkern_array *of) {
    return of->layout.ndim > 0 ? of->layout.shape[of->layout.ndim - 1] : -1;
}

/* Dense gives the rows of one product as a view with more axes. */
static bool takes_bias(const node *product, const vkern_array *rows, const vkern_array *bias) {
    return !((const vkern_matmul_options *)product->attributes)->activation &&
           !node_input(product, PRODUCT_BIAS) &&
           node_input(product, PRODUCT_SECOND)->layout.ndim > 1 && bias->layout.ndim == 1 &&
           last_length(bias) == last_length(rows) &&
           last_length(rows) == last_length(&product->outputs[0].array);
}

/* `last` adds `other` to the value, or multiplies it by that. */
static bool absorb_operand(node *last, int op, const vkern_array *value, const vkern_array *other) {
    const node *first = graph_private_producer(value, 1);
    if (!first || value->storage == other->storage ||
        !layout_same_shape(&value->layout, &last->outputs[0].array.layout))
        return false;
    if (first->definition == &matmul_definition)
        return op == VKERN_OP_ADD && takes_bias(first, value, other) &&
               replace_by(last, first, first->attributes, PRODUCT_BIAS, other);
    if (!arrays_are_same(value, &first->outputs[0].array))
        return false;
    vkern_array as_called = *other;
    const layout axes = first->is_turned && other->layout.ndim == 4
                            ? layout_with_channels_at_1(&other->layout)
                            : other->layout;
    array_set_layout(&as_called, &axes);
    if (first->definition == &conv_definition)
        return op == VKERN_OP_ADD && !((const vkern_conv_options *)first->attributes)->activation &&
               !node_input(first, PRODUCT_ADDED) &&
               replace_by(last, first, first->attributes, PRODUCT_ADDED, &as_called);
    const size_t place = op == VKERN_OP_MUL ? NORM_WEIGHT : NORM_BIAS;
    return first->definition == &layer_norm_definition && !node_input(first, place) &&
           !node_input(first, NORM_BIAS) &&
           replace_by(last, first, first->attributes, place, other);
}

static bool absorb_activation(node *last, vkern_activation activation) {
    const node *product = graph_private_producer(node_input(last, 0), 1);
    if (!product ||
        (product->definition != &matmul_definition && product->definition != &conv_definition))
        return false;
    union {
        vkern_matmul_options matmul;
        vkern_conv_options conv;
    } own;
    memcpy(&own, product->attributes, product->attribute_bytes);
    vkern_activation *field =
        product->definition == &conv_definition ? &own.conv.activation : &own.matmul.activation;
    if (*field)
        return false;
    *field = activation;
    return replace_by(last, product, &own, 0, node_input(product, 0));
}

/* The x of 1 + erf(x / sqrt(2)). */
static const vkern_array *argument_of_gate(const vkern_array *gate) {
    double one = 0, scale = 0;
    const vkern_array *x = scaled(inner_step(shifted(gate, &one), VKERN_OP_ERF, 1).of[0], &scale);
    return x && one == 1 && fabs(scale * M_SQRT2 - 1) <= 4 * dtype_epsilon(dtype_widened(x->dtype))
               ? x
               : NULL;
}

/* The product of x, that gate and a half, in any order. */
static bool find_gelu(node *last, step product) {
    const vkern_array *x = NULL;
    double half = product.op == VKERN_OP_DIV ? 1 / product.scalar : product.scalar;
    const bool is_halved_last = !product.of[1] || (!product.of[0] && product.op == VKERN_OP_MUL);
    if (is_halved_last)
        product = inner_step(product.of[!product.of[0]], VKERN_OP_MUL, 1);
    /* Otherwise either factor may be the halved one. */
    for (int i = 0; product.op == VKERN_OP_MUL && !x && i < 4; i++) {
        const vkern_array *factors[] = {product.of[i % 2], product.of[!(i % 2)]};
        if (!is_halved_last)
            factors[i / 2] = scaled(factors[i / 2], &half);
        x = half == 0.5 && are_same(factors[0], argument_of_gate(factors[1])) ? factors[0] : NULL;
    }
    elementwise gelu;
    const storage *value = last->outputs[0].array.storage;
    const vkern_array *inputs[MAP_MAX_INPUTS];
    if (!x ||
        recipe_build(&(recipe){.op = VKERN_OP_GELU, .operands = OPERANDS(OF(x))}, &gelu, inputs) !=
            VKERN_OK ||
        !graph_replace(last, (call){.definition = &map_definition, ATTRIBUTES(gelu), INPUTS(x)}))
        return false;
    absorb_activation(value->producer, VKERN_ACTIVATION_GELU);
    return true;
}

/* The x of x - reduction(x), where that difference is read twice. */
static const vkern_array *centred(const vkern_array *difference, int reduction, unsigned axes) {
    const step found = inner_step(difference, VKERN_OP_SUB, 2);
    unsigned own = 0;
    return are_same(found.of[0], reduced(found.of[1], reduction, &own)) && own == axes ? found.of[0]
                                                                                       : NULL;
}

/* d / sqrt(mean(d * d) + epsilon), where d is x - mean(x) over the last axes. */
static bool find_layer_norm(node *last, step quotient) {
    norm_attributes own = {.scale = 1};
    unsigned axes = 0;
    const vkern_array *variance =
        shifted(inner_step(quotient.of[1], VKERN_OP_SQRT, 1).of[0], &own.epsilon);
    const step square = step_of(inner(reduced(variance, VKERN_MEAN, &axes), &map_definition, 1));
    const bool is_square =
        square.op == VKERN_OP_SQUARE || (square.op == VKERN_OP_MUL && square.of[0] == square.of[1]);
    const vkern_array *x = is_square && are_same(square.of[0], quotient.of[0])
                               ? centred(square.of[0], VKERN_MEAN, axes)
                               : NULL;
    if (!x || axes == 0 || !(own.epsilon >= 0) || isinf(own.epsilon))
        return false;
    own.axis = __builtin_ctz(axes);
    return axes == (1U << x->layout.ndim) - (1U << own.axis) &&
           graph_replace(last, (call){.definition = &layer_norm_definition,
                                      ATTRIBUTES(own),
                                      INPUTS(x, NULL, NULL, NULL)});
}

/* d - log(sum(exp(d))), where d is x - max(x). Step by step, results near 0 would be lost. */
static bool find_log_softmax(node *last, step difference) {
    unsigned axes = 0;
    const vkern_array *total = inner_step(difference.of[1], VKERN_OP_LOG, 1).of[0];
    const vkern_array *d = inner_step(reduced(total, VKERN_SUM, &axes), VKERN_OP_EXP, 1).of[0];
    const vkern_array *x = are_same(d, difference.of[0]) ? centred(d, VKERN_MAX, axes) : NULL;
    if (!x || __builtin_popcount(axes) != 1)
        return false;
    const norm_attributes own = {__builtin_ctz(axes), 1, 0};
    return graph_replace(last, (call){.definition = &log_softmax_definition,
                                      ATTRIBUTES(own),
                                      INPUTS(x, NULL, NULL, NULL)});
}

bool rewrite_elementwise(node *of) {
    if (of->definition == &relu_definition)
        return absorb_activation(of, VKERN_ACTIVATION_RELU);
    const step last = step_of(of);
    const bool commutes = last.op == VKERN_OP_ADD || last.op == VKERN_OP_MUL;
    for (int i = 0; commutes && last.of[0] && last.of[1] && i < 2; i++)
        if (absorb_operand(of, last.op, last.of[i], last.of[!i]))
            return true;
    /* In f32 a product's GELU is more exact than one that is spelled out, but less than this. */
    if (last.op == VKERN_OP_GELU)
        return last.of[0]->dtype != VKERN_F32 && absorb_activation(of, VKERN_ACTIVATION_GELU);
    return last.op == VKERN_OP_MUL   ? find_gelu(of, last)
           : last.op == VKERN_OP_DIV ? find_gelu(of, last) || find_layer_norm(of, last)
                                     : last.op == VKERN_OP_SUB && find_log_softmax(of, last);
}

bool rewrite_norm(node *of) {
    norm_attributes own = *(const norm_attributes *)of->attributes;
    const vkern_array *x = node_input(of, NORM_X);
    if (own.scale != 1)
        return false;
    const vkern_array *scores =
        of->definition == &layer_norm_definition ? NULL : scaled(x, &own.scale);
    if (scores)
        return fabs(own.scale) >= FLT_MIN && fabs(own.scale) <= FLT_MAX &&
               replace_by(of, of, &own, NORM_X, scores);
    const step sum = inner_step(x, VKERN_OP_ADD, 1);
    if (!sum.of[0] || !sum.of[1] || node_input(of, NORM_ADD))
        return false;
    /* Of two with the whole shape, the one that may be scaled is x. */
    const bool swaps =
        !layout_same_shape(&sum.of[0]->layout, &x->layout) ||
        (layout_same_shape(&sum.of[1]->layout, &x->layout) && scaled(sum.of[1], &own.scale));
    return graph_replace(of,
                         (call){.definition = of->definition,
                                .attributes = of->attributes,
                                .attribute_bytes = sizeof own,
                                INPUTS(sum.of[swaps], sum.of[!swaps], node_input(of, NORM_WEIGHT),
                                       node_input(of, NORM_BIAS))});
}
