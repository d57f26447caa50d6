/* What a program that embeds vkern lends it: buffers and semaphores. Its device comes through
 * gpu_options. Only here do Vulkan's types leave this folder, and others just pass them on. */
#ifndef GPU_IMPORTED_H
#define GPU_IMPORTED_H

#include "gpu/gpu.h"
#include <vkern/vulkan.h>

/* The buffer is freed like any other. Its address must be a multiple of `alignment`. */
vkern_status gpu_wrap(gpu *gpu, const vkern_vulkan_place *place, int64_t bytes, int64_t alignment,
                      gpu_buffer *buffer);

vkern_vulkan_place gpu_locate(const gpu_buffer *buffer, uint64_t address);

/* A timeline semaphore that the stream waits for or signals. */
typedef struct gpu_meeting {
    VkSemaphore semaphore;
    uint64_t value;
    bool is_wait;
} gpu_meeting;

vkern_status gpu_meet(gpu *gpu, const gpu_meeting *meeting);

#endif
