/* Reading elementwise nodes, for the rules that look for patterns. */
#ifndef OPS_STEPS_H
#define OPS_STEPS_H

#include "ops/recipe.h"

/* An elementwise node of one step in one real type. All zeros is none. */
typedef struct step {
    int op;
    const vkern_array *of[2]; /* NULL for the scalar */
    double scalar;
} step;

/* `of` may be NULL. */
step step_of(const node *of);

/* The array of a product with a scalar, or of a quotient by one. Else NULL. */
const vkern_array *step_scales(step of, double *by);

#endif
