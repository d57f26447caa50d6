/* Which of the routines in shaders/include/routine_list.glsl a step or a reduction calls. */
#ifndef KERNELS_NEST_ROUTINES_H
#define KERNELS_NEST_ROUTINES_H

#include "kernels/nest/nest.h"

/* An empty one leaves its operand as it is. */
typedef struct routine_name {
    char text[32];
} routine_name;

typedef struct step_routines {
    routine_name routine, widen, narrow;
    routine_name widen_and_hide; /* see opaque_zero in routines.glsl */
} step_routines;

step_routines routines_of_step(int op, vkern_dtype takes, vkern_dtype gives, int arity);

/* As in shaders/include/nest/reductions.glsl. */
enum {
    WIDEN_ELEMENT,
    CAST_ELEMENT,
    MAKE_FIRST,
    MAKE_SECOND,
    JOIN_FIRSTS,
    JOIN_SECONDS,
    NEW_DIGITS,
    NEW_EXPONENT,
    FINISH_TOTAL,
    NARROW_TOTAL,
    REDUCTION_HOOKS
};

void routines_of_reduction(int op, vkern_dtype elements, routine_name hooks[REDUCTION_HOOKS]);

#endif
