/* Size sweeps, such as "matmul f32 NxNxN N=64..4096". docs/problems.md gives the spelling. */
#ifndef TUNE_SIZES_H
#define TUNE_SIZES_H

#include "select/problem.h"

enum { MAX_SWEEPS = 256, SWEEP_MAX_SIZES = 2048 };

typedef struct size_sweep {
    problem_text pattern; /* without the sizes, and with N and B as its only capitals */
    int count;
    int64_t of[SWEEP_MAX_SIZES];
} size_sweep;

/* The count is 0 if the text is a plain problem. */
vkern_status size_sweep_read(const char *text, size_sweep *read);

problem_text size_sweep_problem(const size_sweep *sweep, int64_t size);

#endif
