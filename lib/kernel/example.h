/* One concrete call of a problem, for checking and timing. Its inputs are a hash of their position,
 * so the device and the reference each compute them, and no array has to exist on the host. */
#ifndef KERNEL_EXAMPLE_H
#define KERNEL_EXAMPLE_H

#include "base/numbers.h"
#include "kernel/family.h"

/* The values are those of shaders/trial_fill.comp. */
typedef enum example_content {
    EXAMPLE_POISON,
    EXAMPLE_BITS,
    EXAMPLE_REALS,  /* in [-1, 1) */
    EXAMPLE_FACTORS /* 1, 2 or 1/2, of either sign: their products are exact in any order */
} example_content;

typedef struct example_operand {
    vkern_dtype dtype; /* 0 if the problem does not use this operand */
    layout layout;
    int64_t misalignment; /* bytes by which the first element is past a multiple of 16 */
    example_content content;
    uint32_t rarity; /* a factor is 2 or 1/2 if its hash is below this */
} example_operand;

struct example {
    int operand_count; /* the output is the last */
    example_operand operands[PROBLEM_MAX_OPERANDS];
    scalar scalars[FAMILY_MAX_SCALARS];
    double scale;          /* the typical size of a result. Errors are given as shares of it */
    double tolerance;      /* the largest error of a right result; 0 for exact ones */
    double reference_cost; /* how many steps one element of the reference takes */
};

/* An input of reals in [-1, 1), or of random bits if the type is an integer. */
static inline example_operand example_input(vkern_dtype dtype, layout of, int64_t align) {
    return (example_operand){.dtype = dtype,
                             .layout = of,
                             .misalignment = align % 16,
                             .content = dtype == VKERN_F32 ? EXAMPLE_REALS : EXAMPLE_BITS};
}

static inline example_operand example_output(vkern_dtype dtype, layout of, int64_t align) {
    return (example_operand){.dtype = dtype, .layout = of, .misalignment = align % 16};
}

static inline uint32_t example_seed(int operand) {
    return 0x9e3779b9U * (uint32_t)(operand + 1);
}

/* The word at an offset from the operand's first element. */
static inline uint32_t example_word(const example *of, int operand, int64_t offset) {
    uint32_t word = (uint32_t)offset + example_seed(operand);
    word = (word ^ word >> 16) * 0x7feb352dU;
    word = (word ^ word >> 15) * 0x846ca68bU;
    word ^= word >> 16;
    const example_operand *input = &of->operands[operand];
    if (input->content == EXAMPLE_FACTORS)
        return word << 31 | float_bits(word >= input->rarity ? 1.0F : word & 2 ? 2.0F : 0.5F);
    return input->content == EXAMPLE_REALS ? float_bits((float)((int32_t)word >> 8) * 0x1p-23F)
                                           : word;
}

static inline double example_real(const example *of, int operand, int64_t offset) {
    return float_from_bits(example_word(of, operand, offset));
}

#endif
