/* What a caller asks to have computed elementwise, before it becomes a chain. */
#ifndef OPS_RECIPE_H
#define OPS_RECIPE_H

#include "kernels/map/chain.h"

/* An operation, or else a text, or else the one operand as it is; and then perhaps a cast. */
typedef struct recipe {
    vkern_op op;
    const char *text;
    vkern_dtype cast;
    const vkern_operand *operands;
    size_t count;
} recipe;

static inline bool operand_is_scalar(const vkern_operand *operand) {
    return operand->kind >= VKERN_OPERAND_BOOL;
}

/* Checks the operands, and that they broadcast. Sets *device if it is NULL and they have one. */
vkern_status recipe_check(const recipe *recipe, vkern_device **device);

/* Applies the recipe to terms that stand for its operands. */
term recipe_apply(const recipe *recipe, chain *chain, const term *operands);

/* For an operand that is no lazy. */
term chain_operand(chain *chain, const vkern_operand *operand);

/* Adds the rest of a call to its job, given the chain that the recipe has become. */
typedef vkern_status recipe_use(encoder *encoder, chain *chain, term result, const void *context,
                                vkern_array **out);

/* Stores the result by the rule for outputs. */
recipe_use recipe_store;

/* Whether this thread's observer follows an operand, or `out`, which may be NULL. Nothing is then
 * deferred, since the observer must hear of it now. */
bool recipe_is_followed(const recipe *recipe, const vkern_array *out);

/* A whole public call, named `function` in messages. *out may be an array that it writes to. */
vkern_status recipe_run(const char *function, const recipe *recipe, recipe_use *use,
                        const void *context, vkern_array **out);

enum { RECIPE_MAX_OPERANDS = MAP_MAX_INPUTS + MAP_MAX_SCALARS };

#endif
