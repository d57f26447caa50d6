/* The fastest of many short timings owes something to luck. So the best few are timed again, in
 * turns with the incumbent, which keeps its place unless one beats it by more than the noise. */
#ifndef TUNE_FINAL_H
#define TUNE_FINAL_H

#include "tune/evaluator.h"

enum { FINAL_MOST_ROUNDS = 25 };

/* Sets the outcome's winner and times, and stores the winner. */
vkern_status hold_final(evaluator *evaluator, candidate *incumbent);

/* About how long that would take now. */
double final_seconds(const evaluator *evaluator);

/* The times are those of the same rounds. */
bool gains_beyond_noise(const double *incumbent, const double *challenger, int rounds);

#endif
