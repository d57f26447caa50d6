/* What the library itself does with sets of named arrays. */
#ifndef NN_WEIGHTS_H
#define NN_WEIGHTS_H

#include <vkern/optimizer.h>
#include <vkern/weights.h>

/* The optimizer whose state the set is, and whose file so holds more than its arrays, or NULL. */
vkern_optimizer **weights_owner_of(const vkern_weights *weights);

/* Adds the arrays of another set, which may be NULL, with the prefix before their names. */
vkern_status weights_add_all(vkern_weights *weights, const char *prefix, const vkern_weights *more);

/* The set has the name. */
vkern_status weights_replace(vkern_weights *weights, const char *name, const vkern_array *array);

/* Trades their arrays, and not their owners. */
void weights_swap(vkern_weights *a, vkern_weights *b);

#endif
