#include "gpu/hazards.h"

static void forget(unordered_accesses *accesses) {
    accesses->count = 0;
    accesses->stages = 0;
    accesses->against_all = false;
}

bool hazard_conflicts(const hazard_range *ranges, int count, hazard_range next) {
    for (int i = 0; i < count && next.begin < next.end; i++) {
        const hazard_range *range = &ranges[i];
        if ((next.written || range->written) && next.begin < range->end && range->begin < next.end)
            return true;
    }
    return false;
}

static void remember(unordered_accesses *accesses, hazard_range next) {
    if (accesses->against_all || next.begin == next.end)
        return;
    for (int i = 0; i < accesses->count; i++) {
        hazard_range *range = &accesses->ranges[i];
        if (range->begin == next.begin && range->end == next.end) {
            range->written |= next.written;
            return;
        }
    }
    if (accesses->count == HAZARD_RANGES)
        accesses->against_all = true;
    else
        accesses->ranges[accesses->count++] = next;
}

unsigned hazards_enter(hazards *state, gpu_stage stage, const gpu_span *spans, int read_count,
                       int span_count) {
    unordered_accesses *own = &state->before[stage];
    bool must_wait = own->against_all;
    for (int i = 0; i < span_count && !must_wait; i++)
        must_wait =
            hazard_conflicts(own->ranges, own->count, hazard_range_of(&spans[i], i >= read_count));
    const unsigned awaited = must_wait ? own->stages : 0;
    if (must_wait)
        forget(own);

    for (int later = 0; later < STAGE_COUNT; later++) {
        state->before[later].stages |= 1U << stage;
        for (int i = 0; i < span_count; i++)
            remember(&state->before[later], hazard_range_of(&spans[i], i >= read_count));
    }
    return awaited;
}

void hazards_fence(hazards *state) {
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        state->before[stage].against_all = true;
}

void hazards_clear(hazards *state) {
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        forget(&state->before[stage]);
}
