/* The SPIR-V that a driver gets for one pipeline. */
#ifndef GPU_MODULE_H
#define GPU_MODULE_H

#include "gpu/info.h"
#include "gpu/job.h"

/* The caller frees *words. */
vkern_status module_prepare(const gpu_info *info, const gpu_step *step, uint32_t **words,
                            size_t *bytes);

#endif
