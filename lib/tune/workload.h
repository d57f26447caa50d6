/* A list of different problems, from the command line, from files or from the families. */
#ifndef TUNE_WORKLOAD_H
#define TUNE_WORKLOAD_H

#include "base/list.h"
#include "base/table.h"
#include "kernels/registry.h"

typedef struct workload_item {
    problem *problem;
} workload_item;

typedef struct sweep_point {
    int64_t size;
    const problem *problem;
} sweep_point;

/* The problems that one line with "N=..." stands for. */
typedef struct workload_sweep {
    char *pattern;
    LIST_OF(sweep_point) points;
    table sizes; /* of the points */
} workload_sweep;

/* Start from zeros and the families. */
typedef struct workload {
    family_set families;
    LIST_OF(workload_item) list;
    LIST_OF(workload_sweep) sweeps;
    table seen;           /* from a problem to its item */
    uint64_t kernels;     /* a bit for each family to keep, or 0 for all; the others are skipped */
    size_t lines_skipped; /* that name a kernel of the user's which is not among the families */
} workload;

/* `names` are joined by commas. Call this before adding problems. */
vkern_status workload_limit_to(workload *work, const char *names);

/* One problem, or all those of a sweep. */
vkern_status workload_add_problem(workload *work, const char *text);

/* One problem a line, with # comments. A bad line is named by its number. */
vkern_status workload_add_file(workload *work, const char *path);

/* Whether workload_limit_to has left this family in. */
bool workload_takes(const workload *work, const family *family);

/* Each family's built-in problems, sized to the device. */
vkern_status workload_add_spread(workload *work, const gpu_info *gpu);

void workload_release(workload *work);

#endif
