/* What vkbench inspect shows of a pipeline. docs/defaults.md has the fields. */
#ifndef GPU_FIGURES_H
#define GPU_FIGURES_H

#include "base/json.h"
#include "gpu/job.h"

/* Of a job that has been compiled: whether a step has a pipeline that no earlier one has. */
bool job_has_new_pipeline_at(const gpu_job *job, size_t step);

/* Appends an object to the list, and returns it. NULL without memory. */
cJSON *figures_add(cJSON *list, const gpu_step *step);

#endif
