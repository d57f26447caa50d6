/* The free parts of one block of memory. */
#ifndef GPU_EXTENTS_H
#define GPU_EXTENTS_H

#include "base/list.h"

typedef struct extent {
    int64_t offset, bytes;
} extent;

typedef struct extent_node extent_node;

/* Free parts never touch. Each call takes time in the logarithm of their count. */
typedef struct extents {
    LIST_OF(extent_node) nodes; /* numbered from 1, with 0 for none */
    uint32_t roots[2];          /* of a tree by offset, and of one by size */
    uint32_t spare;             /* the first of a chain of unused nodes */
    size_t taken_count;
} extents;

vkern_status extents_init(extents *parts, int64_t bytes);
void extents_release(extents *parts);

/* The first of the smallest free parts that hold `bytes`, or NULL. */
const extent *extents_best_fit(const extents *parts, int64_t bytes);

/* Takes the front of a free part. It reserves what giving back will need, so that cannot fail. */
vkern_status extents_take(extents *parts, const extent *from, int64_t bytes, int64_t *offset);
void extents_give_back(extents *parts, int64_t offset, int64_t bytes);

#endif
