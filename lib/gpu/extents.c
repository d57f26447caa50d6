/* Every free part is in two treaps: search trees that stay shallow because a node with a higher
 * random rank is always above one with a lower. */
#include "gpu/extents.h"

#include "base/numbers.h"

enum { BY_OFFSET, BY_SIZE };
enum { BEFORE, AFTER };

struct extent_node {
    extent part;
    uint32_t rank;
    uint32_t children[2][2]; /* for each order, and each side */
};

static extent_node *node_at(const extents *parts, uint32_t number) {
    return &parts->nodes.items[number - 1];
}

static uint32_t *child_of(const extents *parts, uint32_t number, int order, int side) {
    return &node_at(parts, number)->children[order][side];
}

/* On which side of the node the part belongs. An equal one counts as before. */
static int side_for(const extents *parts, uint32_t number, int order, extent part) {
    const extent *own = &node_at(parts, number)->part;
    return order == BY_SIZE && part.bytes != own->bytes ? part.bytes > own->bytes
                                                        : part.offset > own->offset;
}

/* The nearest node on that side of the part. */
static uint32_t neighbour(const extents *parts, int order, extent part, int side) {
    uint32_t found = 0;
    for (uint32_t at = parts->roots[order]; at;) {
        const int onward = side_for(parts, at, order, part);
        found = onward != side ? at : found;
        at = *child_of(parts, at, order, onward);
    }
    return found;
}

/* Goes down to its rank, and splits what hung there between its two sides. */
static void link_node(extents *parts, uint32_t number, int order) {
    const extent_node *node = node_at(parts, number);
    uint32_t *place = &parts->roots[order];
    while (*place && node_at(parts, *place)->rank > node->rank)
        place = child_of(parts, *place, order, side_for(parts, *place, order, node->part));
    uint32_t *ends[] = {child_of(parts, number, order, BEFORE),
                        child_of(parts, number, order, AFTER)};
    for (uint32_t at = *place; at;) {
        const int onward = side_for(parts, at, order, node->part);
        *ends[!onward] = at;
        ends[!onward] = child_of(parts, at, order, onward);
        at = *ends[!onward];
    }
    *ends[BEFORE] = *ends[AFTER] = 0;
    *place = number;
}

/* Its two sides merge by rank into its place. */
static void unlink_node(extents *parts, uint32_t number, int order) {
    const extent_node *node = node_at(parts, number);
    uint32_t *place = &parts->roots[order];
    while (*place != number)
        place = child_of(parts, *place, order, side_for(parts, *place, order, node->part));
    uint32_t sides[] = {node->children[order][BEFORE], node->children[order][AFTER]};
    while (sides[BEFORE] && sides[AFTER]) {
        const int higher = node_at(parts, sides[AFTER])->rank > node_at(parts, sides[BEFORE])->rank;
        *place = sides[higher];
        place = child_of(parts, sides[higher], order, !higher);
        sides[higher] = *place;
    }
    *place = sides[BEFORE] | sides[AFTER];
}

/* There must be room for one more node. */
static void add_part(extents *parts, extent part) {
    uint32_t number = parts->spare;
    if (number)
        parts->spare = *child_of(parts, number, BY_OFFSET, AFTER);
    else
        number = (uint32_t)++parts->nodes.count;
    *node_at(parts, number) =
        (extent_node){.part = part, .rank = (uint32_t)splitmix64(&(uint64_t){number})};
    link_node(parts, number, BY_OFFSET);
    link_node(parts, number, BY_SIZE);
}

static void remove_part(extents *parts, uint32_t number) {
    unlink_node(parts, number, BY_OFFSET);
    unlink_node(parts, number, BY_SIZE);
    *child_of(parts, number, BY_OFFSET, AFTER) = parts->spare;
    parts->spare = number;
}

vkern_status extents_init(extents *parts, int64_t bytes) {
    *parts = (extents){0};
    TRY(LIST_RESERVE(&parts->nodes, 1));
    add_part(parts, (extent){0, bytes});
    return VKERN_OK;
}

void extents_release(extents *parts) {
    free(parts->nodes.items);
}

const extent *extents_best_fit(const extents *parts, int64_t bytes) {
    const uint32_t best = neighbour(parts, BY_SIZE, (extent){0, bytes}, AFTER);
    return best ? &node_at(parts, best)->part : NULL;
}

vkern_status extents_take(extents *parts, const extent *from, int64_t bytes, int64_t *offset) {
    const extent whole = *from;
    TRY(LIST_RESERVE(&parts->nodes, parts->taken_count + 2));
    remove_part(parts, neighbour(parts, BY_OFFSET, whole, AFTER));
    if (whole.bytes > bytes)
        add_part(parts, (extent){whole.offset + bytes, whole.bytes - bytes});
    *offset = whole.offset;
    parts->taken_count++;
    return VKERN_OK;
}

void extents_give_back(extents *parts, int64_t offset, int64_t bytes) {
    extent joined = {offset, bytes};
    for (int side = BEFORE; side <= AFTER; side++) {
        const uint32_t number = neighbour(parts, BY_OFFSET, joined, side);
        if (!number)
            continue;
        const extent beside = node_at(parts, number)->part;
        if (beside.offset + beside.bytes != offset && beside.offset != offset + bytes)
            continue;
        joined = (extent){MIN(joined.offset, beside.offset), joined.bytes + beside.bytes};
        remove_part(parts, number);
    }
    add_part(parts, joined);
    parts->taken_count--;
}
