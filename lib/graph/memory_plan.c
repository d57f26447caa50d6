/* Each value takes the smallest gap that fits when it is first used. An arena has room for one
 * large block of the pool, or for a larger value, and ends where its last value does. */
#include "graph/memory_plan.h"

#include "base/numbers.h"
#include "gpu/extents.h"

typedef LIST_OF(extents) gaps;

static int by_first_use(const void *first, const void *second) {
    const lifetime *a = first, *b = second;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return a->owner < b->owner ? -1 : a->owner > b->owner;
}

static int by_last_use(const void *first, const void *second) {
    const lifetime *a = *(const lifetime *const *)first, *b = *(const lifetime *const *)second;
    return a->last < b->last ? -1 : a->last > b->last;
}

static vkern_status place(lifetime *value, int64_t room, gaps *free_parts, arena_plans *arenas) {
    const extent *best = NULL;
    for (size_t i = 0; i < free_parts->count; i++) {
        const extent *fit = extents_best_fit(&free_parts->items[i], value->bytes);
        if (fit && (!best || fit->bytes < best->bytes)) {
            best = fit;
            value->arena = i;
        }
    }
    if (!best) {
        value->arena = free_parts->count;
        TRY(LIST_APPEND(arenas, (arena_plan){0}));
        TRY(LIST_APPEND(free_parts, (extents){0}));
        TRY(extents_init(&free_parts->items[value->arena], MAX(room, value->bytes)));
        best = extents_best_fit(&free_parts->items[value->arena], value->bytes);
    }
    TRY(extents_take(&free_parts->items[value->arena], best, value->bytes, &value->offset));
    arena_plan *arena = &arenas->items[value->arena];
    *arena = (arena_plan){MAX(arena->bytes, value->offset + value->bytes),
                          MAX(arena->last, value->last)};
    return VKERN_OK;
}

vkern_status plan_memory(const gpu *gpu, lifetimes *values, arena_plans *arenas) {
    if (values->count == 0)
        return VKERN_OK;
    lifetime **ending = malloc(values->count * sizeof(lifetime *));
    if (!ending)
        return FAIL_HOST_MEMORY();
    qsort(values->items, values->count, sizeof(lifetime), by_first_use);
    for (size_t i = 0; i < values->count; i++) {
        values->items[i].bytes = round_up(values->items[i].bytes, GPU_BUFFER_ALIGNMENT);
        ending[i] = &values->items[i];
    }
    qsort(ending, values->count, sizeof(lifetime *), by_last_use);

    const int64_t largest = (int64_t)gpu_get_info(gpu)->facts.max_array_bytes;
    const int64_t room = MIN(MIN(256 * MIB, largest), gpu_memory_limit(gpu) / 8);
    gaps free_parts = {0};
    vkern_status status = VKERN_OK;
    for (size_t i = 0, ended = 0; i < values->count && status == VKERN_OK; i++) {
        for (; ended < i && ending[ended]->last < values->items[i].first; ended++)
            extents_give_back(&free_parts.items[ending[ended]->arena], ending[ended]->offset,
                              ending[ended]->bytes);
        status = place(&values->items[i], room, &free_parts, arenas);
    }
    for (size_t i = 0; i < free_parts.count; i++)
        extents_release(&free_parts.items[i]);
    free(free_parts.items);
    free(ending);
    return status;
}
