/* The Vulkan loader, the process's one instance, and the functions that vkern calls. */
#ifndef GPU_VK_H
#define GPU_VK_H

#include <vulkan/vulkan_core.h>

#include "base/error.h"
#include "gpu/info.h"
#include "os/thread.h"
#include <string.h>

#define INSTANCE_FUNCTIONS(X)                                                                      \
    X(CreateDevice)                                                                                \
    X(DestroyInstance)                                                                             \
    X(EnumerateDeviceExtensionProperties)                                                          \
    X(EnumeratePhysicalDevices)                                                                    \
    X(GetDeviceProcAddr)                                                                           \
    X(GetPhysicalDeviceFeatures2)                                                                  \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(GetPhysicalDeviceMemoryProperties2)                                                          \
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
    X(CmdExecuteCommands)                                                                          \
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
    X(EndCommandBuffer)                                                                            \
    X(FlushMappedMemoryRanges)                                                                     \
    X(FreeMemory)                                                                                  \
    X(GetBufferDeviceAddress)                                                                      \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetDeviceQueue)                                                                              \
    X(GetPipelineCacheData)                                                                        \
    X(GetQueryPoolResults)                                                                         \
    X(GetSemaphoreCounterValue)                                                                    \
    X(InvalidateMappedMemoryRanges)                                                                \
    X(MapMemory)                                                                                   \
    X(QueueSubmit)                                                                                 \
    X(QueueWaitIdle)                                                                               \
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
    DECLARE_FUNCTION(GetPipelineExecutablePropertiesKHR) /* these two with GPU_STATISTICS */
    DECLARE_FUNCTION(GetPipelineExecutableStatisticsKHR)
} vk_functions;

/* The instance lives while anyone holds it. */
vkern_status vk_instance_acquire(const vk_instance **instance);
void vk_instance_release(void);

/* Fills in the functions and devices of someone else's instance. NULL for `find` opens the loader.
 */
vkern_status vk_instance_borrow(VkInstance handle, PFN_vkGetInstanceProcAddr find,
                                vk_instance *instance);

/* A physical device and its extensions. */
typedef struct vk_offer {
    const vk_instance *instance;
    VkPhysicalDevice device;
    uint32_t extension_count;
    VkExtensionProperties *extensions; /* for the caller to free */
} vk_offer;

vkern_status vk_offer_read(const vk_instance *instance, int index, vk_offer *offer);
bool vk_offers(const vk_offer *offer, const char *extension);

/* Puts a struct of this type into the chain that begins at `head`. */
static inline void vk_chain(void *head, void *part, VkStructureType type) {
    VkBaseOutStructure first;
    memcpy(&first, head, sizeof first);
    memcpy(part, &(VkBaseOutStructure){type, first.pNext}, sizeof first);
    first.pNext = part;
    memcpy(head, &first, sizeof first);
}

static inline int32_t vk_capped(uint32_t limit) {
    return limit < INT32_MAX ? (int32_t)limit : INT32_MAX;
}

/* Of VK_VALVE_shader_mixed_float_dot_product, which is newer than most systems' headers. */
#define VK_MIXED_DOT_EXTENSION "VK_VALVE_shader_mixed_float_dot_product"
enum { VK_MIXED_DOT_FEATURES = 1000673000 };

typedef struct vk_mixed_dot_features {
    VkStructureType sType;
    void *pNext;
    VkBool32 f16_to_f32, f16_to_f16, bf16, f8_to_f32;
} vk_mixed_dot_features;

/* A chain of feature structs that starts at `all`, and the extensions that they belong to. */
typedef struct vk_features {
    VkPhysicalDeviceFeatures2 all;
    VkPhysicalDeviceVulkan11Features v11;
    VkPhysicalDeviceVulkan12Features v12;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroups;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics;
    vk_mixed_dot_features dots;
    VkPhysicalDeviceShaderIntegerDotProductFeatures integer_dots;
#ifdef VK_KHR_cooperative_matrix
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
#endif
#ifdef VK_KHR_shader_bfloat16
    VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16;
#endif
    uint32_t extension_count;
    const char *extensions[7];
} vk_features;

/* Sets the optional features and the matrix shapes of a device that has Vulkan 1.2. */
vkern_status vk_features_find(const vk_offer *offer, gpu_info *info);

/* Keeps only those that a device was created with. Fails if the baseline is not among them. */
vkern_status vk_features_keep_enabled(const VkDeviceCreateInfo *created, gpu_info *info);

/* What enables the baseline and those features. There is room for one more extension. */
void vk_features_request(uint32_t wanted, vk_features *chain);

enum { VK_MOST_FAMILIES = 16 };

/* Returns how many there are. */
uint32_t vk_queue_families(const vk_instance *instance, VkPhysicalDevice device,
                           VkQueueFamilyProperties families[VK_MOST_FAMILIES]);

/* The queue family to run on, or -1 if none computes. */
int vk_compute_family(const vk_instance *instance, VkPhysicalDevice device);

/* model.c. Sets what the driver tells of the hardware, once the features are known. */
void vk_describe_model(const vk_offer *offer, gpu_info *info);

vkern_status vk_describe(const vk_instance *instance, int index, gpu_info *info);

/* The caller frees *list. */
vkern_status vk_enumerate(const vk_instance *instance, gpu_list **list);

/* The first memory type among `allowed` that has the flags, or -1. */
int vk_memory_type(const VkPhysicalDeviceMemoryProperties *memory, uint32_t allowed,
                   VkMemoryPropertyFlags flags);

typedef struct heap_budget {
    int64_t bytes, free_bytes;
} heap_budget;

/* For a device that offers VK_EXT_memory_budget. */
heap_budget vk_heap_budget(const vk_instance *instance, int index, uint32_t heap);

const char *vk_result_name(VkResult result);

/* Turns a result into a status, with a message that names the call. */
static inline vkern_status vk_check(VkResult result, const char *call) {
    os_watch_thread_exit();
    if (result >= VK_SUCCESS)
        return VKERN_OK;
    error_set("%s failed with %s", call, vk_result_name(result));
    return result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY
               ? VKERN_ERROR_OUT_OF_MEMORY
               : VKERN_ERROR_DEVICE;
}

#define VK_CALL(functions, name, ...) vk_check((functions).name(__VA_ARGS__), "vk" #name)

#endif
