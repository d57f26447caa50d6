/* What a definition's `gradient` works with. */
#ifndef GRAPH_GRADIENT_H
#define GRAPH_GRADIENT_H

#include "graph/graph.h"
#include "graph/temporaries.h"

/* The way back through one node. */
typedef struct pass {
    const node *node;
    const edge *inputs, *result;
    const void *attributes;
    const vkern_array *gradient; /* of the result */
    temporaries held;            /* until the next node */

    const vkern_tape *tape;
    struct slot_state *slots;
    bool makes_zeros;
} pass;

/* NULL unless the definition keeps it, and it was given. */
static inline const vkern_array *kept(const edge *of) {
    return of->is_kept ? &of->array : NULL;
}

/* Whether a source lies behind the input. */
bool pass_wants(const pass *pass, const edge *input);

/* Adds to the gradient of an input, if that is wanted. A copy of the input may have another layout.
 * That broadcasts to the part's shape. The part may become the gradient itself, so nobody writes to
 * it afterwards. */
vkern_status pass_give(pass *pass, const edge *input, const vkern_array *part);

#endif
