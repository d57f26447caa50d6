/* The derivatives of softmax, layer norm and RMS norm. */
#include "ops/norm.h"

#include "ops/reduce.h"
#include <math.h>

/* The next two add the sums that a part needs to the gradient a and the result b. With one plain
 * sum, both slopes would cancel where a weight is near 1. */

/* It is b (a - sum(a b)). The second sum is what the first one's rounding left. */
static vkern_status sum_for_softmax(pass *pass, const vkern_reduce_options *along,
                                    vkern_operand operands[4]) {
    vkern_array **sum = temporary(&pass->held), **rest = temporary(&pass->held);
    TRY(vkern_fuse_reduce(widening("mul(WIDE(a),b)", pass->gradient->dtype).text, operands, 2,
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
    const norm_attributes *own = pass->attributes;
    const vkern_reduce_options along = reducing(1U << own->axis, true);
    const bool is_log = pass->node->definition == &log_softmax_definition;
    vkern_operand operands[5] = {REAL(0), OF(pass->gradient), OF(kept(pass->result))};
    TRY((is_log ? sum_for_log_softmax : sum_for_softmax)(pass, &along, operands + 1));
    const short_text formula =
        widening(is_log ? "WIDE(b)/exp(t0)/OWN(mul(sub(where(gt(t0,s1),neg(mul(a,expm1(t0))),"
                          "sub(a,mul(t1,imag(c)))),mul(t1,real(c))),s0))"
                        : "OWN(mul(mul(b,sub(sub(a,c),d)),s0))",
                 pass->result->array.dtype);
    for (int input = NORM_X; input <= NORM_ADD; input++) {
        if (!pass_wants(pass, &pass->inputs[input]))
            continue;
        vkern_array **part = temporary(&pass->held);
        operands[0] = REAL(input == NORM_X ? own->scale : 1);
        TRY(vkern_fuse(formula.text, operands, COUNT_OF(operands), part));
        TRY(pass_give(pass, &pass->inputs[input], *part));
    }
    return VKERN_OK;
}

static vkern_status combine(pass *pass, const char *how, const vkern_array **x,
                            const vkern_array *y) {
    if (!y)
        return VKERN_OK;
    vkern_array **result = temporary(&pass->held);
    TRY(vkern_fuse(widening(how, (*x)->dtype).text, OPERANDS(OF(*x), OF(y)), result));
    *x = *result;
    return VKERN_OK;
}

/* With n the normalized z and h its gradient, that of z is (h - mean(h) - n mean(h n)) / spread.
 * An RMS norm takes 0 for the means of z and of h. */
vkern_status derive_layer_norm(pass *pass) {
    const edge *inputs = pass->inputs;
    const norm_attributes *own = pass->attributes;
    temporaries *held = &pass->held;
    const bool is_rms = pass->node->definition == &rms_norm_definition;
    const vkern_array *z = kept(&inputs[NORM_X]), *h = pass->gradient;
    TRY(pass_give(pass, &inputs[NORM_BIAS], h));
    TRY(temporary_cast(held, &z, dtype_widened(z->dtype)));
    TRY(combine(pass, "add(a,b)", &z, kept(&inputs[NORM_ADD])));
    vkern_layer_norm_options plain = VKERN_LAYER_NORM_OPTIONS_INIT;
    plain.axis = own->axis;
    plain.epsilon = own->epsilon;
    vkern_array **n = temporary(held);
    TRY((is_rms ? vkern_rms_norm : vkern_layer_norm)(z, &plain, n));

    vkern_array *of_weight = NULL;
    TRY(vkern_map(VKERN_OP_MUL, OPERANDS(OF(h), OF(*n)), &of_weight));
    const vkern_status status = pass_give(pass, &inputs[NORM_WEIGHT], of_weight);
    vkern_array_release(of_weight);
    if (status != VKERN_OK ||
        !(pass_wants(pass, &inputs[NORM_X]) || pass_wants(pass, &inputs[NORM_ADD])))
        return status;

    const vkern_reduce_options row = reducing((1U << z->layout.ndim) - (1U << plain.axis), true);
    vkern_array **spread = temporary(held), **mean = temporary(held), **along = temporary(held);
    vkern_array **part = temporary(held);
    TRY(combine(pass, "mul(WIDE(a),b)", &h, kept(&inputs[NORM_WEIGHT])));
    if (is_rms) {
        TRY(make_filled(z->storage->device, z->dtype, &(layout){0}, 0, mean));
        TRY(reduce_spread_around(z, *mean, &row, spread));
    } else {
        TRY(vkern_reduce(z, VKERN_STD, &row, spread));
        TRY(vkern_fuse_reduce(widening("WIDE(a)", h->dtype).text, OPERANDS(OF(h)), VKERN_MEAN, &row,
                              mean));
    }
    TRY(vkern_fuse_reduce("mul(a,b)", OPERANDS(OF(h), OF(*n)), VKERN_MEAN, &row, along));
    TRY(vkern_fuse(
        "div(sub(sub(a,b),mul(c,d)),hypot(e,s0))",
        OPERANDS(OF(h), OF(*mean), OF(*n), OF(*along), OF(*spread), REAL(sqrt(plain.epsilon))),
        part));
    TRY(pass_give(pass, &inputs[NORM_ADD], *part));
    return pass_give(pass, &inputs[NORM_X], *part);
}
