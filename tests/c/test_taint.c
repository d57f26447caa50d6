/* Tainted ranges, against a model that has a set for each byte. */
#include "gpu/taint.h"
#include "unit.h"

enum { BYTES = 48, KINDS = 3 };

static gpu_range draw_range(uint64_t *state) {
    const uint64_t begin = splitmix64(state) % BYTES, end = begin + 1 + splitmix64(state) % 12;
    return (gpu_range){begin, MIN(end, BYTES)};
}

static void expect_as_modelled(const taints *all, const uint64_t model[BYTES]) {
    size_t runs = 0;
    for (uint64_t at = 0; at < BYTES; at++) {
        fault_set found = {{0}};
        taints_gather(all, range_of(at, 1), &found);
        EXPECT(found.words[0] == model[at]);
        runs += model[at] && (at == 0 || model[at] != model[at - 1]);
    }
    EXPECT(all->parts.count == runs);
}

static void ranges_split_and_join(void) {
    taints all = {0};
    uint64_t model[BYTES] = {0}, state = 1;
    for (int turn = 0; turn < 20000; turn++) {
        const uint64_t action = splitmix64(&state) % 16, kind = splitmix64(&state) % KINDS;
        const gpu_range range = action == 0 ? range_of(0, BYTES) : draw_range(&state);
        const uint64_t bit = UINT64_C(1) << kind;
        if (action == 0)
            taints_forget(&all, kind);
        else if (action < 6)
            taints_clear(&all, range);
        else
            taints_add(&all, range, &(fault_set){{bit}});
        for (uint64_t at = range.begin; at < range.end; at++)
            model[at] = action == 0 ? model[at] & ~bit : action < 6 ? 0 : model[at] | bit;
        expect_as_modelled(&all, model);
    }
    free(all.parts.items);
}

UNIT_MAIN(CASE(ranges_split_and_join))
