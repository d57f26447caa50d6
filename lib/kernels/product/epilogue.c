#include "kernels/product/epilogue.h"

static nest_value apply_roughly(nest *to, int op, nest_value x, nest_value y) {
    return nest_add_step(to, (nest_step){STEP_APPLY, (uint8_t)op, to->steps[x].dtype,
                                         .may_flush = true, .operands = {x, y}});
}

/* A unit's number is that of its row if the bias is one of rows. */
hook_site product_epilogue_site(const product_epilogue *of, vkern_dtype sums, int32_t vector,
                                bound_nest *made) {
    if (!of->bias_type && !of->activation)
        return (hook_site){0};
    nest *to = &made->nest;
    const int64_t length = of->bias_type ? of->bias_length : vector;
    nest_begin(to, 2, (int64_t[]){length, of->is_bias_of_rows ? vector : 1}, 0);
    const affine each = affine_dense(to, ~0U), line = affine_dense(to, 1);
    nest_value value = hook_take(made, sums, &each);
    to->steps[value].may_flush = true;
    if (of->bias_type) {
        const int bias =
            nest_add_operand(to, (nest_operand){(uint8_t)of->bias_type, .source = 1,
                                                .align = (uint8_t)alignment_of(of->bias.address)});
        made->operands.spans[bias] = of->bias;
        value =
            apply_roughly(to, VKERN_OP_ADD, value, nest_cast(to, nest_load(to, bias, &line), sums));
    }
    if (of->activation == VKERN_ACTIVATION_RELU)
        value = apply_roughly(to, OP_RECTIFY, value, 0);
    else if (of->activation)
        value = sums == VKERN_F64 ? nest_apply(to, VKERN_OP_GELU, sums, value, 0, 0)
                                  : apply_roughly(to, OP_ROUGH_GELU, value, 0);
    hook_give(made, &each, value);
    nest_finish(to);
    return (hook_site){.dtype = sums, .vector = vector, .slots = 1, .own = made};
}
