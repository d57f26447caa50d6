/* The derivatives of softmax, of the losses of labels, and of the norms. */
#include "graph/tape.h"

#include "kernels/norm/norm.h"
#include <math.h>

/* The next two add the sums that a part needs to the gradient a and the result b. With one plain
 * sum, both slopes would cancel where a weight is near 1. */

/* It is b (a - sum(a b)). The second sum is what the first one's rounding left. */
static vkern_status sum_for_softmax(pass *pass, const vkern_reduce_options *along,
                                    vkern_operand operands[4]) {
    vkern_array **sum = temporary(&pass->held), **rest = temporary(&pass->held);
    TRY(vkern_fuse_reduce(widening("mul(WIDE(a),b)", pass->gradient->view.dtype).text, operands, 2,
                          VKERN_SUM, along, sum));
    operands[2] = OF(*sum);
    TRY(vkern_fuse_reduce("mul(sub(a,c),b)", operands, 3, VKERN_SUM, along, rest));
    operands[3] = OF(*rest);
    return VKERN_OK;
}

/* It is a - exp(b) sum(a). One complex sum keeps the gradient of a weight over e^-0.5, of which a
 * line has at most one, apart from the others'. */
static vkern_status sum_for_log_softmax(pass *pass, const vkern_reduce_options *along,
                                        vkern_operand operands[4]) {
    vkern_array **sums = temporary(&pass->held);
    operands[3] = REAL(-0.5);
    TRY(vkern_fuse_reduce("gt(b,s0)/complex(where(t0,s1,a),where(t0,a,s1))",
                          OPERANDS(operands[0], operands[1], operands[3], REAL(0)), VKERN_SUM,
                          along, sums));
    operands[2] = OF(*sums);
    return VKERN_OK;
}

vkern_status derive_softmax(pass *pass) {
    const entry *entry = pass->entry;
    const vkern_reduce_options along = reducing(1U << entry->details.norm.axis, true);
    const bool is_log = entry->kind == OPERATION_LOG_SOFTMAX;
    vkern_operand operands[5] = {REAL(0), OF(pass->gradient), OF(entry->result.kept)};
    TRY((is_log ? sum_for_log_softmax : sum_for_softmax)(pass, &along, operands + 1));
    const short_text formula =
        widening(is_log ? "WIDE(b)/exp(t0)/OWN(mul(sub(where(gt(t0,s1),neg(mul(a,expm1(t0))),"
                          "sub(a,mul(t1,imag(c)))),mul(t1,real(c))),s0))"
                        : "OWN(mul(mul(b,sub(sub(a,c),d)),s0))",
                 entry->result.dtype);
    for (int input = NORM_X; input <= NORM_ADD; input++) {
        if (!pass_wants(pass, &entry->inputs[input]))
            continue;
        vkern_array **part = temporary(&pass->held);
        operands[0] = REAL(input == NORM_X ? entry->details.norm.scale : 1);
        TRY(vkern_fuse(formula.text, operands, COUNT_OF(operands), part));
        TRY(pass_give(pass, &entry->inputs[input], OF(*part)));
    }
    return VKERN_OK;
}

/* The scores a are probabilities or their logarithms, b has each row's class or -1, c numbers the
 * classes, and d / e is a row's gradient. */
vkern_status derive_label_loss(pass *pass) {
    enum { PREDICTIONS, SCORES, CLASSES, COUNT };
    const place *inputs = pass->entry->inputs;
    const layout *shape = &inputs[SCORES].layout;
    const vkern_array *g = pass->gradient;
    if (g->view.layout.ndim > 0)
        TRY(temporary_reshape(&pass->held, &g, &inputs[CLASSES].layout));
    vkern_array **numbers = temporary(&pass->held), **part = temporary(&pass->held);
    TRY(vkern_arange(g->storage->device, VKERN_I32, (size_t)shape->shape[shape->ndim - 1],
                     vkern_of_integer(0), vkern_of_integer(1), numbers));
    char text[160] = "";
    const bool is_of_logits = pass->entry->details.loss.is_of_logits;
    text_append(text, sizeof text, "%s/%s", inputs[COUNT].kept ? "div(d,e)" : "d",
                is_of_logits ? "where(and(t0,ge(b,s0)),mul(where(eq(b,c),expm1(a),exp(a)),t0),s1)"
                             : "where(and(t0,eq(b,c)),neg(div(t0,add(a,s1))),s0)");
    const vkern_operand operands[] = {vkern_of_integer(0),
                                      REAL(is_of_logits ? 0 : pass->entry->details.loss.epsilon),
                                      OF(inputs[SCORES].kept),
                                      OF(inputs[CLASSES].kept),
                                      OF(*numbers),
                                      OF(g),
                                      OF(inputs[COUNT].kept)};
    TRY(vkern_fuse(text, operands, COUNT_OF(operands) - !inputs[COUNT].kept, part));
    return pass_give(pass, &inputs[PREDICTIONS], OF(*part));
}

static vkern_status combine(pass *pass, const char *how, const vkern_array **x,
                            const vkern_array *y) {
    if (!y)
        return VKERN_OK;
    vkern_array **result = temporary(&pass->held);
    TRY(vkern_fuse(widening(how, (*x)->view.dtype).text, OPERANDS(OF(*x), OF(y)), result));
    *x = *result;
    return VKERN_OK;
}

/* With n the normalized z and h its gradient, that of z is (h - mean(h) - n mean(h n)) / spread. */
vkern_status derive_layer_norm(pass *pass) {
    const entry *entry = pass->entry;
    const place *inputs = entry->inputs;
    temporaries *held = &pass->held;
    const vkern_array *z = inputs[NORM_X].kept, *h = pass->gradient;
    TRY(pass_give(pass, &inputs[NORM_BIAS], OF(h)));
    TRY(temporary_cast(held, &z, dtype_widened(z->view.dtype)));
    TRY(combine(pass, "add(a,b)", &z, inputs[NORM_ADD].kept));
    vkern_layer_norm_options plain = VKERN_LAYER_NORM_OPTIONS_INIT;
    plain.axis = entry->details.norm.axis;
    plain.epsilon = entry->details.norm.epsilon;
    vkern_array **n = temporary(held);
    TRY(vkern_layer_norm(z, &plain, n));

    vkern_lazy *of_weight = NULL;
    TRY(vkern_lazy_map(VKERN_OP_MUL, OPERANDS(OF(h), OF(*n)), &of_weight));
    const vkern_status status = pass_give(pass, &inputs[NORM_WEIGHT], vkern_of_lazy(of_weight));
    vkern_lazy_release(of_weight);
    if (status != VKERN_OK ||
        !(pass_wants(pass, &inputs[NORM_X]) || pass_wants(pass, &inputs[NORM_ADD])))
        return status;

    const vkern_reduce_options row =
        reducing((1U << z->view.layout.ndim) - (1U << plain.axis), true);
    vkern_array **spread = temporary(held), **mean = temporary(held), **along = temporary(held);
    vkern_array **part = temporary(held);
    TRY(combine(pass, "mul(WIDE(a),b)", &h, inputs[NORM_WEIGHT].kept));
    TRY(vkern_reduce(z, VKERN_STD, &row, spread));
    TRY(vkern_fuse_reduce(widening("WIDE(a)", h->view.dtype).text, OPERANDS(OF(h)), VKERN_MEAN,
                          &row, mean));
    TRY(vkern_fuse_reduce("mul(a,b)", OPERANDS(OF(h), OF(*n)), VKERN_MEAN, &row, along));
    TRY(vkern_fuse(
        "div(sub(sub(a,b),mul(c,d)),hypot(e,s0))",
        OPERANDS(OF(h), OF(*mean), OF(*n), OF(*along), OF(*spread), REAL(sqrt(plain.epsilon))),
        part));
    TRY(pass_give(pass, &inputs[NORM_ADD], OF(*part)));
    return pass_give(pass, &inputs[NORM_X], OF(*part));
}

/* As above, in two reductions and one chain over the whole of x. */
vkern_status derive_batch_norm(pass *pass) {
    enum { X, MEAN, FACTOR, WEIGHT, BIAS };
    const place *inputs = pass->entry->inputs;
    const layout *shape = &inputs[X].layout;
    const vkern_reduce_options others = reducing_to_channels(shape->ndim);
    const vkern_operand g = OF(pass->gradient), x = OF(inputs[X].kept),
                        mean = OF(inputs[MEAN].kept);
    temporaries *held = &pass->held;
    const vkern_array *factor = inputs[FACTOR].kept;
    vkern_array **of_bias = temporary(held), **along = temporary(held), **part = temporary(held);
    TRY(vkern_fuse_reduce(widening("WIDE(a)", inputs[X].dtype).text, &g, 1, VKERN_SUM, &others,
                          of_bias));
    TRY(vkern_fuse_reduce("mul(a,mul(sub(b,c),d))", OPERANDS(g, x, mean, OF(factor)), VKERN_SUM,
                          &others, along));
    TRY(pass_give(pass, &inputs[BIAS], OF(*of_bias)));
    TRY(pass_give(pass, &inputs[WEIGHT], OF(*along)));
    if (!pass_wants(pass, &inputs[X]))
        return VKERN_OK;
    vkern_array **slope = temporary(held);
    const vkern_array *scale = factor;
    TRY(vkern_map(VKERN_OP_MUL, OPERANDS(OF(*along), OF(factor)), slope));
    TRY(combine(pass, "mul(WIDE(a),b)", &scale, inputs[WEIGHT].kept));
    const double share = (double)shape->shape[1] / (double)layout_count(shape);
    TRY(vkern_fuse("mul(sub(a,mul(add(mul(sub(b,c),d),e),s0)),f)",
                   OPERANDS(g, x, mean, OF(*slope), OF(*of_bias), OF(scale), REAL(share)), part));
    return pass_give(pass, &inputs[X], OF(*part));
}
