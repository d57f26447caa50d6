/* The Vulkan loader, the process's one instance, and the functions that vkern calls. */
#ifndef GPU_VK_H
#define GPU_VK_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "base/error.h"
#include "gpu/info.h"

#define INSTANCE_FUNCTIONS(X)                                                                      \
    X(CreateDevice)                                                                                \
    X(DestroyInstance)                                                                             \
    X(EnumerateDeviceExtensionProperties)                                                          \
    X(EnumeratePhysicalDevices)                                                                    \
    X(GetDeviceProcAddr)                                                                           \
    X(GetPhysicalDeviceFeatures2)                                                                  \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(GetPhysicalDeviceProperties)                                                                 \
    X(GetPhysicalDeviceProperties2)                                                                \
    X(GetPhysicalDeviceQueueFamilyProperties)

#define DEVICE_FUNCTIONS(X)                                                                        \
    X(DestroyDevice)                                                                               \
    X(AllocateCommandBuffers)                                                                      \
    X(AllocateMemory)                                                                              \
    X(BeginCommandBuffer)                                                                          \
    X(BindBufferMemory)                                                                            \
    X(CmdBindPipeline)                                                                             \
    X(CmdCopyBuffer)                                                                               \
    X(CmdDispatch)                                                                                 \
    X(CmdPipelineBarrier)                                                                          \
    X(CmdPushConstants)                                                                            \
    X(CmdResetQueryPool)                                                                           \
    X(CmdUpdateBuffer)                                                                             \
    X(CmdWriteTimestamp)                                                                           \
    X(CreateBuffer)                                                                                \
    X(CreateCommandPool)                                                                           \
    X(CreateComputePipelines)                                                                      \
    X(CreatePipelineCache)                                                                         \
    X(CreatePipelineLayout)                                                                        \
    X(CreateQueryPool)                                                                             \
    X(CreateSemaphore)                                                                             \
    X(CreateShaderModule)                                                                          \
    X(DestroyBuffer)                                                                               \
    X(DestroyCommandPool)                                                                          \
    X(DestroyPipeline)                                                                             \
    X(DestroyPipelineCache)                                                                        \
    X(DestroyPipelineLayout)                                                                       \
    X(DestroyQueryPool)                                                                            \
    X(DestroySemaphore)                                                                            \
    X(DestroyShaderModule)                                                                         \
    X(DeviceWaitIdle)                                                                              \
    X(EndCommandBuffer)                                                                            \
    X(FreeMemory)                                                                                  \
    X(GetBufferDeviceAddress)                                                                      \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetDeviceQueue)                                                                              \
    X(GetPipelineCacheData)                                                                        \
    X(GetQueryPoolResults)                                                                         \
    X(GetSemaphoreCounterValue)                                                                    \
    X(MapMemory)                                                                                   \
    X(QueueSubmit)                                                                                 \
    X(ResetCommandPool)                                                                            \
    X(WaitSemaphores)

#define DECLARE_FUNCTION(name) PFN_vk##name name;

typedef struct vk_instance {
    VkInstance handle;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    INSTANCE_FUNCTIONS(DECLARE_FUNCTION)
    uint32_t device_count;
    VkPhysicalDevice devices[GPU_MAX_DEVICES];
} vk_instance;

typedef struct vk_functions {
    DEVICE_FUNCTIONS(DECLARE_FUNCTION)
} vk_functions;

/* The instance lives while anyone holds it. */
vkern_status vk_instance_acquire(const vk_instance **instance);
void vk_instance_release(void);

bool vk_has_extension(const vk_instance *instance, VkPhysicalDevice device, const char *name);

/* A chain of feature structs that starts at `all`, and the extensions that they belong to. */
typedef struct vk_features {
    VkPhysicalDeviceFeatures2 all;
    VkPhysicalDeviceVulkan11Features v11;
    VkPhysicalDeviceVulkan12Features v12;
#if HAS_MATRIX_F16
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroups;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
#endif
#if HAS_MATRIX_BF16
    VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16;
#endif
    uint32_t extension_count;
    const char *extensions[4];
} vk_features;

/* Sets the optional features and the matrix shapes of a device that has Vulkan 1.2. */
void vk_features_find(const vk_instance *instance, VkPhysicalDevice device, gpu_info *info);

/* What enables the baseline and those features. There is room for one more extension. */
void vk_features_request(uint32_t wanted, vk_features *chain);

/* The queue family to run on, or -1 if none computes. */
int vk_compute_family(const vk_instance *instance, VkPhysicalDevice device,
                      VkQueueFamilyProperties *properties);

/* The caller frees *list. */
vkern_status vk_enumerate(const vk_instance *instance, gpu_list **list);

/* The first memory type among `allowed` that has the flags, or -1. */
int vk_memory_type(const VkPhysicalDeviceMemoryProperties *memory, uint32_t allowed,
                   VkMemoryPropertyFlags flags);

const char *vk_result_name(VkResult result);

/* Turns a result into a status, with a message that names the call. */
static inline vkern_status vk_check(VkResult result, const char *call) {
    if (result >= VK_SUCCESS)
        return VKERN_OK;
    error_set("%s failed with %s", call, vk_result_name(result));
    return result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY
               ? VKERN_ERROR_OUT_OF_MEMORY
               : VKERN_ERROR_DEVICE;
}

#define VK_CALL(functions, name, ...) vk_check((functions).name(__VA_ARGS__), "vk" #name)

#endif
