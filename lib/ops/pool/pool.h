/* Pooling. It is bound by memory and has one variant, so it is no family. */
#ifndef OPS_POOL_POOL_H
#define OPS_POOL_POOL_H

#include "ops/call.h"

/* Sets *out to a new array: the gradient of an input of this shape, from that of the result. Only a
 * maximum has `x`. */
vkern_status pool_gradient(const vkern_array *of_y, const vkern_array *x, const layout *shape,
                           const vkern_pool_options *options, vkern_array **out);

#endif
