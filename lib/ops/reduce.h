#ifndef OPS_REDUCE_H
#define OPS_REDUCE_H

#include "kernels/reduce/reduce.h"
#include "ops/recipe.h"

typedef struct reduce_attributes {
    elementwise of;
    vkern_reduce_options options; /* Inference moves what matters of them to the rest. */
    int32_t reduction;            /* a vkern_reduction, or REDUCE_RMS */
    uint32_t axes;
    int32_t keepdims, rebroadcast;
    double correction;
} reduce_attributes;

/* Sets a bit for each axis that the options name. */
vkern_status reduce_find_axes(const layout *of, const vkern_reduce_options *options,
                              unsigned *axes);

/* Without strides. */
layout reduce_result_shape(const layout *input, unsigned axes, bool keepdims);

/* The standard deviation, for a caller that has the mean. It has no derivative. */
vkern_status reduce_spread_around(const vkern_array *x, const vkern_array *mean,
                                  const vkern_reduce_options *options, vkern_array **out);

/* reduce_expansion.c */
bool reduce_nests(const node *of, nesting *how);
nest_value expand_reduce(expansion *into, const node *of, const affine *index);

/* reduce_gradient.c */
vkern_status derive_reduce(pass *pass);
unsigned reduce_keeps(const node *of);

#endif
