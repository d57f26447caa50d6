/* Builds a fused expression over views and scalars, with NumPy's promotion and broadcasting.
 *
 * After a failure, adding does nothing, and chain_store reports it. */
#ifndef KERNELS_MAP_CHAIN_H
#define KERNELS_MAP_CHAIN_H

#include "kernels/map/fused.h"
#include "select/encoder.h"

typedef struct chain {
    builder builder;
    layout shape; /* that all inputs broadcast to */
    view inputs[MAP_MAX_INPUTS];
} chain;

void chain_begin(chain *chain);

/* The same view gives the same term. The result must depend on every input. */
term chain_input(chain *chain, const view *input);

static inline term chain_ternary(chain *chain, vkern_op op, term x, term y, term z) {
    return builder_apply(&chain->builder, op, (term[]){x, y, z});
}

static inline term chain_binary(chain *chain, vkern_op op, term x, term y) {
    return chain_ternary(chain, op, x, y, y);
}

static inline term chain_unary(chain *chain, vkern_op op, term x) {
    return chain_ternary(chain, op, x, x, x);
}

static inline term chain_cast(chain *chain, term x, vkern_dtype dtype) {
    return builder_cast(&chain->builder, x, dtype);
}

/* Casts and broadcasts the term to the view, which may overlap the inputs. */
vkern_status chain_store(encoder *encoder, chain *chain, term result, const view *to);

/* Starts a problem of either family with the term's expression, and gives the inputs' spans and
 * alignments, the scalars, and the inputs' layouts in this shape. */
vkern_status chain_describe(chain *chain, term result, const layout *shape, fused_problem *problem,
                            layout *layouts, operands *operands);

#endif
