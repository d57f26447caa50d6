/* Places values in arenas, so that those which are never alive together share memory. */
#ifndef GRAPH_MEMORY_PLAN_H
#define GRAPH_MEMORY_PLAN_H

#include "graph/array.h"

typedef struct lifetime {
    int64_t bytes;
    size_t first, last; /* the steps that use it */
    size_t owner;       /* the caller's number for it */
    size_t arena;       /* These three are the plan. */
    int64_t offset;
    size_t free_from;
    size_t first_depth, last_depth; /* how many steps those two must follow, one after another */
} lifetime;

typedef struct arena_plan {
    int64_t bytes;
    size_t last;
} arena_plan;

typedef LIST_OF(lifetime) lifetimes;
typedef LIST_OF(arena_plan) arena_plans;

/* For each step, one more than the latest other step whose result it reads, or else 0. */
typedef LIST_OF(size_t) dependences;

/* It reorders the values, none of which is empty. Up to so many bytes of places rest, and
 * are not given to a step that need not wait for their last reader otherwise. The caller frees the
 * arenas, on failure too. */
vkern_status plan_memory(const gpu *gpu, lifetimes *values, const dependences *steps,
                         int64_t resting_bytes, arena_plans *arenas);

#endif
