/* Which memory holds values that depend on which faults. */
#ifndef GPU_TAINT_H
#define GPU_TAINT_H

#include "gpu/job.h"

/* A device tells this many faults apart. */
enum { MOST_FAULTS = 1024 };

typedef struct fault_set {
    uint64_t words[MOST_FAULTS / 64];
} fault_set;

static inline bool fault_set_has(const fault_set *set, size_t place) {
    return set->words[place / 64] >> place % 64 & 1;
}

static inline void fault_set_add(fault_set *set, size_t place) {
    set->words[place / 64] |= UINT64_C(1) << place % 64;
}

static inline void fault_set_remove(fault_set *set, size_t place) {
    set->words[place / 64] &= ~(UINT64_C(1) << place % 64);
}

bool fault_set_is_empty(const fault_set *set);

typedef struct taint {
    gpu_range range;
    fault_set faults;
} taint;

/* All zeros is clean memory. No call fails: without host memory, they taint too much. */
typedef struct taints {
    LIST_OF(taint) parts; /* in order, and apart */
    fault_set everywhere;
} taints;

bool taints_are_empty(const taints *all);

/* Adds the faults that any byte of the range depends on to `found`. */
void taints_gather(const taints *all, gpu_range range, fault_set *found);

void taints_add(taints *all, gpu_range range, const fault_set *added);
void taints_clear(taints *all, gpu_range range);
void taints_forget(taints *all, size_t place);

#endif
