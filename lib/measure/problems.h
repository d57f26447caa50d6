/* Checking and timing a problem as a program would run it. */
#ifndef MEASURE_PROBLEMS_H
#define MEASURE_PROBLEMS_H

#include "graph/device.h"
#include "measure/sampling.h"

typedef struct problem_figures {
    selection chosen;
    figure as_chosen;
    figure untuned; /* if it was asked for */
    double error;
} problem_figures;

/* A wrong result is a failure. */
vkern_status measure_problem(vkern_device *device, const method *method, const problem *problem,
                             bool with_untuned, problem_figures *result);

/* The same for a built-in family's problem, as chosen. */
vkern_status measure_text(vkern_device *device, const method *method, const char *text,
                          figure *result);

/* The problems by which devices are ranked. The third is as for vkern_measure_fft. */
problem_text copy_problem(const gpu_info *gpu);
problem_text product_problem(const gpu_info *gpu);
vkern_status transform_problem(int ndim, const size_t *shape, int axis_count, const int *axes,
                               problem_text *text);

/* Of those, the one for this ranking. */
problem_text ranking_problem(vkern_ranking ranking, const gpu_info *gpu,
                             const problem_text *transform);

#endif
