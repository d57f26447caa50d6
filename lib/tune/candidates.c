#include "tune/candidates.h"

static void swap(candidate *a, candidate *b) {
    const candidate held = *a;
    *a = *b;
    *b = held;
}

static vkern_status add(candidates *list, const config *config) {
    return LIST_APPEND(list, ((candidate){.variant.config = *config}));
}

static size_t place_among(const candidates *list, size_t count, const config *config) {
    size_t place = 0;
    while (place < count && config_distance(&list->items[place].variant.config, config) > 0)
        place++;
    return place;
}

vkern_status candidates_include(candidates *list, const config *config, size_t *place) {
    *place = place_among(list, list->count, config);
    return *place < list->count ? VKERN_OK : add(list, config);
}

typedef struct shuffle {
    candidates *list;
    size_t fixed; /* how many stay at the front */
    uint64_t seed;
} shuffle;

static vkern_status shuffle_in(void *context, const config *config) {
    shuffle *into = context;
    candidates *list = into->list;
    if (place_among(list, into->fixed, config) < into->fixed)
        return VKERN_OK;
    TRY(add(list, config));
    swap(&list->items[list->count - 1],
         &list->items[into->fixed + splitmix64(&into->seed) % (list->count - into->fixed)]);
    return VKERN_OK;
}

vkern_status candidates_add_rest(candidates *list, const gpu_info *gpu, const problem *problem) {
    return config_for_each(gpu, problem, CONFIGS_PROMISING, shuffle_in,
                           &(shuffle){.list = list, .fixed = list->count});
}

void candidates_choose_next(candidates *list, size_t first, size_t count, const config *best) {
    /* Every third stays as the shuffle left it, to look beyond the nearest hill. */
    for (size_t place = first; place < first + count; place++) {
        size_t nearest = place;
        for (size_t i = place + 1; i < list->count && place % 3 != 2; i++)
            if (config_distance(&list->items[i].variant.config, best) <
                config_distance(&list->items[nearest].variant.config, best))
                nearest = i;
        swap(&list->items[place], &list->items[nearest]);
    }
}

int candidates_fastest(candidates *list, candidate **fastest, int most) {
    int count = 0;
    for (size_t i = 0; i < list->count; i++) {
        candidate *each = &list->items[i];
        if (each->state != FOUND_RIGHT)
            continue;
        int at = count;
        for (; at > 0 && each->variant.seconds < fastest[at - 1]->variant.seconds; at--)
            if (at < most)
                fastest[at] = fastest[at - 1];
        if (at < most)
            fastest[at] = each;
        count = MIN(count + 1, most);
    }
    return count;
}
