/* Finding and storing the fastest right variant of one problem. */
#ifndef TUNE_SEARCH_H
#define TUNE_SEARCH_H

#include "tune/evaluator.h"

/* Goes on from what the database holds, and fills the outcome in. The fallback and the incumbent
 * are tried, and the final is held, even past the deadline, as long as the run has time. */
vkern_status search_problem(tuning *tuning, double deadline, outcome *outcome);

#endif
