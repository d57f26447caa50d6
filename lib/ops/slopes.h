/* Building lazies from the formulas of slopes, which kernels/map/op_table.h explains. */
#ifndef OPS_SLOPES_H
#define OPS_SLOPES_H

#include "graph/tape.h"

/* What an operand of a step gets. NULL if the step is flat wherever it has a slope. */
const char *slope_of(const map_step *step, int operand);

/* That of an activation which is no step. */
extern const char sigmoid_slope[];

static inline bool slope_reads(const char *slope, int operand) {
    return slope && strchr(slope, 'X' + operand);
}

/* The lazies of one part. After a failure, building does nothing. */
typedef struct lazy_part {
    pass *pass;
    vkern_status status;
    LIST_OF(vkern_lazy *) lazies;
} lazy_part;

/* OP_CAST goes to `dtype`. */
vkern_operand part_apply(lazy_part *part, int op, vkern_dtype dtype, vkern_operand *operands);

/* Takes a 16-bit operand to f32, and leaves any other. */
vkern_operand part_widen(lazy_part *part, vkern_operand x);

/* Only the operands that the formula reads need be given. */
vkern_operand part_along(lazy_part *part, const char *slope, vkern_operand gradient,
                         const vkern_operand operands[MAP_MAX_ARITY]);

/* Releases the lazies, and returns the status. One that is spared stays for a later call. */
vkern_status part_end(lazy_part *part, const vkern_lazy *spared);

/* Takes the pass's gradient back through a function of x. */
vkern_status undo_function(pass *pass, const char *slope, const vkern_array *x);

#endif
