#include "kernels/product/counters.h"

enum { COUNTERS = 4096 };

/* Metal before 3.2 does not promise that one workgroup ever sees another's stores. */
bool can_finish_splits(const gpu_info *gpu, int64_t tiles) {
    return tiles <= COUNTERS && !gpu->translates_to_metal;
}

static vkern_status leave_zeros(const uint32_t *key, void *data) {
    (void)key, (void)data;
    return VKERN_OK;
}

gpu_span job_counters(gpu_job *job) {
    return job_lookup(job, &(gpu_lookup){leave_zeros, sizeof(uint32_t[COUNTERS]), {0}});
}
