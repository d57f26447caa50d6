/* A device as users hold it: an open GPU, and the profile that chooses its kernels. */
#ifndef GRAPH_DEVICE_H
#define GRAPH_DEVICE_H

#include "gpu/gpu.h"
#include "os/thread.h"
#include "select/selector.h"
#include <stdatomic.h>

/* See ops/lazy/. */
typedef struct device_lazies {
    os_mutex lock;
    struct vkern_lazy *oldest, *newest;
    atomic_int pending_count;
    uint64_t visits;
} device_lazies;

/* The memory that has ever been marked trainable, watched and not held. See nn/tape/tape.c. */
typedef struct device_trainables {
    os_mutex lock;
    LIST_OF(struct storage *) all;
    void (*unwatch)(struct storage *watched);
} device_trainables;

struct vkern_device {
    atomic_long holders;
    gpu *gpu;
    bool is_reproducible;
    gpu_info for_kernels; /* what configurations are chosen and recorded for */
    selector *selector;
    char *database; /* NULL if there is no place for one */
    device_lazies lazies;
    device_trainables trainables;

    /* See ops/fft/cache.c, which makes it on first use. */
    os_mutex fft_lock;
    struct fft_cache *fft_cache;
    void (*release_fft_cache)(struct fft_cache *cache);

    /* The user's kernels that have run here. Pipelines and choices point into them. */
    os_mutex kernels_lock;
    struct user_kernel *kernels;
    void (*release_kernels)(struct user_kernel *first);
};

/* `imported` is the program's own device, or NULL to choose one. */
vkern_status device_open(const vkern_device_options *options,
                         const struct vkern_vulkan_context *imported, vkern_device **device);

vkern_device *device_retain(vkern_device *device);
void device_release(vkern_device *device);

/* Where the profile database lies: `given`, or the default. The caller frees it. NULL if the
 * user has no home. */
char *device_database_path(const char *given);

#endif
