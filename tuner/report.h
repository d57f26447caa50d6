/* What tuning shows: progress on standard error, and the closing table on standard output. */
#ifndef TUNER_REPORT_H
#define TUNER_REPORT_H

#include "tuner/vktune.h"

typedef struct progress {
    const command *command;
    size_t problem_count;
    short_text label; /* where several tuners share standard error, which one this is */
    double last_shown;
    bool line_is_open; /* on a terminal, where it is overwritten */
} progress;

/* Shows a run's progress, and cancels it on Ctrl-C. */
tuning_observer progress_observer(progress *progress);

/* Clears the line, so that a message can be written. */
void progress_pause(progress *progress);

short_text time_or_dash(double seconds);

void print_outcomes(const gpu_info *gpu, const outcome *outcomes, size_t count);

#endif
