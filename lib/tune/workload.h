/* A list of different problems, from the command line, from files or from the families. */
#ifndef TUNE_WORKLOAD_H
#define TUNE_WORKLOAD_H

#include "base/list.h"
#include "base/table.h"
#include "kernel/family.h"

enum { WORKLOAD_MAX_PROBLEMS = 100000 };

typedef struct workload_item {
    problem *problem;
} workload_item;

/* All zeros is an empty workload that takes every family. */
typedef struct workload {
    LIST_OF(workload_item) list;
    table seen;
    unsigned kernels; /* a bit for each family in the registry; problems of others are skipped */
} workload;

/* `names` are joined by commas. Call this before adding problems. */
vkern_status workload_limit_to(workload *work, const char *names);

vkern_status workload_add_problem(workload *work, const char *text);

/* One problem a line, with # comments. A bad line is named by its number. */
vkern_status workload_add_file(workload *work, const char *path);

/* Each family's built-in problems, sized to the device. */
vkern_status workload_add_spread(workload *work, const gpu_info *gpu);

void workload_release(workload *work);

#endif
