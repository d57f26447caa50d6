/* For a program that uses Vulkan itself: vkern on its device, its queue and its buffers. vkern.h
 * leaves this header out. See docs/embedding.md. */
#ifndef VKERN_VULKAN_H
#define VKERN_VULKAN_H

#include <vkern/array.h>
#include <vulkan/vulkan_core.h>

/* The handles stay the program's, and must outlive the vkern_device and all that keeps it alive. */
typedef struct vkern_vulkan_context {
    size_t size;
    VkInstance instance; /* with an apiVersion of 1.2 or later */
    VkPhysicalDevice physical_device;
    VkDevice device;
    /* What the device was created with. Only its features are read, and only while opening. They
     * must include bufferDeviceAddress and timelineSemaphore, and vkern uses no others than these.
     */
    const VkDeviceCreateInfo *device_create_info;
    VkQueue queue;
    uint32_t queue_family; /* the queue's, which must compute */
    /* The one that the instance came from. Default NULL, for the system's loader. */
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    /* Any call into vkern may use the queue. If another thread may do so meanwhile, give both of
     * these, and call no function of vkern while holding that lock. Default NULL. */
    void (*lock_queue)(void *context);
    void (*unlock_queue)(void *context);
    void *lock_context;
} vkern_vulkan_context;

/* As vkern_device_open. The options may have neither an index nor a name. */
VKERN_API vkern_status vkern_vulkan_open(const vkern_vulkan_context *context,
                                         const vkern_device_options *options,
                                         vkern_device **device);

/* A place in a buffer. */
typedef struct vkern_vulkan_place {
    size_t size;
    VkBuffer buffer;
    VkDeviceSize buffer_bytes; /* all of it, as it was created */
    VkDeviceSize offset;       /* of an array's first element, in bytes */
} vkern_vulkan_place;

/* Sets *array to a row-major array that lies in the program's buffer, and copies nothing. The
 * device must come from vkern_vulkan_open.
 *
 * The buffer is bound, and has the usages STORAGE_BUFFER, SHADER_DEVICE_ADDRESS, TRANSFER_SRC and
 * TRANSFER_DST. Kernels read aligned groups of 16 bytes, so the buffer's address is a multiple of
 * 16 and it holds the whole of the array's last group. They change only the array's own bytes. The
 * buffer must live until the array, its views and the recordings that use it are released, and the
 * work on it has run. */
VKERN_API vkern_status vkern_vulkan_wrap(vkern_device *device, const vkern_vulkan_place *place,
                                         vkern_dtype dtype, int ndim, const size_t *shape,
                                         vkern_array **array);

/* Where any array lies, for the program's own shaders and copies. The buffer has the usages above,
 * may hold other arrays too, and is VK_NULL_HANDLE if there are no elements. Keep the array until
 * that work has run, or until vkern_vulkan_wait_semaphore has been told of it. */
VKERN_API vkern_status vkern_vulkan_locate(const vkern_array *array, vkern_vulkan_place *place);

/* These take timeline semaphores and submit at once. Neither can be part of a recording. Like any
 * call, they wait on the host only while many submissions are under way: see docs/embedding.md. */

/* Later calls start once the semaphore has reached the value, and see what was written before. If
 * the signal comes from the same queue, submit it first. */
VKERN_API vkern_status vkern_vulkan_wait_semaphore(vkern_device *device, VkSemaphore semaphore,
                                                   uint64_t value);

/* The semaphore reaches the value once all earlier calls have run. Whoever waits for that, on the
 * device or on the host, sees their results. */
VKERN_API vkern_status vkern_vulkan_signal_semaphore(vkern_device *device, VkSemaphore semaphore,
                                                     uint64_t value);

/* clang-format off */
#define VKERN_VULKAN_CONTEXT_INIT \
    {sizeof(vkern_vulkan_context), NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL}
#define VKERN_VULKAN_PLACE_INIT {sizeof(vkern_vulkan_place), VK_NULL_HANDLE, 0, 0}
/* clang-format on */

#endif
