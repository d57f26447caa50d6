/* Which calls take precision=split, and their weights, which are split once. */
#ifndef OPS_PRECISION_H
#define OPS_PRECISION_H

#include "ops/definitions.h"

/* FULL or SPLIT, for a call that asks for this one and has operands of this type. */
vkern_status precision_resolve(const vkern_device *device, vkern_dtype dtype, int64_t asked,
                               vkern_precision *precision);

/* Sets *split to the device's copy of a weight with a line for each output, or leaves it NULL if
 * the call would not gain by one. `uses` is how many sums each weight goes into. */
vkern_status precision_split_weight(const vkern_array *weight, int64_t asked, int64_t uses,
                                    vkern_array **split);

#endif
