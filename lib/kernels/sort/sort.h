/* The sort family: a stable sort of each row of a row-major array. */
#ifndef KERNELS_SORT_SORT_H
#define KERNELS_SORT_SORT_H

#include "select/encoder.h"

/* Sorts keys of any type that is not complex, as vkern_sort does. `sorted` has their type, and
 * `order` is u32 or i64; one of the two may be NULL. The views have one shape and any strides, and
 * may be empty. The results may overlap the keys but not each other, and later steps of the call
 * may read them. `axis` counts from 0. */
vkern_status sort_along(encoder *encoder, const view *keys, int axis, bool descending,
                        const view *sorted, const view *order);

/* Refuses a type that has no order. */
vkern_status sort_check_dtype(vkern_dtype dtype);

typedef enum sort_gives { GIVES_KEYS, GIVES_ORDER, GIVES_BOTH } sort_gives;

typedef struct sort_problem {
    problem base;
    int64_t gives; /* a sort_gives */
    int64_t index; /* the order's type: u32, or 0 for i64 */
} sort_problem;

/* The operands are the keys and then the results that the problem gives, the order last. The sorted
 * keys may be the same memory as the keys, unless each is one byte, which takes one pass. */
enum { SORT_DESCENDING }; /* the one scalar: 0 or 1, in bits */

extern const family sort_family;
extern const char *const sort_gives_names[];

/* Takes the last axis as the rows, and merges the others. */
void sort_set_shape(sort_problem *sort, const layout *of);

static inline int64_t sort_length(const problem *problem) {
    return problem->shape[problem->ndim - 1];
}

static inline int64_t sort_rows(const problem *problem) {
    return problem->ndim == 1 ? 1 : problem->shape[0];
}

static inline vkern_dtype sort_order_dtype(const sort_problem *sort) {
    return sort->index ? (vkern_dtype)sort->index : VKERN_I64;
}

/* trials.c */
void sort_spread(const gpu_info *gpu, problem_list *list);
void sort_ragged(const problem *problem, problem_list *list);
problem_cost sort_cost(const problem *problem);
void sort_describe(const problem *problem, example *example);
double sort_reference(const problem *problem, const example *example, int64_t index);

#endif
