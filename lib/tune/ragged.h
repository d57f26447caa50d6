/* A winner serves other shapes than its own, so it must be right on awkward ones too. */
#ifndef TUNE_RAGGED_H
#define TUNE_RAGGED_H

#include "tune/check.h"

/* Judges the configuration on each of the family's ragged problems for which it is valid. These
 * are small, so the host also sees that a user's kernel leaves its inputs alone. With a
 * fault, *where is the problem that showed it. */
vkern_status judge_on_ragged(gpu *gpu, const problem *problem, const config *config,
                             verdict *result, problem_text *where);

#endif
