#include "gpu/extents.h"

vkern_status extents_init(extents *parts, int64_t bytes) {
    *parts = (extents){0};
    return LIST_APPEND(&parts->free, ((extent){0, bytes}));
}

void extents_release(extents *parts) {
    free(parts->free.items);
}

extent *extents_best_fit(const extents *parts, int64_t bytes) {
    extent *best = NULL;
    for (size_t i = 0; i < parts->free.count && !(best && best->bytes == bytes); i++) {
        extent *part = &parts->free.items[i];
        if (part->bytes >= bytes && (!best || part->bytes < best->bytes))
            best = part;
    }
    return best;
}

static void remove_part(extents *parts, size_t index) {
    extent *part = &parts->free.items[index];
    memmove(part, part + 1, (--parts->free.count - index) * sizeof *part);
}

vkern_status extents_take(extents *parts, const extent *from, int64_t bytes, int64_t *offset) {
    const size_t index = (size_t)(from - parts->free.items);
    TRY(LIST_RESERVE(&parts->free, parts->taken_count + 2));
    extent *part = &parts->free.items[index];
    *offset = part->offset;
    part->offset += bytes;
    part->bytes -= bytes;
    if (part->bytes == 0)
        remove_part(parts, index);
    parts->taken_count++;
    return VKERN_OK;
}

void extents_give_back(extents *parts, int64_t offset, int64_t bytes) {
    extent *items = parts->free.items;
    size_t at = parts->free.count;
    while (at > 0 && items[at - 1].offset > offset)
        at--;
    memmove(&items[at + 1], &items[at], (parts->free.count++ - at) * sizeof *items);
    items[at] = (extent){offset, bytes};
    if (at + 1 < parts->free.count && offset + bytes == items[at + 1].offset) {
        items[at].bytes += items[at + 1].bytes;
        remove_part(parts, at + 1);
    }
    if (at > 0 && items[at - 1].offset + items[at - 1].bytes == offset) {
        items[at - 1].bytes += items[at].bytes;
        remove_part(parts, at);
    }
    parts->taken_count--;
}
