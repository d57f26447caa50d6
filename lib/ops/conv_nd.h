/* What the files of convolutions along any number of axes share. */
#ifndef OPS_CONV_ND_H
#define OPS_CONV_ND_H

#include "ops/definitions.h"

/* A convolution of x with a weight gives y. With a gradient in the place of y, either factor and
 * that give the gradient of the other. */
typedef struct conv_request {
    const vkern_array *x, *weight, *y; /* NULL for the one that is wanted */
    /* Of that one, which has elements. The last windows may be left out of y. */
    layout shape;
    vkern_conv_nd_options options; /* The bias is for y or x, and the activation for y. */
} conv_request;

/* conv_nd.c. All that can be told without the arrays. */
vkern_status conv_check_options(const vkern_conv_nd_options *of, int axes, bool is_transposed);

/* conv_folding.c. It takes a request that has been checked, and rounds each sum once. Only y may
 * go into an existing array. */
vkern_status conv_compute(conv_request request, vkern_array **made);

/* conv.c. The gradient of the factor CONV_X or CONV_W in 2-D, which has this shape. */
vkern_status conv_gradient_of(int factor, const layout *shape, const vkern_array *of_y,
                              const vkern_array *other, const vkern_conv_options *options,
                              vkern_array **out);

#endif
