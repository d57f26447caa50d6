/* Making one loop nest of a group of nodes. Each stored value asks its node for the element at an
 * index, and that asks the nodes of its inputs in turn, as far as they belong to the group. */
#ifndef GRAPH_EXPANSION_H
#define GRAPH_EXPANSION_H

#include "graph/definition.h"

typedef struct expansion expansion;

nest *expansion_nest(expansion *of);

/* The element of an input that has this row-major index, once it is broadcast to the shape. */
nest_value expand_input(expansion *into, const node *of, size_t input, const layout *shape,
                        const affine *index);

/* `number` tells it from the node's other scalars. */
nest_value expand_scalar(expansion *into, const node *of, int number, vkern_dtype dtype,
                         uint64_t bits);

/* An expression of the node's inputs, at such an index. */
nest_value expand_expression(expansion *into, const node *of, const elementwise *steps,
                             const layout *shape, const affine *index);

/* The coordinate that an input's element names along an axis: see nest_gathered. `spread` takes an
 * index to that of the input's element. The nest fails unless it so meets all of them. */
affine expand_gathered(expansion *into, const node *of, size_t input, const layout *spread,
                       const affine *index, int64_t length, nest_value *is_inside);

/* The row that an element of `how->shape` lies in. */
affine expansion_row_of(nest *of, const nesting *how, const affine *index);

/* The index in `how->shape` that the nest's loop is at, in the row whose result has this index. It
 * fails the nest unless that has such a loop. */
affine expansion_loop_index(expansion *into, const nesting *how, const affine *row);

/* The index of one element of that row, by its number. */
affine expansion_index_in_row(nest *of, const layout *shape, unsigned reduced, const affine *row,
                              const affine *position);

#endif
