/* Attention that is spelled out, as softmax(scale * q @ k.mT + mask) @ v.
 *
 * It is found when the last product is called, and not by a rewrite, since programs mostly still
 * hold the scores or the weights by then. Their nodes are bypassed, and run only if something reads
 * them. */
#include "kernels/matmul/views.h"
#include "ops/attention.h"
#include "ops/norm.h"
#include "ops/steps.h"
#include <math.h>

/* With fewer keys most of a tile would be empty, and longer vectors do not fit its registers. */
enum { LEAST_KEYS = 32, MOST_BYTES_OF_A_VECTOR = 512, MOST_NODES = 12 };

/* The way back from the weights to the scores. */
typedef struct trail {
    int count;
    node *nodes[MOST_NODES];
    const vkern_array *value, *mask;
    double scale;
    attention_lost_rows lost_rows;
} trail;

static bool is_plain_product(const node *of) {
    const vkern_matmul_options *own = of->attributes;
    return of->definition == &matmul_definition && !own->activation && !own->transpose_a &&
           !node_input(of, PRODUCT_BIAS) &&
           own->out_dtype == node_input(of, PRODUCT_FIRST)->dtype &&
           node_input(of, PRODUCT_FIRST)->layout.ndim >= 2 &&
           node_input(of, PRODUCT_SECOND)->layout.ndim >= 2;
}

/* The operand of a cast between the floating types. Else NULL. */
static const vkern_array *cast_from(const node *of) {
    const expression *steps = of->definition == &map_definition ? of->attributes : NULL;
    const bool is_cast =
        steps && steps->input_count == 1 && steps->step_count == 1 && steps->steps[0].op == OP_CAST;
    return is_cast && dtype_is_floating(node_input(of, 0)->dtype) &&
                   dtype_is_floating(expression_gives(steps))
               ? node_input(of, 0)
               : NULL;
}

/* The array on the other side of a where whose operand 1 or 2 is this constant. Else NULL. */
static const vkern_array *beside_constant(const node *of, int side, double constant,
                                          const vkern_array **condition) {
    const elementwise *own = of->definition == &map_definition ? of->attributes : NULL;
    const map_step *only = own && own->steps.step_count == 1 ? own->steps.steps : NULL;
    if (!only || only->op != VKERN_OP_WHERE || own->steps.input_count != 2 ||
        only->operands[side] < FIRST_SCALAR_REGISTER ||
        elementwise_scalar(own, only->operands[side]).real != constant)
        return NULL;
    *condition = node_input(of, only->operands[0]);
    return node_input(of, only->operands[3 - side]);
}

/* The x of where(mask, x, -inf). Else NULL. */
static const vkern_array *kept_where(const node *of, const vkern_array **mask) {
    return beside_constant(of, 2, -INFINITY, mask);
}

/* The p of where(isnan(p), 0, p), which PyTorch's exports put after the softmax. Else NULL. */
static const vkern_array *cleared_of_nan(const node *of, node **test) {
    const vkern_array *is_nan = NULL, *weights = beside_constant(of, 1, 0, &is_nan);
    if (!weights)
        return NULL;
    *test = graph_recent_producer(is_nan);
    const expression *steps =
        *test && (*test)->definition == &map_definition ? (*test)->attributes : NULL;
    return steps && steps->step_count == 1 && steps->steps[0].op == VKERN_OP_ISNAN &&
                   steps->input_count == 1 && arrays_are_same(node_input(*test, 0), weights)
               ? weights
               : NULL;
}

static bool leads_to_product(const vkern_array *value, int steps) {
    const node *producer = graph_recent_producer(value);
    bool found = producer && producer->definition == &matmul_definition;
    for (size_t i = 0; producer && steps > 0 && producer->definition == &map_definition &&
                       i < producer->input_count;
         i++)
        found |= leads_to_product(node_input(producer, i), steps - 1);
    return found;
}

/* The operand that the scores come from. A mask comes after all scaling, so it is found first. */
static const vkern_array *step_back(trail *way, const node *of) {
    double factor = 1;
    const step found = step_of(of);
    const vkern_array *scaled = step_scales(found, &factor);
    if (scaled && factor > 0) {
        way->scale *= factor;
        return scaled;
    }
    if (cast_from(of) || way->mask || way->scale != 1)
        return cast_from(of);
    if (found.op != VKERN_OP_ADD || !found.of[0] || !found.of[1])
        return kept_where(of, &way->mask);
    const bool is_second = !leads_to_product(found.of[0], 2);
    way->mask = found.of[!is_second];
    return found.of[is_second];
}

/* Goes through a node that keeps the shape. */
static bool go_to(trail *way, node *from, const vkern_array *operand) {
    if (!operand || way->count >= MOST_NODES - 3 ||
        !layout_same_shape(&operand->layout, &way->value->layout))
        return false;
    way->nodes[way->count++] = from;
    way->value = operand;
    return true;
}

/* The product that gave the scores, or NULL. */
static node *find_scores(trail *way) {
    node *at = graph_recent_producer(way->value), *test = NULL;
    if (at && go_to(way, at, cleared_of_nan(at, &test))) {
        way->nodes[way->count++] = test;
        way->lost_rows = BOTH_ROWS_ARE_ZEROS;
        at = graph_recent_producer(way->value);
    }
    while (at && go_to(way, at, cast_from(at)))
        at = graph_recent_producer(way->value);
    const norm_attributes *softmax =
        at && at->definition == &softmax_definition ? at->attributes : NULL;
    if (!softmax || softmax->axis != way->value->layout.ndim - 1 ||
        !go_to(way, at, node_input(at, NORM_X)))
        return NULL;
    way->scale = softmax->scale;
    way->mask = node_input(at, NORM_ADD);
    while ((at = graph_recent_producer(way->value)) && !is_plain_product(at))
        if (!go_to(way, at, step_back(way, at)))
            return NULL;
    return at;
}

/* q or k, from before it was scaled. The kernel scales after it sums, so a factor stays where it is
 * if it may be what keeps those sums in range. */
static const vkern_array *unscaled(trail *way, const vkern_array *factor) {
    node *producer = graph_recent_producer(factor);
    double by = 1;
    const vkern_array *before = step_scales(step_of(producer), &by);
    if (!before || !(by >= 0x1p-8 && by <= 0x1p8) || before->dtype != factor->dtype)
        return factor;
    way->nodes[way->count++] = producer;
    way->scale *= by;
    return before;
}

/* As (..., lines, columns), which the second factor is if it is to be transposed. */
static vkern_array lines_of(const node *product, vkern_array lines, bool are_columns) {
    if (are_columns == !((const vkern_matmul_options *)product->attributes)->transpose_b) {
        const layout turned = matrices_transposed(&lines.layout);
        array_set_layout(&lines, &turned);
    }
    return lines;
}

static bool is_worthwhile(const vkern_array *k, const vkern_array *v) {
    const int64_t depth = columns_of(&k->layout), width = columns_of(&v->layout);
    return k->dtype != VKERN_F64 && rows_of(&k->layout) >= LEAST_KEYS &&
           (depth | width) % ATTENTION_UNIT == 0 &&
           MAX(depth, width) * dtype_bytes(k->dtype) <= MOST_BYTES_OF_A_VECTOR;
}

node *find_attention(const node *product) {
    trail way = {.value = node_input(product, PRODUCT_FIRST), .lost_rows = BOTH_ROWS_ARE_NAN};
    node *scores =
        is_plain_product(product) && ((const vkern_matmul_options *)product->attributes)->alpha == 1
            ? find_scores(&way)
            : NULL;
    if (!scores)
        return NULL;
    const vkern_matmul_options *first = scores->attributes, *second = product->attributes;
    const vkern_array *q = unscaled(&way, node_input(scores, PRODUCT_FIRST));
    const vkern_array k = lines_of(scores, *unscaled(&way, node_input(scores, PRODUCT_SECOND)),
                                   true),
                      v = lines_of(product, *node_input(product, PRODUCT_SECOND), false);
    const attention_attributes own = {way.scale * first->alpha, false, way.lost_rows,
                                      MIN(first->precision, second->precision)};
    node *made = is_worthwhile(&k, &v) && isnormal((float)own.scale)
                     ? graph_create_stand_in(product, (call){.definition = &attention_definition,
                                                             ATTRIBUTES(own),
                                                             INPUTS(q, &k, &v, way.mask, NULL)})
                     : NULL;
    way.nodes[way.count++] = scores;
    for (int i = 0; made && i < way.count; i++)
        graph_bypass(way.nodes[i]);
    return made;
}
