/* Decides where barriers go: before a command only if it writes what an earlier one used, or uses
 * what an earlier one wrote, with no barrier between them yet. Memory counts in words of 4 bytes.
 */
#ifndef GPU_HAZARDS_H
#define GPU_HAZARDS_H

#include "gpu/job.h"

typedef enum gpu_stage { STAGE_COMPUTE, STAGE_TRANSFER, STAGE_COUNT } gpu_stage;

enum { HAZARD_RANGES = 96 };

typedef struct hazard_range {
    uint64_t begin, end;
    bool written;
} hazard_range;

/* A shader stores part of a word by atomics on all of it, which would race with a copy or a 16-bit
 * store to the rest. */
static inline hazard_range hazard_range_of(const gpu_span *span, bool writes) {
    if (span->begin == span->end)
        return (hazard_range){0};
    return (hazard_range){span->begin / 4 * 4, (span->end + 3) / 4 * 4, writes};
}

bool hazard_conflicts(const hazard_range *ranges, int count, hazard_range next);

typedef struct unordered_accesses {
    hazard_range ranges[HAZARD_RANGES];
    int count;
    unsigned stages;  /* a bit for each stage that made one of them */
    bool against_all; /* a fence was asked for, or the ranges overflowed */
} unordered_accesses;

/* A barrier that names only the stages in use is cheaper, but orders earlier accesses before one
 * stage alone. So each stage has its own list. All zeros means that nothing is under way. */
typedef struct hazards {
    unordered_accesses before[STAGE_COUNT];
} hazards;

/* Notes a command that reads the first `read_count` spans and writes the rest. Returns a bit for
 * each stage that it must first wait for: 0 if it needs no barrier. */
unsigned hazards_enter(hazards *state, gpu_stage stage, const gpu_span *spans, int read_count,
                       int span_count);

/* Makes the next command wait for all earlier ones. */
void hazards_fence(hazards *state);

void hazards_clear(hazards *state);

#endif
