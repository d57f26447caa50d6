/* Picks the next candidate as the guide would, and has it compiled.
 *
 * A pipeline takes ten to a hundred times as long to compile as to time, and many compile at once
 * as quickly as one. So each is compiled together with the likeliest to follow, and one that is
 * ready goes before a slightly more promising one that is not. */
#ifndef TUNE_PICKER_H
#define TUNE_PICKER_H

#include "tune/evaluator.h"
#include "tune/guide.h"

typedef struct picker {
    evaluator *evaluator;
    guide guide;
    /* For each candidate, a hash of its pipelines, which many share. NULL on a software device,
     * which compiles only as it runs. */
    uint64_t *kernels;
    table compiled;
} picker;

/* No candidate may be added afterwards. Release the picker after a failure too. */
vkern_status picker_create(evaluator *evaluator, picker *created);
void picker_release(picker *picker);

/* The starters come first. One candidate must be left. */
vkern_status picker_pick(picker *picker, candidate **next);

/* Tells the guide how it went. */
vkern_status picker_learn(picker *picker, const candidate *tried);

#endif
