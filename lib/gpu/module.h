/* The SPIR-V that a driver gets for one pipeline. */
#ifndef GPU_MODULE_H
#define GPU_MODULE_H

#include "gpu/info.h"
#include "gpu/job.h"

typedef struct prepared_module {
    uint32_t *words; /* for the caller to free */
    size_t bytes;
    int32_t invocations, shared_bytes; /* of a workgroup */
} prepared_module;

vkern_status module_prepare(const gpu_info *info, const gpu_step *step, prepared_module *prepared);

#endif
