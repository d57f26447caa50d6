/* A Gaussian process over a finite set of points: from the speeds of a few, it predicts the speed
 * of every other, and how far off that may be. It knows nothing of kernels. */
#ifndef TUNE_MODEL_H
#define TUNE_MODEL_H

#include <vkern/base.h>

enum { MODEL_MAX_AXES = 64, MODEL_MAX_POINTS = 1000000 };

typedef struct model model;

/* `values` holds `axis_count` numbers for each point. Only their order on each axis matters. */
vkern_status model_create(const double *values, size_t point_count, int axis_count,
                          model **created);
void model_destroy(model *model);

/* A point that could not run has the speed 0. Each point is observed at most once. */
vkern_status model_observe(model *model, size_t point, double speed);

/* Sets each point's expected improvement on the best speed seen. It needs two observations. */
vkern_status model_expect(model *model, float *improvements);

#endif
