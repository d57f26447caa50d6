/* Has the runner try the candidates of one problem, and stores each result as it comes. A candidate
 * that is wrong, or takes the runner down, is rejected, and the runner is set up again.
 *
 * Each call gives VKERN_ERROR_CANCELLED once the run has no time left, and then blames nobody.
 * Nor is a lack of memory stored against a candidate, since it may pass: it fails the call. */
#ifndef TUNE_EVALUATOR_H
#define TUNE_EVALUATOR_H

#include "tune/candidates.h"
#include "tune/tuning.h"

/* How far past its budget, or past Ctrl-C, a run may go: the larger of these two. */
#define GRACE_SECONDS 2.0
#define GRACE_SHARE 0.05

/* A step has hung once it has taken this long, and ten times the longest before it. */
#define PATIENCE_SECONDS 20.0

typedef struct evaluator {
    tuning *tuning;
    outcome *outcome;
    const problem *problem;
    problem_text text;
    short_text shader_hash;
    double deadline; /* of this problem's share of the budget */
    candidates candidates;
    short_text wrong_elsewhere; /* another problem for which candidates were rejected, if any */
    bool has_shunned;           /* some were rejected untried, since they may end the process */

    bool runner_is_ready;
    unsigned setting_up; /* counts from 1 */
    double longest_step; /* of those that compiled or ran a variant */
    candidate *witness;  /* the first to pass in this setting-up */
    candidate *starved;  /* the last for which memory ran out */
    bool may_be_put_off; /* the step under way is a candidate's first */
    bool has_hung;
    runner_task task; /* under way */
} evaluator;

void evaluator_init(evaluator *evaluator, tuning *tuning, double deadline, outcome *outcome);
void evaluator_release(evaluator *evaluator);

/* Brings the outcome up to date with the candidates. */
void evaluator_tally(evaluator *evaluator);

/* Tells the observer, who may cancel. */
bool evaluator_has_time(evaluator *evaluator);

vkern_status evaluator_compile(evaluator *evaluator, candidate *const *batch, int count);

/* Each of these may leave the candidate rejected. The last two take one that was found right. */
vkern_status evaluator_measure(evaluator *evaluator, candidate *next);
vkern_status evaluator_sample(evaluator *evaluator, candidate *finalist, double *seconds);
vkern_status evaluator_check_ragged(evaluator *evaluator, candidate *finalist);

/* Withdraws the stored `wrong` of one that was found right, if it passes on ragged problems too. */
vkern_status evaluator_acquit(evaluator *evaluator, candidate *accused);

/* For this search only: it stores nothing. */
void evaluator_reject(evaluator *evaluator, candidate *subject, const char *cause);

vkern_status evaluator_store_winner(evaluator *evaluator, const config *winner, double seconds);

#endif
