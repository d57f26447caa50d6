/* Tuning from within a program, with no terminal and no other process. */
#ifndef VKERN_TUNE_H
#define VKERN_TUNE_H

#include <vkern/kernel.h>

typedef enum vkern_strategy {
    VKERN_STRATEGY_GUIDED = 0,    /* a model of the speeds seen so far picks each trial */
    VKERN_STRATEGY_EXHAUSTIVE = 1 /* every variant that has a chance */
} vkern_strategy;

/* The library fills this one. Its text lives until the callback returns. */
typedef struct vkern_tune_progress {
    size_t size;
    const char *problem; /* in its printed form */
    uint64_t problem_index, problem_count;
    uint64_t trials, planned_trials; /* of this problem, those of earlier runs included */
    double best_seconds;             /* of one call; NaN before a variant has passed */
    double elapsed_seconds;          /* since vkern_tune was called */
} vkern_tune_progress;

typedef struct vkern_tune_options {
    size_t size;
    /* Default 60, and INFINITY for no limit. No step begins once it is overrun by 2 s or 5%, but
     * one that is under way cannot be stopped. */
    double budget_seconds;
    vkern_strategy strategy; /* default GUIDED */
    int32_t fresh;           /* nonzero measures again what is stored; default 0 */
    uint64_t trials;         /* for each problem; default VKERN_DEFAULT_TRIALS */
    /* Your kernels, whose problems the list may then name. Default none. */
    const vkern_kernel *const *kernels;
    size_t kernel_count;
    /* Default NULL. Called on the caller's thread after every step. Returning false cancels. */
    bool (*progress)(const vkern_tune_progress *progress, void *context);
    void *context;
} vkern_tune_options;

/* All variants if the strategy is EXHAUSTIVE. Else a tenth of them, from 20 to 200. */
#define VKERN_DEFAULT_TRIALS UINT64_MAX

/* Each different problem counts in one of these. */
typedef struct vkern_tune_report {
    size_t size;
    uint64_t tuned;      /* its search is complete, by this call or an earlier one */
    uint64_t unfinished; /* the budget or a cancellation came first; another call goes on */
    uint64_t failed;
} vkern_tune_report;

/* clang-format off */
#define VKERN_TUNE_OPTIONS_INIT {sizeof(vkern_tune_options), 60.0, VKERN_STRATEGY_GUIDED, 0, \
    VKERN_DEFAULT_TRIALS, NULL, 0, NULL, NULL}
#define VKERN_TUNE_REPORT_INIT {sizeof(vkern_tune_report), 0, 0, 0}
/* clang-format on */

/* Tunes problems such as "matmul f32 512x512x512" as vktune does, into the device's database, and
 * makes the device use the winners. `report` may be NULL, and is filled whenever tuning began.
 *
 * A bad problem is refused before any is tuned. A problem that fails does not stop the others, and
 * its status is returned at the end. Cancelling gives VKERN_ERROR_CANCELLED; running out of budget
 * is no failure. What was measured stays stored in each case.
 *
 * Other threads may go on using the device, though their work disturbs the timing.
 *
 * A variant that crashes or hangs the driver takes the program with it, which under vktune it
 * cannot. Later calls skip that variant, even fresh ones. So that Ctrl-C, SIGTERM and SIGHUP blame
 * none, they have a handler during a trial unless the program has its own; they still end it. */
VKERN_API vkern_status vkern_tune(vkern_device *device, const char *const *problems,
                                  size_t problem_count, const vkern_tune_options *options,
                                  vkern_tune_report *report);

#endif
