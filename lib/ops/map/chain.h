/* Builds a fused expression over views and scalars, with NumPy's promotion and broadcasting.
 *
 * After a failure, adding does nothing, and chain_store reports it. */
#ifndef OPS_MAP_CHAIN_H
#define OPS_MAP_CHAIN_H

#include "ops/call.h"
#include <vkern/map.h>

typedef struct chain chain;
typedef struct term term;

void chain_begin(chain *chain);

term chain_input(chain *chain, const view *input);
term term_of_integer(int64_t value);
term term_of_real(double value);

term chain_unary(chain *chain, vkern_op op, term x);
term chain_binary(chain *chain, vkern_op op, term x, term y);
term chain_ternary(chain *chain, vkern_op op, term x, term y, term z);
term chain_cast(chain *chain, term x, vkern_dtype dtype);

/* Casts and broadcasts the term to the view, which may overlap the inputs. */
vkern_status chain_store(call *call, chain *chain, term result, const view *to);

#endif
