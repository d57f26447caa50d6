/* How much work may go into one submission. A desktop's watchdog resets a GPU that spends about 2 s
 * on one, and Vulkan tells nothing of a device's speed, so it is assumed to be slow for its kind.
 * Work is counted in f32 flops, and all else is converted. */
#ifndef GPU_PACE_H
#define GPU_PACE_H

#include "gpu/info.h"
#include "gpu/job.h"

typedef struct gpu_pace {
    double submission_work;
    int32_t concurrent_groups; /* Fewer would take just as long. */
} gpu_pace;

/* $VKERN_WATCHDOG_MS, which is infinite for 0. */
vkern_status pace_read_watchdog(double *seconds);

gpu_pace pace_of(const gpu_info *info, double watchdog_seconds);

double pace_work_of(const gpu_dispatch *dispatch);

/* How many of a dispatch's workgroups go in each of its pieces but the last. */
uint32_t pace_piece_of(const gpu_pace *pace, const gpu_info *info, const gpu_step *step);

#endif
