/* The free parts of one block of memory. */
#ifndef GPU_EXTENTS_H
#define GPU_EXTENTS_H

#include "base/list.h"

typedef struct extent {
    int64_t offset, bytes;
} extent;

typedef struct extents {
    LIST_OF(extent) free; /* by offset, and never touching */
    size_t taken_count;
} extents;

vkern_status extents_init(extents *parts, int64_t bytes);
void extents_release(extents *parts);

/* The smallest free part that holds `bytes`, or NULL. */
extent *extents_best_fit(const extents *parts, int64_t bytes);

/* Takes the front of a free part. It reserves what giving back will need, so that cannot fail. */
vkern_status extents_take(extents *parts, const extent *from, int64_t bytes, int64_t *offset);
void extents_give_back(extents *parts, int64_t offset, int64_t bytes);

#endif
