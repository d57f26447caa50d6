/* The faults that kernels have found, and which threads have been told of them. Nothing here locks.
 */
#ifndef GPU_REPORTS_H
#define GPU_REPORTS_H

#include "gpu/taint.h"
#include <stdatomic.h>

typedef enum fault_record_kind {
    FAULT_KIND_NONE,
    FAULT_KIND_INDEX,
    FAULT_KIND_LOOP_CAP
} fault_record_kind;

/* As in shaders/include/indices.glsl. The first invocation to set the kind fills in the rest. */
typedef struct fault_record {
    uint32_t kind;
    uint32_t length; /* of the axis, or whatever bound was met */
    int64_t index;
} fault_record;

/* Fails with the record's status and message, unless it is of no kind. */
vkern_status fault_record_check(const fault_record *record);

typedef struct found_fault {
    fault_record record;
    uint64_t number; /* from 1, in the order of the calls; 0 for a free place */
    uint64_t caller; /* the thread */
    bool is_due;     /* at the caller's next wait */
} found_fault;

typedef struct told_thread {
    uint64_t thread;
    fault_set faults;
} told_thread;

/* All zeros has no faults. A fault_set holds places in `found`. */
typedef struct fault_reports {
    taints taints;
    found_fault found[MOST_FAULTS];
    uint64_t found_count;
    atomic_int due_count;
    LIST_OF(told_thread) told;
} fault_reports;

/* Returns the new fault's place. */
size_t reports_add(fault_reports *reports, const fault_record *record, uint64_t caller);

/* Each gives the first of the faults that the thread is yet to hear of, or a record of no kind, and
 * that stands for them all. The first is for a read of the range, and the second for a wait. */
fault_record reports_tell_reader(fault_reports *reports, uint64_t thread, gpu_range range);
fault_record reports_tell_caller(fault_reports *reports, uint64_t thread);

void reports_release(fault_reports *reports);

#endif
