#include "gpu/taint.h"

#include "base/numbers.h"

static bool are_equal(const fault_set *a, const fault_set *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static void unite(fault_set *set, const fault_set *with) {
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] |= with->words[i];
}

bool fault_set_is_empty(const fault_set *set) {
    return are_equal(set, &(fault_set){{0}});
}

bool taints_are_empty(const taints *all) {
    return all->parts.count == 0 && fault_set_is_empty(&all->everywhere);
}

static size_t part_after(const taints *all, uint64_t address) {
    return range_after(all->parts.items, all->parts.count, sizeof(taint), address);
}

void taints_gather(const taints *all, gpu_range range, fault_set *found) {
    unite(found, &all->everywhere);
    for (size_t at = part_after(all, range.begin);
         at < all->parts.count && all->parts.items[at].range.begin < range.end; at++)
        unite(found, &all->parts.items[at].faults);
}

static bool insert(taints *all, size_t at, taint added) {
    if (LIST_RESERVE(&all->parts, all->parts.count + 1) != VKERN_OK)
        return false;
    taint *parts = all->parts.items;
    memmove(parts + at + 1, parts + at, (all->parts.count++ - at) * sizeof *parts);
    parts[at] = added;
    return true;
}

static void erase(taints *all, size_t first, size_t end) {
    if (first == end)
        return;
    taint *parts = all->parts.items;
    memmove(parts + first, parts + end, (all->parts.count - end) * sizeof *parts);
    all->parts.count -= end - first;
}

/* Afterwards no part lies on both sides of the address. */
static bool split(taints *all, uint64_t address) {
    const size_t at = part_after(all, address);
    if (at == all->parts.count || all->parts.items[at].range.begin >= address)
        return true;
    if (!insert(all, at, all->parts.items[at]))
        return false;
    all->parts.items[at].range.end = all->parts.items[at + 1].range.begin = address;
    return true;
}

/* Joins the parts in and beside the range that touch and are alike, and drops the clean ones. */
static void tidy(taints *all, gpu_range range) {
    taint *parts = all->parts.items;
    const size_t first = part_after(all, range.begin - (range.begin > 0));
    size_t kept = first, at = first;
    for (; at < all->parts.count && parts[at].range.begin <= range.end; at++)
        if (kept > first && parts[kept - 1].range.end == parts[at].range.begin &&
            are_equal(&parts[kept - 1].faults, &parts[at].faults))
            parts[kept - 1].range.end = parts[at].range.end;
        else if (!fault_set_is_empty(&parts[at].faults))
            parts[kept++] = parts[at];
    erase(all, kept, at);
}

void taints_add(taints *all, gpu_range range, const fault_set *added) {
    bool has_room = split(all, range.begin) && split(all, range.end);
    uint64_t reached = range.begin;
    for (size_t at = part_after(all, reached); has_room && reached < range.end; at++) {
        const uint64_t next = at < all->parts.count ? all->parts.items[at].range.begin : range.end;
        if (next > reached)
            has_room = insert(all, at, (taint){{reached, MIN(next, range.end)}, *added});
        else
            unite(&all->parts.items[at].faults, added);
        reached = has_room ? all->parts.items[at].range.end : range.end;
    }
    if (!has_room)
        unite(&all->everywhere, added);
    tidy(all, range);
}

void taints_clear(taints *all, gpu_range range) {
    if (split(all, range.begin) && split(all, range.end))
        erase(all, part_after(all, range.begin), part_after(all, range.end));
}

void taints_forget(taints *all, size_t place) {
    fault_set_remove(&all->everywhere, place);
    for (size_t at = 0; at < all->parts.count; at++)
        fault_set_remove(&all->parts.items[at].faults, place);
    tidy(all, ALL_ADDRESSES);
}
