/* A Vulkan loader in which every call that can fail is a point of a fault, and which counts the
 * objects that are alive. As the specification allows, a call that fails leaves rubbish in its
 * output.
 *
 * So that a run is cheap to repeat, the real instance, device, shaders and pipelines are made once
 * and kept, and every timing is one second. */
#include "fault.h"

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

#define MEMORY const VkAllocationCallbacks *memory
#define REAL(name) ((__typeof__(&(name)))real_##name)

static atomic_long objects;
static atomic_bool is_lost;
static VkInstance kept_instance;
static VkDevice kept_device;
static VkPipelineLayout kept_layout;
static PFN_vkGetInstanceProcAddr find_real;
static pthread_mutex_t queues = PTHREAD_MUTEX_INITIALIZER; /* vkDeviceWaitIdle uses them all. */

long vulkan_objects_alive(void) {
    return objects;
}

static VkResult lack_of_memory(void) {
    return fault_strikes(FAULT_VULKAN) ? VK_ERROR_OUT_OF_HOST_MEMORY : VK_SUCCESS;
}

/* A device that is lost runs nothing any more. */
static VkResult loss_or_lack_of_memory(void) {
    if (fault_strikes(FAULT_LOSS))
        is_lost = true;
    if (is_lost && kept_device) {
        pthread_mutex_lock(&queues);
        ((PFN_vkDeviceWaitIdle)find_real(kept_instance, "vkDeviceWaitIdle"))(kept_device);
        pthread_mutex_unlock(&queues);
    }
    return is_lost ? VK_ERROR_DEVICE_LOST : lack_of_memory();
}

static VkResult count_or_spoil(VkResult result, void *handle) {
    if (result == VK_SUCCESS)
        objects++;
    else
        memset(handle, 0xa5, sizeof(void *));
    return result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STAND_IN(type, name, parameters)                                                           \
    static PFN_vkVoidFunction real_##name;                                                         \
    static type name parameters

#define FALLIBLE(name, fault, parameters, arguments)                                               \
    STAND_IN(VkResult, name, parameters) {                                                         \
        const VkResult result = fault();                                                           \
        return result ? result : REAL(name) arguments;                                             \
    }

#define OBJECT(type, info_type, create, destroy)                                                   \
    STAND_IN(VkResult, create, (VkDevice device, const info_type *info, MEMORY, type *made)) {     \
        const VkResult result = lack_of_memory();                                                  \
        return count_or_spoil(result ? result : REAL(create)(device, info, memory, made), made);   \
    }                                                                                              \
    STAND_IN(void, destroy, (VkDevice device, type object, MEMORY)) {                              \
        objects -= object != VK_NULL_HANDLE;                                                       \
        REAL(destroy)(device, object, memory);                                                     \
    }

#define KEPT(name, parameters, object)                                                             \
    STAND_IN(void, name, parameters) {                                                             \
        objects -= object != VK_NULL_HANDLE;                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

OBJECT(VkBuffer, VkBufferCreateInfo, CreateBuffer, DestroyBuffer)
OBJECT(VkDeviceMemory, VkMemoryAllocateInfo, AllocateMemory, FreeMemory)
OBJECT(VkCommandPool, VkCommandPoolCreateInfo, CreateCommandPool, DestroyCommandPool)
OBJECT(VkQueryPool, VkQueryPoolCreateInfo, CreateQueryPool, DestroyQueryPool)
OBJECT(VkSemaphore, VkSemaphoreCreateInfo, CreateSemaphore, DestroySemaphore)

/* NOLINTBEGIN(misc-unused-parameters) */
KEPT(DestroyInstance, (VkInstance instance, MEMORY), instance)
KEPT(DestroyDevice, (VkDevice device, MEMORY), device)
KEPT(DestroyPipeline, (VkDevice device, VkPipeline object, MEMORY), object)
KEPT(DestroyPipelineCache, (VkDevice device, VkPipelineCache object, MEMORY), object)
KEPT(DestroyPipelineLayout, (VkDevice device, VkPipelineLayout object, MEMORY), object)
KEPT(DestroyShaderModule, (VkDevice device, VkShaderModule object, MEMORY), object)

/* clang-format off */
FALLIBLE(EnumeratePhysicalDevices, lack_of_memory,
         (VkInstance instance, uint32_t *count, VkPhysicalDevice *all), (instance, count, all))
FALLIBLE(EnumerateDeviceExtensionProperties, lack_of_memory,
         (VkPhysicalDevice gpu, const char *layer, uint32_t *count, VkExtensionProperties *all),
         (gpu, layer, count, all))
FALLIBLE(GetPhysicalDeviceCooperativeMatrixPropertiesKHR, lack_of_memory,
         (VkPhysicalDevice gpu, uint32_t *count, void *all), (gpu, count, all))
FALLIBLE(AllocateCommandBuffers, lack_of_memory,
         (VkDevice device, const VkCommandBufferAllocateInfo *info, VkCommandBuffer *made),
         (device, info, made))
FALLIBLE(BeginCommandBuffer, lack_of_memory,
         (VkCommandBuffer commands, const VkCommandBufferBeginInfo *info), (commands, info))
FALLIBLE(EndCommandBuffer, lack_of_memory, (VkCommandBuffer commands), (commands))
FALLIBLE(ResetCommandPool, lack_of_memory,
         (VkDevice device, VkCommandPool pool, VkFlags flags), (device, pool, flags))
FALLIBLE(BindBufferMemory, lack_of_memory,
         (VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize at),
         (device, buffer, memory, at))
FALLIBLE(MapMemory, lack_of_memory,
         (VkDevice device, VkDeviceMemory memory, VkDeviceSize at, VkDeviceSize bytes,
          VkFlags flags, void **mapped), (device, memory, at, bytes, flags, mapped))
FALLIBLE(FlushMappedMemoryRanges, lack_of_memory,
         (VkDevice device, uint32_t count, const VkMappedMemoryRange *all), (device, count, all))
FALLIBLE(InvalidateMappedMemoryRanges, lack_of_memory,
         (VkDevice device, uint32_t count, const VkMappedMemoryRange *all), (device, count, all))
FALLIBLE(GetSemaphoreCounterValue, loss_or_lack_of_memory,
         (VkDevice device, VkSemaphore semaphore, uint64_t *value), (device, semaphore, value))
FALLIBLE(WaitSemaphores, loss_or_lack_of_memory,
         (VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout),
         (device, info, timeout))
/* clang-format on */

STAND_IN(VkResult, QueueSubmit,
         (VkQueue queue, uint32_t count, const VkSubmitInfo *all, VkFence fence)) {
    VkResult result = loss_or_lack_of_memory();
    pthread_mutex_lock(&queues);
    if (!result)
        result = is_lost ? VK_ERROR_DEVICE_LOST : REAL(QueueSubmit)(queue, count, all, fence);
    pthread_mutex_unlock(&queues);
    return result;
}

/* It waits even when it fails, since no caller could do anything about it. */
STAND_IN(VkResult, QueueWaitIdle, (VkQueue queue)) {
    REAL(QueueWaitIdle)(queue);
    return loss_or_lack_of_memory();
}

STAND_IN(VkResult, CreateInstance, (const VkInstanceCreateInfo *info, MEMORY, VkInstance *made)) {
    VkResult result = lack_of_memory();
    if (!result && !kept_instance)
        result = REAL(CreateInstance)(info, memory, &kept_instance);
    *made = kept_instance;
    return count_or_spoil(result, made);
}

STAND_IN(VkResult, CreateDevice,
         (VkPhysicalDevice gpu, const VkDeviceCreateInfo *info, MEMORY, VkDevice *made)) {
    is_lost = false;
    VkResult result = loss_or_lack_of_memory();
    if (!result && !kept_device)
        result = REAL(CreateDevice)(gpu, info, memory, &kept_device);
    *made = kept_device;
    return count_or_spoil(result, made);
}

STAND_IN(VkResult, CreatePipelineLayout,
         (VkDevice device, const VkPipelineLayoutCreateInfo *info, MEMORY,
          VkPipelineLayout *made)) {
    VkResult result = lack_of_memory();
    if (!result && !kept_layout)
        result = REAL(CreatePipelineLayout)(device, info, memory, &kept_layout);
    *made = kept_layout;
    return count_or_spoil(result, made);
}

static uint64_t hash_words(uint64_t hash, const uint32_t *words, size_t bytes) {
    for (size_t i = 0; i < bytes / 4; i++)
        hash = ((hash << 5 | hash >> 59) ^ words[i]) * 0x9e3779b97f4a7c15U;
    return hash;
}

enum { SHELF_CAPACITY = 1024 };

typedef struct shelf {
    uint64_t keys[SHELF_CAPACITY];
    void *handles[SHELF_CAPACITY];
} shelf;

static shelf shaders, pipelines;
static pthread_mutex_t shelves = PTHREAD_MUTEX_INITIALIZER;

static void **place_on(shelf *of, uint64_t key) {
    size_t at = (key >> 32) % SHELF_CAPACITY;
    while (of->handles[at] && of->keys[at] != key)
        at = (at + 1) % SHELF_CAPACITY;
    of->keys[at] = key;
    return &of->handles[at];
}

STAND_IN(VkResult, CreateShaderModule,
         (VkDevice device, const VkShaderModuleCreateInfo *info, MEMORY, VkShaderModule *made)) {
    pthread_mutex_lock(&shelves);
    void **kept = place_on(&shaders, hash_words(1, info->pCode, info->codeSize));
    VkResult result = lack_of_memory();
    *made = *kept;
    if (!result && !*made) {
        result = REAL(CreateShaderModule)(device, info, memory, made);
        *kept = result ? NULL : *made;
    }
    pthread_mutex_unlock(&shelves);
    return count_or_spoil(result, made);
}

/* A pipeline that fails is null. */
STAND_IN(VkResult, CreateComputePipelines,
         (VkDevice device, VkPipelineCache cache, uint32_t count,
          const VkComputePipelineCreateInfo *info, MEMORY, VkPipeline *made)) {
    const VkSpecializationInfo *constants = info->stage.pSpecializationInfo;
    pthread_mutex_lock(&shelves);
    void **kept = place_on(&pipelines, hash_words((uintptr_t)info->stage.module, constants->pData,
                                                  constants->dataSize));
    VkResult result = lack_of_memory();
    *made = result ? NULL : *kept;
    if (!result && !*made) {
        result = REAL(CreateComputePipelines)(device, NULL, count, info, memory, made);
        *kept = *made;
    }
    pthread_mutex_unlock(&shelves);
    objects += result == VK_SUCCESS;
    return result;
}

void vulkan_destroy_what_is_kept(void) {
    if (kept_device) {
        for (size_t i = 0; i < SHELF_CAPACITY; i++) {
            REAL(DestroyPipeline)(kept_device, pipelines.handles[i], NULL);
            REAL(DestroyShaderModule)(kept_device, shaders.handles[i], NULL);
        }
        REAL(DestroyPipelineLayout)(kept_device, kept_layout, NULL);
        REAL(DestroyDevice)(kept_device, NULL);
    }
    if (kept_instance)
        REAL(DestroyInstance)(kept_instance, NULL);
}

static const char cache_data[] = "what a driver would have compiled";

/* Like some drivers, it crashes on data that it has not written. */
STAND_IN(VkResult, CreatePipelineCache,
         (VkDevice device, const VkPipelineCacheCreateInfo *info, MEMORY, VkPipelineCache *made)) {
    if (info->initialDataSize > 0 &&
        (info->initialDataSize != sizeof cache_data ||
         memcmp(info->pInitialData, cache_data, sizeof cache_data) != 0)) {
        fputs("the driver was given a damaged pipeline cache\n", stderr);
        abort();
    }
    *made = (VkPipelineCache)cache_data;
    return count_or_spoil(lack_of_memory(), made);
}

STAND_IN(VkResult, GetPipelineCacheData,
         (VkDevice device, VkPipelineCache cache, size_t *bytes, void *data)) {
    const VkResult result = lack_of_memory();
    *bytes = sizeof cache_data;
    if (data && !result)
        memcpy(data, cache_data, sizeof cache_data);
    return result;
}

STAND_IN(VkResult, GetQueryPoolResults,
         (VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count, size_t bytes,
          void *data, VkDeviceSize stride, VkFlags flags)) {
    const VkResult result = loss_or_lack_of_memory();
    memcpy(data, (uint64_t[]){0, result ? 0 : 1000000000}, bytes);
    return result;
}
/* NOLINTEND(misc-unused-parameters) */

static PFN_vkVoidFunction stand_in_for(const char *name, PFN_vkVoidFunction real);

STAND_IN(PFN_vkVoidFunction, GetDeviceProcAddr, (VkDevice device, const char *name)) {
    return stand_in_for(name, REAL(GetDeviceProcAddr)(device, name));
}

#define ENTRY(name)                                                                                \
    { "vk" #name, (PFN_vkVoidFunction)(name), &real_##name }

/* clang-format off */
static const struct {
    const char *name;
    PFN_vkVoidFunction stand_in, *real;
} entries[] = {
    ENTRY(CreateBuffer), ENTRY(DestroyBuffer), ENTRY(AllocateMemory), ENTRY(FreeMemory),
    ENTRY(CreateCommandPool), ENTRY(DestroyCommandPool), ENTRY(CreateQueryPool),
    ENTRY(DestroyQueryPool), ENTRY(CreateSemaphore), ENTRY(DestroySemaphore),
    ENTRY(CreateInstance), ENTRY(DestroyInstance), ENTRY(CreateDevice), ENTRY(DestroyDevice),
    ENTRY(CreateComputePipelines), ENTRY(DestroyPipeline), ENTRY(CreatePipelineCache),
    ENTRY(DestroyPipelineCache), ENTRY(CreatePipelineLayout), ENTRY(DestroyPipelineLayout),
    ENTRY(CreateShaderModule), ENTRY(DestroyShaderModule), ENTRY(EnumeratePhysicalDevices),
    ENTRY(EnumerateDeviceExtensionProperties),
    ENTRY(GetPhysicalDeviceCooperativeMatrixPropertiesKHR), ENTRY(AllocateCommandBuffers),
    ENTRY(BeginCommandBuffer), ENTRY(EndCommandBuffer), ENTRY(ResetCommandPool),
    ENTRY(BindBufferMemory), ENTRY(MapMemory), ENTRY(FlushMappedMemoryRanges),
    ENTRY(InvalidateMappedMemoryRanges), ENTRY(QueueSubmit), ENTRY(GetSemaphoreCounterValue),
    ENTRY(WaitSemaphores), ENTRY(QueueWaitIdle), ENTRY(GetPipelineCacheData),
    ENTRY(GetQueryPoolResults), ENTRY(GetDeviceProcAddr),
};
/* clang-format on */

static PFN_vkVoidFunction stand_in_for(const char *name, PFN_vkVoidFunction real) {
    for (size_t i = 0; real && i < sizeof entries / sizeof *entries; i++)
        if (strcmp(name, entries[i].name) == 0) {
            *entries[i].real = real;
            return entries[i].stand_in;
        }
    return real;
}

SHARED PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name);

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    if (!find_real) {
        void *symbol = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr");
        memcpy(&find_real, &symbol, sizeof symbol);
    }
    return stand_in_for(name, find_real(instance, name));
}
