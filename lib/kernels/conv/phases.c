#include "kernels/conv/phases.h"

#include "kernels/nest/nest.h"

enum { IMAGE, GROUP, CHANNEL, HEIGHT, WIDTH, AXES };

static int add_operand(bound_nest *to, const view *of, bool is_output) {
    const int at = nest_add_operand(
        &to->nest, (nest_operand){(uint8_t)of->dtype, is_output, (uint8_t)to->nest.operand_count,
                                  .align = (uint8_t)alignment_of(of->span.address)});
    to->operands.spans[at] = of->span;
    return at;
}

static affine with_strides(const nest *of, const int64_t strides[AXES]) {
    affine offset = {0};
    for (int axis = 0; axis < AXES; axis++)
        offset.strides[axis] = of->base.shape[axis] > 1 ? (int32_t)strides[axis] : 0;
    return offset;
}

/* Gives the coordinates of a pixel's phase, and of its number in that. */
static affine find_phase(nest *to, int axis, const phasing *of, affine *number) {
    *number = affine_dense(to, 1U << axis);
    if (of->stride == 1)
        return (affine){0};
    number->offset = of->shift;
    const nest_value place = nest_index(to, number, VKERN_U32),
                     stride = nest_index(to, &(affine){.offset = of->stride}, VKERN_U32);
    const nest_value quotient = nest_apply(to, OP_QUOTIENT, VKERN_U32, place, stride, 0),
                     whole = nest_apply(to, VKERN_OP_MUL, VKERN_U32, quotient, stride, 0);
    *number = nest_computed_axis(to, quotient, of->length);
    return nest_computed_axis(to, nest_apply(to, VKERN_OP_SUB, VKERN_U32, place, whole, 0),
                              of->stride);
}

void phases_interleave(encoder *encoder, const phase_results *of, const view *bias,
                       const view *result) {
    const int64_t *shape = result->layout.shape, *own = result->layout.strides,
                  *from = of->first.layout.strides, channels = shape[1] / of->groups;
    const int64_t filters = of->first.layout.shape[1] / of->groups;
    bound_nest made;
    nest *to = &made.nest;
    nest_begin(to, AXES, (int64_t[]){shape[0], of->groups, channels, shape[2], shape[3]}, 0);
    affine offset = with_strides(to, (int64_t[AXES]){from[0], filters * from[1], from[1]});
    nest_value meets[2] = {0};
    for (int axis = 0; axis < 2; axis++) {
        const phasing *along = &of->along[axis], *inner = &of->along[1];
        affine number;
        affine phase = find_phase(to, HEIGHT + axis, along, &number);
        if (along->apart * along->joined < along->stride)
            phase = nest_bounded(to, &phase, along->apart * along->joined, &meets[axis]);
        const int64_t between = along->apart > 1 ? of->spacing * (axis ? 1 : inner->apart)
                                                 : from[1] * channels * (axis ? 1 : inner->joined);
        offset = affine_sum(affine_sum(offset, &phase, between), &number, from[2 + axis]);
    }
    nest_value value = nest_load(to, add_operand(&made, &of->first, false), &offset);
    if (meets[0] || meets[1]) {
        const affine channel = with_strides(to, (int64_t[AXES]){0, channels, 1});
        const nest_value rest = bias->dtype
                                    ? nest_load(to, add_operand(&made, bias, false), &channel)
                                    : nest_index(to, &(affine){0}, result->dtype);
        for (int axis = 0; axis < 2; axis++)
            if (meets[axis])
                value = nest_apply(to, VKERN_OP_WHERE, result->dtype, meets[axis], value, rest);
    }
    const affine place =
        with_strides(to, (int64_t[]){own[0], channels * own[1], own[1], own[2], own[3]});
    nest_store(to, add_operand(&made, result, true), &place, value);
    nest_finish(to);
    nest_launch(encoder, to, &made.operands);
}
