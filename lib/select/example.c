/* The host's copy of what shaders/tune/trial_fill.comp computes. */
#include "select/example.h"

static uint32_t hash(int operand, int64_t offset) {
    uint32_t word = (uint32_t)offset + example_seed(operand);
    word = (word ^ word >> 16) * 0x7feb352dU;
    word = (word ^ word >> 15) * 0x846ca68bU;
    return word ^ word >> 16;
}

/* An f32, cut to a narrower type, or as the upper half of an f64. */
static uint32_t real_cell(vkern_dtype dtype, float value) {
    const uint32_t bits = float_bits(value);
    const uint32_t sign = bits & 0x80000000U, magnitude = bits - sign;
    switch (dtype) {
    case VKERN_BF16:
        return bits >> 16;
    case VKERN_F16:
        return sign >> 16 | (MAX(magnitude >> 13, 113U << 10) - (112U << 10));
    case VKERN_F64:
        return sign | ((magnitude >> 3) + (896U << 20));
    default:
        return bits;
    }
}

uint32_t example_cell(const example *of, int operand, int64_t offset) {
    const example_operand *input = &of->operands[operand];
    const uint32_t word = hash(operand, offset);
    if (input->content == EXAMPLE_SMALL_INTEGERS)
        return dtype_is_long(input->dtype) && offset % 2 != 0 ? 0 : word % example_bound(input);
    const vkern_dtype dtype = dtype_real(input->dtype);
    if (input->content == EXAMPLE_BITS || (dtype == VKERN_F64 && offset % 2 == 0))
        return input->content == EXAMPLE_FACTORS ? 0 : word;
    if (input->content == EXAMPLE_FACTORS)
        return real_cell(dtype, (word & 1 ? -1.0F : 1.0F) * (word >= input->bound ? 1.0F
                                                             : word & 2           ? 2.0F
                                                                                  : 0.5F));
    const uint32_t fixed = input->content == EXAMPLE_REALS ? word : word >> 2 | 0x40000000U;
    return real_cell(dtype, (float)((int32_t)fixed >> 8) *
                                (input->content == EXAMPLE_LARGER_REALS ? 0x1p-22F : 0x1p-23F));
}

double example_value(const example *of, int operand, int64_t offset) {
    const vkern_dtype dtype = dtype_real(of->operands[operand].dtype);
    if (dtype == VKERN_F32) /* A sum's reference comes here for each of a billion elements. */
        return float_from_bits(example_cell(of, operand, offset));
    const int64_t first = offset * dtype_cells(dtype);
    return dtype_decode(dtype, (uint32_t[]){example_cell(of, operand, first),
                                            example_cell(of, operand, first + 1)});
}

operands example_stand_ins(const problem *problem) {
    example example = {0};
    problem->family->describe(problem, &example);
    operands made = {0};
    memcpy(made.scalars, example.scalars, sizeof made.scalars);
    for (int i = 0; i < example.operand_count; i++) {
        const example_operand *each = &example.operands[i];
        const uint64_t far_apart = (uint64_t)(i + 1) << 40;
        if (each->dtype)
            made.spans[i] = span_of(far_apart + (uint64_t)each->misalignment,
                                    layout_count(&each->layout) * dtype_bytes(each->dtype));
    }
    return made;
}
