/* Whether a device's matrix units and dot products are right, and faster than the plain kernels.
 * Where the table of drivers does not say, a short check decides. Its verdict is stored for the
 * device and driver, so that every later run chooses the same kernels and gives the same bits. */
#ifndef KERNELS_MATMUL_ACCELERATORS_H
#define KERNELS_MATMUL_ACCELERATORS_H

#include "core/dtype.h"
#include "gpu/gpu.h"
#include "select/problem.h"

/* Sets them if a verdict is stored, or there is nothing to check. False if they are still unknown.
 */
bool accelerators_recall(gpu_info *model);

/* The same, or else by the check. If that cannot be finished, they stay unused this time. */
gpu_accelerators accelerators_find(gpu *gpu);

/* check.c. It opens the GPU once more, so that the caller's memory, stream and recordings are left
 * alone. A wrong result or a refusal of the driver is a verdict, and no failure. */
vkern_status accelerators_check(const gpu *twin, gpu_accelerators *found);

static inline bool accelerators_take_type(const problem *problem) {
    return problem->dtype == VKERN_F16 || problem->dtype == VKERN_BF16;
}

#endif
