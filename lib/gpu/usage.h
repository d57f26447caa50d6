/* The memory that one batch touches. By it the host and the copy queue know which batches they need
 * not wait for. Memory counts in words of 4 bytes, as in hazards.h. */
#ifndef GPU_USAGE_H
#define GPU_USAGE_H

#include "gpu/hazards.h"

enum { USAGE_RANGES = 256 };

/* When the list is full, its last two entries grow to cover the further reads and writes. */
typedef struct usage {
    int count;
    hazard_range ranges[USAGE_RANGES + 2];
} usage;

static inline void usage_clear(usage *of) {
    of->count = 0;
}

/* Arguments as for hazards_enter. */
void usage_add(usage *of, const gpu_span *spans, int read_count, int span_count);
void usage_add_all(usage *of, const usage *more);

bool usage_conflicts(const usage *of, hazard_range access);

#endif
