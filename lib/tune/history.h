/* What earlier runs have stored of a problem, so that a search goes on where they stopped. */
#ifndef TUNE_HISTORY_H
#define TUNE_HISTORY_H

#include "tune/evaluator.h"

enum { STALE_LEADERS = 3 };

typedef struct history {
    /* The winner under this driver and these shaders, if its final came after the last trial. */
    bool is_settled;
    timed winner;

    /* The fastest under other drivers or shaders, fastest first. */
    int stale_count;
    timed stale[STALE_LEADERS];
} history;

/* Settles the candidates that were measured under this driver and these shaders. One that a budget
 * stopped is tried again if there is time now, and else put off. A suspect is, if there is a
 * worker.
 *
 * `afresh` settles none, and deletes those measurements. But a fault stays until a new trial of its
 * variant replaces it, since the search may never come to that one. */
vkern_status history_read(evaluator *evaluator, bool afresh, history *history);

/* Whether the variant has failed on this problem, or was wrong on any. */
vkern_status history_has_fault(evaluator *evaluator, const config *variant, bool *has_fault);

/* Gives each outcome the kind of NOT_REACHED that earlier runs have earned it. */
vkern_status history_mark_outcomes(tuning *tuning, outcome *outcomes, size_t count);

#endif
