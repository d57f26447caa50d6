/* Kernels that compute in registers alone: the peak rates, the cost of a dispatch, and a probe of
 * the clock. */
#ifndef MEASURE_PEAKS_H
#define MEASURE_PEAKS_H

#include "measure/sampling.h"

typedef struct peak {
    gpu *gpu;
    const gpu_shader *shader;
    int32_t constants[4]; /* the workgroup, and a fragment's sides */
    int32_t subgroup_size;
    int64_t groups;
    uint32_t turns;
    double flops_per_turn;               /* of the whole dispatch */
    uint32_t sum_at_first, sum_per_turn; /* what each invocation must write */
    gpu_buffer sums;
    gpu_timer *timer;
    double seconds; /* of one call in the latest sample */
} peak;

/* Vulkan tells nothing of the clock. But this small kernel is bound by nothing else, so its time
 * changes only when the clock does, or when another program takes the GPU. Release it after a
 * failure too. */
vkern_status peak_create_clock_probe(gpu *gpu, peak *created);
void peak_release(peak *peak);

/* The time of one among so many calls in a row. */
vkern_status peak_time(peak *peak, int calls, double *seconds);

/* From VKERN_CEILING_F32 to VKERN_CEILING_DISPATCH. The device must have what it needs. */
vkern_status measure_peak(gpu *gpu, const method *method, vkern_ceiling ceiling, figure *result);

#endif
