/* What the map and reduce families share: an expression with the layouts of its operands, and
 * running that as a loop nest. */
#ifndef KERNELS_MAP_FUSED_H
#define KERNELS_MAP_FUSED_H

#include "kernels/expression/expression.h"
#include "kernels/nest/variant.h"

/* The start of both families' problems. Its operands are the inputs, and in a map the output. */
typedef struct fused_problem {
    problem base;
    problem_strides strides;
    uint8_t aligns[PROBLEM_MAX_OPERANDS + 1]; /* in bytes; 0 for as much as could be of use */
    expression op;
    uint8_t has_output;
} fused_problem;

/* Written as one number for all operands, or as one for each, such as 4/16/16. */
extern const key_kind key_alignments;

#define FUSED_LAYOUT_KEYS                                                                          \
    {.name = "strides", .kind = &key_strides, .offset = offsetof(fused_problem, strides)}, {       \
        .name = "align", .kind = &key_alignments, .offset = offsetof(fused_problem, aligns)        \
    }

static inline int fused_operand_count(const fused_problem *fused) {
    return fused->op.input_count + fused->has_output;
}

static inline vkern_dtype fused_dtype_of(const fused_problem *fused, int operand) {
    return operand < fused->op.input_count ? (vkern_dtype)fused->op.types[operand]
                                           : expression_gives(&fused->op);
}

static inline int64_t fused_align_of(const fused_problem *fused, int operand) {
    return fused->aligns[operand] ? fused->aligns[operand] : 16;
}

layout fused_layout_of(const fused_problem *fused, int operand);
int64_t fused_element_count(const fused_problem *fused);
int64_t fused_widest_bytes(const fused_problem *fused);
bool expression_needs_f64(const expression *of);

/* Checks a parsed problem's operands, and gives their layouts. */
vkern_status fused_check(fused_problem *fused, layout *layouts);

/* Takes layouts of one shape, in their final order and merged, and drops the alignments that are
 * of no use with them. */
void fused_set_layouts(fused_problem *fused, const layout *layouts);

/* Whether a map's operand has 8 or 16 bits, and is aligned for loads of four rows of a column. */
bool fused_has_packed_columns(const fused_problem *fused, int operand);

/* How far apart two problems are in their expressions and layouts, sizes aside. */
double fused_distance(const fused_problem *a, const fused_problem *b);

/* Begins a nest over the problem's shape, and gives the expression's value. The output is the
 * operand after the inputs. */
nest_value fused_begin_nest(const fused_problem *fused, unsigned reduced, vkern_dtype stores,
                            nest *made);

/* Where an operand's elements lie. */
affine fused_place_of(const fused_problem *fused, int operand);

/* `operands` has the inputs and then the output. */
nest_operands fused_nest_operands(const fused_problem *fused, const operands *operands);

#endif
