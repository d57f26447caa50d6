/* The sort family: a stable sort of each row of a row-major array. */
#ifndef OPS_SORT_SORT_H
#define OPS_SORT_SORT_H

#include "ops/call.h"

/* Sorts keys of any type that is not complex, as vkern_sort does. `sorted` has their type, and
 * `order` is u32 or i64; one of the two may be NULL. The views have one shape and any strides, and
 * may be empty. The results may overlap the keys but not each other, and later steps of the call
 * may read them. `axis` counts from 0. */
vkern_status sort_along(call *call, const view *keys, int axis, bool descending, const view *sorted,
                        const view *order);

typedef enum sort_gives { GIVES_KEYS, GIVES_ORDER, GIVES_BOTH } sort_gives;

typedef struct sort_problem {
    problem base;
    int64_t gives; /* a sort_gives */
    int64_t index; /* the order's type: u32, or 0 for i64 */
} sort_problem;

/* The operands are the keys and then the results that the problem gives, the order last. The sorted
 * keys may be the same memory as the keys, unless they are bool. */
enum { SORT_DESCENDING }; /* the one scalar: 0 or 1, in bits */

extern const family sort_family;

#endif
