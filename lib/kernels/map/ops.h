/* The table of elementwise operations: their names, and the types that they take and give. */
#ifndef KERNELS_MAP_OPS_H
#define KERNELS_MAP_OPS_H

#include "core/dtype.h"
#include <vkern/map.h>

/* Steps that are no vkern_op. OP_INDEX gives each element's row-major index, as u32. */
enum { OP_LAST_PUBLIC = VKERN_OP_GELU, OP_INDEX = 126, OP_CAST = 127 };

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

/* 0 if there is none of that name. */
int op_named(const char *name);

static inline bool op_compares(int op) {
    return op >= VKERN_OP_EQ && op <= VKERN_OP_GE;
}

#endif
