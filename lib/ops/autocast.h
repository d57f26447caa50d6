/* Mixed precision: what calls do with their operands under vkern_autocast. Without it, and for f64,
 * these change nothing. An array may be NULL. */
#ifndef OPS_AUTOCAST_H
#define OPS_AUTOCAST_H

#include "graph/temporaries.h"

/* An operand of a product takes the 16-bit type, unless an existing result has another. */
vkern_status autocast_operand(temporaries *held, const vkern_array *out,
                              const vkern_array **operand);

/* If a 16-bit operand of a norm meets one of another type, all become f32. */
vkern_status autocast_to_f32(temporaries *held, const vkern_array **operands, size_t count);

/* A mask takes the type of 16-bit scores. What is finite stays so, or a row that is masked whole by
 * large numbers would give NaN. */
vkern_status autocast_mask(temporaries *held, const vkern_array *scores, const vkern_array **mask);

#endif
