/* The derivatives of softmax and the norms. */
#include "nn/tape/tape.h"

#include "ops/norm/norm.h"

vkern_status derive_softmax(pass *pass) {
    const entry *entry = pass->entry;
    const vkern_reduce_options along = reducing(1U << entry->details.norm.axis, true);
    const vkern_operand g = OF(pass->gradient), y = OF(entry->result.kept);
    const bool is_log = entry->kind == OPERATION_LOG_SOFTMAX;
    vkern_array **sum = temporary(&pass->held), **part = temporary(&pass->held);
    TRY(vkern_fuse_reduce(is_log ? "a" : "mul(a,b)", (vkern_operand[]){g, y}, is_log ? 1 : 2,
                          VKERN_SUM, &along, sum));
    TRY(vkern_fuse(is_log ? "sub(a,mul(exp(b),c))" : "mul(b,sub(a,c))", OPERANDS(g, y, OF(*sum)),
                   part));
    TRY(pass_give(pass, &entry->inputs[NORM_ADD], OF(*part)));
    if (entry->details.norm.scale == 1)
        return pass_give(pass, &entry->inputs[NORM_X], OF(*part));
    vkern_array **scaled = temporary(&pass->held);
    TRY(vkern_map(VKERN_OP_MUL, OPERANDS(OF(*part), REAL(entry->details.norm.scale)), scaled));
    return pass_give(pass, &entry->inputs[NORM_X], OF(*scaled));
}

static vkern_status combine(pass *pass, vkern_op op, const vkern_array **x, const vkern_array *y) {
    if (!y)
        return VKERN_OK;
    vkern_array **result = temporary(&pass->held);
    TRY(vkern_map(op, OPERANDS(OF(*x), OF(y)), result));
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
    TRY(combine(pass, VKERN_OP_ADD, &z, inputs[NORM_ADD].kept));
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
    vkern_array **variance = temporary(held), **mean = temporary(held), **along = temporary(held);
    vkern_array **part = temporary(held);
    TRY(combine(pass, VKERN_OP_MUL, &h, inputs[NORM_WEIGHT].kept));
    TRY(vkern_reduce(z, VKERN_VAR, &row, variance));
    TRY(vkern_reduce(h, VKERN_MEAN, &row, mean));
    TRY(vkern_fuse_reduce("mul(a,b)", OPERANDS(OF(h), OF(*n)), VKERN_MEAN, &row, along));
    TRY(vkern_fuse(
        "mul(sub(sub(a,b),mul(c,d)),rsqrt(add(e,s0)))",
        OPERANDS(OF(h), OF(*mean), OF(*n), OF(*along), OF(*variance), REAL(plain.epsilon)), part));
    TRY(pass_give(pass, &inputs[NORM_ADD], OF(*part)));
    return pass_give(pass, &inputs[NORM_X], OF(*part));
}

/* As above, in two reductions and one chain over the whole of x. */
vkern_status derive_batch_norm(pass *pass) {
    enum { X, MEAN, VARIANCE, WEIGHT, BIAS };
    const place *inputs = pass->entry->inputs;
    const layout *shape = &inputs[X].layout;
    const vkern_reduce_options others = reducing_to_channels(shape->ndim);
    const vkern_operand g = OF(pass->gradient), x = OF(inputs[X].kept),
                        mean = OF(inputs[MEAN].kept);
    temporaries *held = &pass->held;
    vkern_array **factor = temporary(held), **of_bias = temporary(held), **along = temporary(held);
    vkern_array **part = temporary(held);
    TRY(vkern_fuse("rsqrt(add(a,s0))",
                   OPERANDS(OF(inputs[VARIANCE].kept), REAL(pass->entry->details.norm.epsilon)),
                   factor));
    TRY(vkern_fuse_reduce(widening(inputs[X].dtype), &g, 1, VKERN_SUM, &others, of_bias));
    TRY(vkern_fuse_reduce("mul(a,mul(sub(b,c),d))", OPERANDS(g, x, mean, OF(*factor)), VKERN_SUM,
                          &others, along));
    TRY(pass_give(pass, &inputs[BIAS], OF(*of_bias)));
    TRY(pass_give(pass, &inputs[WEIGHT], OF(*along)));
    if (!pass_wants(pass, &inputs[X]))
        return VKERN_OK;
    const vkern_array *slope = *along, *scale = *factor;
    TRY(combine(pass, VKERN_OP_MUL, &slope, *factor));
    TRY(combine(pass, VKERN_OP_MUL, &scale, inputs[WEIGHT].kept));
    const double share = (double)shape->shape[1] / (double)layout_count(shape);
    TRY(vkern_fuse("mul(sub(a,mul(add(mul(sub(b,c),d),e),s0)),f)",
                   OPERANDS(g, x, mean, OF(slope), OF(*of_bias), OF(scale), REAL(share)), part));
    return pass_give(pass, &inputs[X], OF(*part));
}
