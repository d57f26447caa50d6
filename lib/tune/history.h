/* What earlier runs have stored of a problem, so that a search goes on where they stopped. */
#ifndef TUNE_HISTORY_H
#define TUNE_HISTORY_H

#include "tune/examiner.h"

enum { STALE_LEADERS = 3 };

typedef struct history {
    /* The winner under this driver and these shaders, if its final came after the last trial. */
    bool is_settled;
    timed winner;

    /* The fastest under other drivers or shaders, fastest first. */
    int stale_count;
    timed stale[STALE_LEADERS];
} history;

/* Settles the candidates that were measured under this driver and these shaders. */
vkern_status history_read(examiner *examiner, history *history);

/* Deletes those measurements. */
vkern_status history_forget(examiner *examiner);

/* Makes NOT_REACHED_AGAIN each outcome whose problem has such a winner. */
vkern_status history_mark_tuned(tuning *tuning, outcome *outcomes, size_t count);

#endif
