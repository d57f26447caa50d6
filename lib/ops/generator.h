#ifndef OPS_GENERATOR_H
#define OPS_GENERATOR_H

#include "kernels/random/random.h"
#include "ops/definitions.h"

/* The graph's state lock guards the state, and putting work on the lanes in the stream. */
struct vkern_generator {
    atomic_long holders;
    vkern_device *device;
    vkern_generator_state state;
    vkern_array *lanes;
};

static inline vkern_generator *generator_retain(vkern_generator *generator) {
    atomic_fetch_add(&generator->holders, 1);
    return generator;
}

/* The start of the attributes of a call on a generator, which holds it. */
typedef struct generator_move {
    vkern_generator *generator;
    vkern_generator_state before, after;
    /* Sets `after` from `before`. NULL leaves it. */
    vkern_status (*advance)(struct generator_move *move);
} generator_move;

/* Makes the call, with the lanes as its last output, and moves the generator on if it succeeds.
 * `out` may be NULL. */
vkern_status generator_call(call call, generator_move *move, vkern_array **out);

vkern_status renew_generator_call(const node *recorded, node **renewed);
void retract_generator_call(const node *renewed);
void release_generator(void *attributes);

#define GENERATOR_DEFINITION                                                                       \
    .traits = TRAIT_LOWERED_ANEW | TRAIT_AT_ONCE, .renew = renew_generator_call,                   \
    .retract = retract_generator_call, .release = release_generator

#endif
