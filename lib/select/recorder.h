/* $VKERN_RECORD: appending the problems that a program runs to a workload file. It does no locking,
 * but several processes may record to one file. */
#ifndef SELECT_RECORDER_H
#define SELECT_RECORDER_H

#include "base/numbers.h"
#include "base/table.h"
#include "select/problem.h"
#include <stdbool.h>

enum { WORKLOAD_MAX_PROBLEMS = 100000, WORKLOAD_MAX_BYTES = 16 * MIB };

typedef struct recorder {
    char *path; /* NULL if nothing is recorded */
    table lines;
    size_t bytes;
    bool line_is_open;
} recorder;

/* Neither fails, since a program must go on. They say on standard error why recording has ended. */
void recorder_start(recorder *recorder, const char *path);
void recorder_note(recorder *recorder, const problem *problem);

void recorder_release(recorder *recorder);

#endif
