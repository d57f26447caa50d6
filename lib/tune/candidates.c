#include "tune/candidates.h"

#include "base/numbers.h"
#include <math.h>

void candidates_release(candidates *all) {
    free(all->list.items);
    table_clear(&all->places, NULL, NULL);
    *all = (candidates){0};
}

vkern_status candidates_include(candidates *all, const config *config, size_t *place) {
    const size_t *known = table_find(&all->places, config, sizeof *config);
    *place = known ? *known : all->list.count;
    if (known)
        return VKERN_OK;
    TRY(LIST_APPEND(&all->list, ((candidate){.config = *config, .seconds = NAN})));
    return table_insert(&all->places, config, sizeof *config, place, sizeof *place)
               ? VKERN_OK
               : FAIL_HOST_MEMORY();
}

vkern_status candidates_start_with(candidates *all, const config *config, size_t *place) {
    TRY(candidates_include(all, config, place));
    bool has_room = all->starter_count < MAX_STARTERS;
    for (int i = 0; i < all->starter_count; i++)
        has_room &= all->starters[i] != *place;
    if (has_room)
        all->starters[all->starter_count++] = *place;
    return VKERN_OK;
}

void candidates_settle(candidates *all, candidate *tried, double seconds) {
    all->tried_count += tried->state == UNTRIED;
    all->rejected_count -= tried->state == REJECTED;
    all->rejected_count += isnan(seconds) != 0;
    tried->state = isnan(seconds) ? REJECTED : FOUND_RIGHT;
    tried->seconds = seconds;
}

int candidates_fastest(candidates *all, candidate **fastest, int most) {
    int count = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        candidate *each = &all->list.items[i];
        if (each->state != FOUND_RIGHT)
            continue;
        int at = count;
        for (; at > 0 && each->seconds < fastest[at - 1]->seconds; at--)
            if (at < most)
                fastest[at] = fastest[at - 1];
        if (at < most)
            fastest[at] = each;
        count = MIN(count + 1, most);
    }
    return count;
}
