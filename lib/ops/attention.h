#ifndef OPS_ATTENTION_H
#define OPS_ATTENTION_H

#include "kernels/attention/attention.h"
#include "ops/definitions.h"

/* The inputs are q, k, v, the mask and the lengths. */
typedef struct attention_attributes {
    double scale;
    int64_t is_causal;
    int64_t lost_rows; /* an attention_lost_rows */
    int64_t precision;
} attention_attributes;

/* An array of two axes has one head. */
static inline layout with_heads(layout of) {
    return of.ndim == 2 ? layout_with_unit_axis(of, 2) : of;
}

/* attention_mask.c. Gives the mask its part, if that is wanted. `deltas` has the sum of each row of
 * the result times its gradient. There are keys. */
vkern_status attention_derive_mask(pass *pass, const vkern_array *deltas);

#endif
