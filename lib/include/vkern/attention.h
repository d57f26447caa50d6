/* Scaled dot-product attention, in the real floating types. The scores are never stored, so its
 * memory is linear in the lengths, and so is that of the gradients of q, k and v. The gradient of
 * a mask of reals stores them. */
#ifndef VKERN_ATTENTION_H
#define VKERN_ATTENTION_H

#include <math.h>
#include <vkern/array.h>

typedef struct vkern_attention_options {
    size_t size;
    double scale; /* default NAN, which stands for 1 / sqrt(depth) */
    /* Nonzero makes the queries the last of the keys' positions, and lets none see a later key.
     * Default 0. */
    int64_t causal;
    /* It broadcasts to (..., heads, queries, keys). Of bools, true lets a query see a key. Reals
     * are added to the scores, and have the type of q, or f32 if that has 16 bits. Default NULL. */
    const vkern_array *mask;
    /* i32 or i64, which broadcasts to the axes before the heads: how many of the keys count, as in
     * a cache. The later ones are not read. Default NULL, for all. */
    const vkern_array *length;
} vkern_attention_options;

/* out = softmax(scale * q @ transpose(k) + mask) @ v, where q is (..., heads, queries, depth), k is
 * (..., shared, keys, depth) and v is (..., shared, keys, width). Each of the `shared` heads serves
 * heads / shared neighbours among those of q. The axes before them broadcast, and arrays of two
 * axes have one head. A query that sees no key gives zeros. */
VKERN_API vkern_status vkern_attention(const vkern_array *q, const vkern_array *k,
                                       const vkern_array *v, const vkern_attention_options *options,
                                       vkern_array **out);

/* clang-format off */
#define VKERN_ATTENTION_OPTIONS_INIT {sizeof(vkern_attention_options), NAN, 0, NULL, NULL}
/* clang-format on */

#endif
