/* The host's side of shaders/include/last_to_finish.glsl. */
#ifndef KERNELS_PRODUCT_COUNTERS_H
#define KERNELS_PRODUCT_COUNTERS_H

#include "gpu/job.h"

/* Whether a dispatch of so many tiles can add up their splits itself. */
bool can_finish_splits(const gpu_info *gpu, int64_t tiles);

/* Zeros, which the dispatch leaves as it found them. It must list them among its outputs, so that
 * no other runs beside it on the same ones. */
gpu_span job_counters(gpu_job *job);

#endif
