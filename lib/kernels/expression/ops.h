/* What op_table.h says of each elementwise operation. */
#ifndef KERNELS_MAP_OPS_H
#define KERNELS_MAP_OPS_H

#include "core/dtype.h"
#include <vkern/map.h>

/* Steps that are no vkern_op. OP_INDEX gives each element's row-major index, as u32. */
enum { OP_INDEX = 126, OP_CAST = 127 };

enum { MAP_MAX_ARITY = 3 };

/* What a step does, once its operands' types have been promoted. */
typedef struct op_plan {
    int op;            /* 0 if the result is the first operand */
    vkern_dtype takes; /* to which the operands are cast first */
    vkern_dtype gives;
} op_plan;

/* Refuses a value that is no operation. */
vkern_status op_check(vkern_op op);

/* Refuses a type that the operation does not take. */
vkern_status op_plan_for(vkern_op op, vkern_dtype promoted, op_plan *plan);

/* Whether each integer operand becomes the least floating type that holds it. */
bool op_floats_integers(vkern_op op);

/* The formula for what an operand of a step gets. NULL if the step is flat wherever it has a slope.
 */
const char *op_slope(int op, int operand);

/* Whether the device may differ from the rounded result on the same operands. */
bool op_is_inexact(int op, vkern_dtype takes);

/* 0 if there is none of that name. */
int op_named(const char *name);

static inline bool op_compares(int op) {
    return op >= VKERN_OP_EQ && op <= VKERN_OP_GE;
}

#endif
