#include "gpu/usage.h"

#include "base/numbers.h"

static void add(usage *of, hazard_range next) {
    if (of->count < USAGE_RANGES) {
        of->ranges[of->count++] = next;
        return;
    }
    if (of->count == USAGE_RANGES) {
        of->ranges[of->count++] = (hazard_range){UINT64_MAX, 0, false};
        of->ranges[of->count++] = (hazard_range){UINT64_MAX, 0, true};
    }
    hazard_range *rest = &of->ranges[USAGE_RANGES + next.written];
    rest->begin = MIN(rest->begin, next.begin);
    rest->end = MAX(rest->end, next.end);
}

void usage_add(usage *of, const gpu_span *spans, int read_count, int span_count) {
    for (int i = 0; i < span_count; i++)
        if (spans[i].begin < spans[i].end)
            add(of, hazard_range_of(&spans[i], i >= read_count));
}

void usage_add_all(usage *of, const usage *more) {
    for (int i = 0; i < more->count; i++)
        add(of, more->ranges[i]);
}

bool usage_conflicts(const usage *of, hazard_range access) {
    return hazard_conflicts(of->ranges, of->count, access);
}
