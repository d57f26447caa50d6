/* Hazards and free lists, each against a slow model of what it must guarantee. */
#include "core/layout.h"
#include "gpu/extents.h"
#include "gpu/hazards.h"
#include "unit.h"

enum { COMMANDS = 3000, CELLS = 512 };

typedef struct command {
    gpu_span read, written;
    gpu_stage stage;
    unsigned ordered_before; /* a bit for each stage that a barrier has made wait for it */
} command;

static bool share_a_word(gpu_span a, gpu_span b) {
    return a.begin / 4 <= (b.end - 1) / 4 && b.begin / 4 <= (a.end - 1) / 4;
}

static bool conflict(const command *a, const command *b) {
    return share_a_word(a->written, b->written) || share_a_word(a->written, b->read) ||
           share_a_word(a->read, b->written);
}

static gpu_span random_span(uint64_t *seed, uint64_t space) {
    const uint64_t bits = splitmix64(seed);
    return span_of(bits % space, 1 + (int64_t)(bits >> 60));
}

static void check_barriers(uint64_t space, bool expect_exact) {
    static command history[COMMANDS];
    static hazards state;
    hazards_clear(&state);
    uint64_t seed = space;
    for (int n = 0; n < COMMANDS; n++) {
        command *next = &history[n];
        *next = (command){.stage = splitmix64(&seed) % 3 ? STAGE_COMPUTE : STAGE_TRANSFER};
        next->read = random_span(&seed, space);
        next->written = random_span(&seed, space);
        const unsigned awaited =
            hazards_enter(&state, next->stage, (gpu_span[]){next->read, next->written}, 1, 2);
        bool was_needed = false;
        for (command *earlier = history; earlier < next; earlier++) {
            const bool open = !(earlier->ordered_before >> next->stage & 1);
            was_needed |= open && conflict(earlier, next);
            if (awaited >> earlier->stage & 1)
                earlier->ordered_before |= 1U << next->stage;
            else
                EXPECT(!open || !conflict(earlier, next));
        }
        EXPECT(!expect_exact || was_needed == (awaited != 0));
    }
}

static void barriers_go_exactly_where_memory_conflicts(void) {
    check_barriers(300, true);
}

static void no_barrier_is_missed_when_the_ranges_overflow(void) {
    check_barriers(200000, false);
}

static extent best_gap(const bool taken[CELLS], int64_t wanted) {
    extent best = {0};
    for (int64_t first = 0, end = 0; first < CELLS; first = ++end) {
        while (end < CELLS && !taken[end])
            end++;
        if (end - first >= wanted && (best.bytes == 0 || end - first < best.bytes))
            best = (extent){first, end - first};
    }
    return best;
}

static void free_parts_never_overlap_and_join_again(void) {
    extents parts;
    EXPECT_OK(extents_init(&parts, CELLS));
    bool taken[CELLS] = {0};
    extent held[40] = {0};
    uint64_t seed = 1;
    for (size_t turn = 0; turn < 5000 + COUNT_OF(held); turn++) {
        const bool draining = turn >= 5000;
        extent *slot = &held[draining ? turn - 5000 : splitmix64(&seed) % COUNT_OF(held)];
        const int64_t wanted = 1 + (int64_t)(splitmix64(&seed) % 40);
        const extent *fit = extents_best_fit(&parts, wanted);
        const extent best = best_gap(taken, wanted);
        EXPECT(fit ? fit->offset == best.offset && fit->bytes == best.bytes : best.bytes == 0);
        if (slot->bytes > 0) {
            extents_give_back(&parts, slot->offset, slot->bytes);
            memset(taken + slot->offset, false, (size_t)slot->bytes);
            slot->bytes = 0;
        } else if (fit && !draining) {
            slot->bytes = wanted;
            EXPECT_OK(extents_take(&parts, fit, wanted, &slot->offset));
            EXPECT(slot->offset + wanted <= CELLS);
            EXPECT(!memchr(taken + slot->offset, true, (size_t)wanted));
            memset(taken + slot->offset, true, (size_t)wanted);
        }
    }
    EXPECT(parts.taken_count == 0 && extents_best_fit(&parts, 1)->bytes == CELLS);
    extents_release(&parts);
}

static void an_offset_leads_back_to_its_element(void) {
    const layout gapped = {.ndim = 4, .shape = {3, 1, 4, 2}, .strides = {-2, 0, 7, -40}};
    int64_t found = 0;
    for (int64_t offset = -60; offset < 60; offset++) {
        const int64_t index = layout_index_at(&gapped, offset);
        EXPECT(index < 0 || layout_offset_of(&gapped, index) == offset);
        found += index >= 0;
    }
    EXPECT(found == layout_count(&gapped));
}

UNIT_MAIN(CASE(an_offset_leads_back_to_its_element),
          CASE(barriers_go_exactly_where_memory_conflicts),
          CASE(no_barrier_is_missed_when_the_ranges_overflow),
          CASE(free_parts_never_overlap_and_join_again))
