/* A pipeline that a device keeps. Jobs hold it from gpu_compile until they are released. */
#ifndef GPU_PIPELINE_H
#define GPU_PIPELINE_H

#include "gpu/job.h"
#include "gpu/vk.h"
#include <stdatomic.h>

typedef struct gpu_pipeline {
    struct gpu_pipeline *next; /* in its bucket */
    uint64_t hash;             /* of the variant */
    VkPipeline handle;
    atomic_long holders;
    uint64_t last_found;       /* by the count of searches, under the pipelines' lock */
    _Atomic uint64_t last_use; /* the serial of the last batch that binds it */
    gpu_variant variant;
    gpu_code *code;
    gpu_statistics statistics;
} gpu_pipeline;

#endif
