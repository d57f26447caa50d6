/* One run of tuning on one device: what vktune and vkern_tune share. */
#ifndef TUNE_TUNING_H
#define TUNE_TUNING_H

#include "db/writer.h"
#include "select/profile.h"
#include "tune/runner.h"
#include <vkern/tune.h>

typedef enum outcome_kind {
    NOT_REACHED,
    NOT_REACHED_AGAIN, /* it has a winner from an earlier run, whose search may be unfinished */
    NOT_REACHED_SLOW,  /* an earlier run's budget stopped a step of it, and it has no winner */
    UNFINISHED,
    TUNED,
    TUNED_BEFORE,
    TUNING_FAILED
} outcome_kind;

typedef struct outcome {
    const problem *problem;
    size_t place; /* in the caller's list, from 0 */
    outcome_kind kind;
    size_t variant_count, planned_count;
    size_t tried_count, rejected_count; /* in earlier runs too */
    size_t new_count;                   /* of those tried */
    double before_seconds;              /* of the incumbent; NaN if that was not timed */
    double seconds;                     /* of the fastest so far, and in the end of the winner */
    bool has_winner;
    config winner;
} outcome;

typedef struct tuning_settings {
    vkern_strategy strategy;
    uint64_t trials, seed;
    bool fresh;
    double start, budget_seconds; /* on os_now's clock; the budget may be INFINITY */
    double timeout_seconds;       /* for one step, or 0 to go by the steps before */
    bool wraps_up;                /* a cancelled search still holds a short final */
    bool has_no_worker;           /* so a variant can end this very process */
} tuning_settings;

/* Any of these may be NULL. */
typedef struct tuning_observer {
    void *context;
    void (*on_begin)(void *context, const outcome *next, size_t turn);
    /* After every step, and during those of a worker. Returning false cancels. */
    bool (*on_progress)(void *context, const outcome *so_far);
    void (*on_rejection)(void *context, const problem *problem, const config *config,
                         const char *cause);
    void (*on_failure)(void *context, const problem *problem, const char *cause);
} tuning_observer;

/* The caller sets the first four, and zeroes the rest. */
typedef struct tuning {
    const gpu_info *gpu;
    runner_link *runner;
    tuning_settings settings;
    tuning_observer observer;

    gpu_info model;      /* `gpu` then points here: the same, with what a check has found */
    db_writer *database; /* NULL if nothing is to be stored */
    db_identity identity;
    profile profile;   /* as programs had it before the run, and suggestions */
    double give_up_at; /* a little after the budget, so that a final can end */
    bool is_cancelled;
    int failures_to_begin; /* problems in a row that took the runner down before any variant ran */
    double commit_seconds;
    char *marker_stem; /* see suspects.h */
} tuning;

/* Without a database, only an evaluator can work on it. Close it after a failure too. */
vkern_status tuning_open(tuning *tuning, bool has_database, const char *database);
void tuning_close(tuning *tuning);

/* Tunes the outcomes' problems in that order, as far as the budget goes. One that fails does not
 * stop the rest, and the first such status is returned. */
vkern_status tuning_run(tuning *tuning, outcome *outcomes, size_t count);

#endif
