/* An elementwise expression, as a list of steps over registers.
 *
 * The text is nested calls over the inputs a to d and the scalars s0 to s3, such as
 * add(add(a,b),s0). One call on its inputs in order goes by its bare name: add is add(a,b), and
 * copy is a, and fill is s0. */
#ifndef OPS_MAP_EXPRESSION_H
#define OPS_MAP_EXPRESSION_H

#include "kernel/problem.h"

/* Registers hold the inputs, the scalars, and each step's result. As in shaders/map.comp. */
enum {
    MAP_MAX_INPUTS = 4,
    MAP_MAX_SCALARS = 4,
    MAP_MAX_STEPS = 8,
    FIRST_SCALAR_REGISTER = MAP_MAX_INPUTS,
    FIRST_STEP_REGISTER = FIRST_SCALAR_REGISTER + MAP_MAX_SCALARS
};

typedef enum map_opcode { OPCODE_NONE, OPCODE_ADD } map_opcode;

typedef struct map_step {
    uint8_t opcode, x, y;
} map_step;

typedef struct expression {
    uint8_t input_count, scalar_count, step_count;
    uint8_t result; /* a register */
    map_step steps[MAP_MAX_STEPS];
} expression;

extern const expression expression_copy, expression_fill, expression_add;

extern const key_kind key_expression;

/* `registers` starts with the inputs and the scalars. */
double expression_evaluate(const expression *of,
                           double registers[FIRST_STEP_REGISTER + MAP_MAX_STEPS]);

#endif
