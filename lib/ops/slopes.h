/* Building nodes from the formulas of slopes, which kernels/expression/op_table.h explains. */
#ifndef OPS_SLOPES_H
#define OPS_SLOPES_H

#include "ops/recipe.h"

/* What an operand of a step gets. NULL if the step is flat wherever it has a slope. */
const char *slope_of(const expression *of, const map_step *step, int operand);

/* That of an activation which is no step. */
extern const char sigmoid_slope[];

static inline bool slope_reads(const char *slope, int operand) {
    return slope && strchr(slope, 'X' + operand);
}

/* The values of one part. After a failure, building does nothing. */
typedef struct part_builder {
    pass *pass;
    vkern_status status;
    LIST_OF(vkern_array *) values;
} part_builder;

/* OP_CAST goes to `dtype`. */
vkern_operand part_apply(part_builder *part, int op, vkern_dtype dtype, vkern_operand *operands);

/* Takes a 16-bit operand to f32, and leaves any other. */
vkern_operand part_widen(part_builder *part, vkern_operand x);

/* Only the operands that the formula reads need be given. */
vkern_operand part_along(part_builder *part, const char *slope, vkern_operand gradient,
                         const vkern_operand operands[MAP_MAX_ARITY]);

/* Releases the values, which would else be stored when the graph is cut. If `wanted` is an
 * array, *result gets a handle on it first. */
vkern_status part_end(part_builder *part, vkern_operand wanted, vkern_array **result);

/* Takes the pass's gradient back through a function of x. */
vkern_status undo_function(pass *pass, const char *slope, const vkern_array *x);

#endif
