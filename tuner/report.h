/* What vktune shows: progress on standard error, and the closing table on standard output. */
#ifndef TUNER_REPORT_H
#define TUNER_REPORT_H

#include "cli/command.h"
#include "tune/search.h"

typedef struct progress {
    double last_shown;
    bool line_is_open; /* on a terminal, where it is overwritten */
} progress;

void progress_begin(progress *progress, size_t turn, size_t count, const problem *problem);
void progress_update(progress *progress, const search_result *so_far);

/* Clears the line, so that a message can be written. */
void progress_pause(progress *progress);

typedef enum outcome_kind { NOT_REACHED, TUNED, TUNING_FAILED } outcome_kind;

typedef struct outcome {
    outcome_kind kind;
    config incumbent;
    search_result result;
} outcome;

void print_outcomes(const gpu_info *gpu, const workload *work, const outcome *outcomes);

#endif
