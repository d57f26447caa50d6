/* Which point of a search space to try next. The tuner and `vktune --replay` both follow it. */
#ifndef TUNE_GUIDE_H
#define TUNE_GUIDE_H

#include "tune/model.h"
#include <vkern/tune.h>

typedef struct guide {
    size_t point_count, tried_count;
    model *model; /* NULL for the exhaustive strategy */
    bool *tried;
    float *lots;     /* a random merit for each point, which serves while the model cannot */
    float *expected; /* the model's */
    const float *merits;
} guide;

/* `values` as for model_create. Release the guide after a failure too. */
vkern_status guide_create(const double *values, size_t point_count, int axis_count,
                          vkern_strategy strategy, uint64_t seed, guide *created);
void guide_release(guide *guide);

/* `seconds` is NaN for a point that failed. A point that was tried before is passed over. */
vkern_status guide_observe(guide *guide, size_t point, double seconds);

/* Sets guide->merits, and *best to the untried point that has the most. One must be left. */
vkern_status guide_choose(guide *guide, size_t *best);

#endif
