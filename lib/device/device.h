/* A device as users hold it: an open GPU, and the profile that chooses its kernels. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "gpu/gpu.h"
#include "kernel/selector.h"
#include <stdatomic.h>

struct vkern_device {
    atomic_long holders;
    gpu *gpu;
    selector *selector;
    char *database; /* NULL if there is no place for one */
};

vkern_device *device_retain(vkern_device *device);
void device_release(vkern_device *device);

/* Where the profile database lies: `given`, or the default. The caller frees it. NULL if the
 * user has no home. */
char *device_database_path(const char *given);

#endif
