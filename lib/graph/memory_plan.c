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

static int by_end(const void *first, const void *second) {
    const lifetime *a = *(const lifetime *const *)first, *b = *(const lifetime *const *)second;
    return a->free_from < b->free_from ? -1 : a->free_from > b->free_from;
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

/* Memory that is used again makes its new writer wait. That is free only after a barrier that the
 * data call for anyway, so a small value keeps its place until then. */
static vkern_status find_ends(const gpu *gpu, const dependences *steps, lifetimes *values) {
    enum { LONGEST_WAVE = 32 };
    size_t *next_wave = malloc(2 * steps->count * sizeof *next_wave);
    if (!next_wave)
        return FAIL_HOST_MEMORY();
    size_t *depths = next_wave + steps->count;
    for (size_t i = 0; i < steps->count; i++)
        depths[i] = steps->items[i] ? depths[steps->items[i] - 1] + 1 : 0;
    for (size_t first = 0, end = 1; first < steps->count; end++)
        if (end == steps->count || steps->items[end] > first || end - first == LONGEST_WAVE)
            while (first < end)
                next_wave[first++] = end;
    const int64_t small = MIN(16 * MIB, gpu_memory_limit(gpu) / 256);
    for (lifetime *each = values->items; each < values->items + values->count; each++) {
        each->free_from = each->bytes <= small ? next_wave[each->last] : each->last + 1;
        each->first_depth = depths[each->first];
        each->last_depth = depths[each->last];
    }
    free(next_wave);
    return VKERN_OK;
}

vkern_status plan_memory(const gpu *gpu, lifetimes *values, const dependences *steps,
                         int64_t resting_bytes, arena_plans *arenas) {
    if (values->count == 0)
        return VKERN_OK;
    TRY(find_ends(gpu, steps, values));
    lifetime **ending = malloc(values->count * sizeof(lifetime *));
    if (!ending)
        return FAIL_HOST_MEMORY();
    qsort(values->items, values->count, sizeof(lifetime), by_first_use);
    for (size_t i = 0; i < values->count; i++) {
        values->items[i].bytes = round_up(values->items[i].bytes, GPU_BUFFER_ALIGNMENT);
        ending[i] = &values->items[i];
    }
    qsort(ending, values->count, sizeof(lifetime *), by_end);

    const int64_t largest = (int64_t)gpu_get_info(gpu)->facts.max_array_bytes;
    const int64_t room = MIN(MIN(256 * MIB, largest), gpu_memory_limit(gpu) / 8);
    gaps free_parts = {0};
    vkern_status status = VKERN_OK;
    int64_t resting = 0;
    for (size_t i = 0, ended = 0, freed = 0; i < values->count && status == VKERN_OK; i++) {
        while (ended < i && ending[ended]->free_from <= values->items[i].first)
            resting += ending[ended++]->bytes;
        for (; resting > resting_bytes ||
               (freed < ended && ending[freed]->last_depth < values->items[i].first_depth);
             resting -= ending[freed++]->bytes)
            extents_give_back(&free_parts.items[ending[freed]->arena], ending[freed]->offset,
                              ending[freed]->bytes);
        status = place(&values->items[i], room, &free_parts, arenas);
    }
    for (size_t i = 0; i < free_parts.count; i++)
        extents_release(&free_parts.items[i]);
    free(free_parts.items);
    free(ending);
    return status;
}
