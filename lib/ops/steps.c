#include "ops/steps.h"

#include <math.h>

step step_of(const node *of) {
    const elementwise *own = of && of->definition == &map_definition ? of->attributes : NULL;
    if (!own || own->steps.step_count != 1 || !dtype_is_floating(expression_gives(&own->steps)))
        return (step){0};
    const map_step *only = own->steps.steps;
    step found = {.op = step_arity(only) <= 2 && only->op != OP_CAST ? only->op : 0, .scalar = NAN};
    for (int i = 0; found.op && i < step_arity(only); i++) {
        if (only->operands[i] < FIRST_SCALAR_REGISTER)
            found.of[i] = node_input(of, only->operands[i]);
        else
            found.scalar = elementwise_scalar(own, only->operands[i]).real;
    }
    return found;
}

const vkern_array *step_scales(step of, double *by) {
    *by = of.op == VKERN_OP_DIV ? 1 / of.scalar : of.scalar;
    if (of.op == VKERN_OP_MUL && !(of.of[0] && of.of[1]))
        return of.of[!of.of[0]];
    return of.op == VKERN_OP_DIV && !of.of[1] ? of.of[0] : NULL;
}
