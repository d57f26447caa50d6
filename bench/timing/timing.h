/* A timed run. docs/measuring.md gives the method. */
#ifndef BENCH_TIMING_TIMING_H
#define BENCH_TIMING_TIMING_H

#include "bench/runs/run.h"
#include "measure/ceilings.h"

/* host_add.c */

enum { HOST_ADD_ELEMENTS = 100000000 };

/* a + b, with the arrays already in the memory of each side. */
typedef struct host_comparison {
    double device_seconds, host_seconds;
    int host_threads;
} host_comparison;

vkern_status measure_host_add(vkern_device *device, host_comparison *result);

/* record.c. These two add fields to any object, and are false without memory. */
bool add_settings(cJSON *object, const method *method);
bool add_figure(cJSON *object, vkern_measurement found);

/* The others add to a run's document. */
vkern_status record_head(run *to, vkern_device *device, const method *method, const char *label);
vkern_status record_ceiling(run *to, vkern_ceiling ceiling, const figure *measured);
vkern_status record_row(run *to, const problem *problem, const problem_figures *figures,
                        bound bound);
vkern_status record_host_add(run *to, const host_comparison *measured);
vkern_status record_sweeps(run *to, const workload *work);

/* With the latest error as its reason. */
vkern_status record_failure(run *to, const char *subject);

/* Gives the rows the times of their variants that the profile database holds. */
vkern_status record_variants(run *to, vkern_device *device);

#endif
