/* Which calls take precision=split, and their weights, which are split once. */
#ifndef OPS_PRECISION_H
#define OPS_PRECISION_H

#include "ops/definitions.h"

vkern_status precision_check(int64_t asked);

/* That of a call with this first operand. It is settled when the call is made, since the device's
 * may change before its node runs. */
vkern_precision precision_for(const vkern_array *first, int64_t asked);

/* Sets *split to the device's copy of a weight with a line for each output, or leaves it NULL if
 * the call would not gain by one. `uses` is how many sums each weight goes into. */
vkern_status precision_split_weight(const vkern_array *weight, int64_t uses, vkern_array **split);

#endif
