/* One concrete call of a problem, for checking and timing. Its inputs are a hash of their position,
 * so the device and the reference each compute them, and no array has to exist on the host. */
#ifndef SELECT_EXAMPLE_H
#define SELECT_EXAMPLE_H

#include "base/numbers.h"
#include "core/dtype.h"
#include "select/family.h"

/* The values are those of shaders/tune/trial_fill.comp. */
typedef enum example_content {
    EXAMPLE_POISON,
    EXAMPLE_BITS,
    EXAMPLE_REALS,          /* in [-1, 1), with all the digits of their type */
    EXAMPLE_FACTORS,        /* 1, 2 or 1/2, of either sign: their products are exact in any order */
    EXAMPLE_POSITIVE_REALS, /* in [1/2, 1) */
    EXAMPLE_SMALL_INTEGERS, /* from 0 to below the bound */
    EXAMPLE_LARGER_REALS    /* in [1, 2) */
} example_content;

typedef struct example_operand {
    vkern_dtype dtype; /* 0 if the problem does not use this operand */
    layout layout;
    int64_t misalignment;    /* bytes by which the first element is past a multiple of 16 */
    example_content content; /* an output has one if it is read too */
    uint32_t bound; /* of small integers; and a factor is 2 or 1/2 if its hash is below it */
} example_operand;

struct example {
    int operand_count;
    int further_outputs; /* the last operand is an output, and so are this many before it */
    example_operand operands[FAMILY_MAX_OPERANDS];
    scalar scalars[FAMILY_MAX_SCALARS];
    double scale; /* the typical size of a result. Errors are given as shares of it */
    double
        tolerance;   /* the largest error of a right result; 0 for exact ones. Integers are exact */
    double rounding; /* allowed on top, as a share of the element itself */
    double reference_cost; /* how many steps one element of the reference takes */
    bool may_abstain; /* an element whose reference is not finite is compared among variants only */
};

static inline int example_first_output(const example *of) {
    return of->operand_count - 1 - of->further_outputs;
}

/* An input of reals in [-1, 1), of bools, or of random bits if the type is an integer. */
static inline example_operand example_input(vkern_dtype dtype, layout of, int64_t align) {
    return (example_operand){.dtype = dtype,
                             .layout = of,
                             .misalignment = align % 16,
                             .content = dtype == VKERN_BOOL       ? EXAMPLE_SMALL_INTEGERS
                                        : dtype_is_integer(dtype) ? EXAMPLE_BITS
                                                                  : EXAMPLE_REALS,
                             .bound = 2};
}

static inline example_operand example_output(vkern_dtype dtype, layout of, int64_t align) {
    return (example_operand){.dtype = dtype, .layout = of, .misalignment = align % 16};
}

/* Small integers also stay within their type. */
static inline uint32_t example_bound(const example_operand *of) {
    const bool is_cut = of->content == EXAMPLE_SMALL_INTEGERS && of->bound > dtype_most(of->dtype);
    return is_cut ? (uint32_t)dtype_most(of->dtype) + 1 : of->bound;
}

static inline uint32_t example_seed(int operand) {
    return 0x9e3779b9U * (uint32_t)(operand + 1);
}

/* For a job that is only to be compiled: operands that lie apart, at addresses that are made up. */
operands example_stand_ins(const problem *problem);

/* The cell at an offset from the operand's first element. */
uint32_t example_cell(const example *of, int operand, int64_t offset);

/* The element at an offset from the first. In a complex operand, offsets count parts. */
double example_value(const example *of, int operand, int64_t offset);

#endif
