/* A Vulkan layer, for tests only, that presents the device below it as a poorer one.
 *
 *   POOR_TRAITS=limits,heap   what is poorer: the names in layer.c, or "all"
 *   POOR_HEAP_MIB=256         the size of the small heap
 *   POOR_BUDGET_MIB=100       each heap's budget, read anew each time; by default all of it
 *   POOR_WATCHDOG_SECONDS=2   how long a submission may run
 *   POOR_MODULES=FOLDER       where to keep a copy of each shader module
 *
 * It knows the calls of Vulkan 1.2 that a compute program makes. docs/devices.md has the traits. */
#ifndef LAYER_LAYER_H
#define LAYER_LAYER_H

#define VK_NO_PROTOTYPES
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

#include "base/numbers.h"

enum {
    TRAIT_LIMITS = 1,
    TRAIT_SUBGROUPS = 2,
    TRAIT_NARROW_TYPES = 4,
    TRAIT_WIDE_TYPES = 8,
    TRAIT_COHERENCE = 16,
    TRAIT_TIMESTAMPS = 32,
    TRAIT_HEAP = 64,
    TRAIT_WATCHDOG = 128,
    TRAIT_BUDGET = 256,
    TRAIT_ARITHMETIC = 512,
    TRAIT_MOLTENVK = 1024,
    TRAIT_STRANGER = 2048,
    TRAIT_BUS = 4096,
    TRAIT_CARD = 8192
};

enum { LEAST_GROUPS = 65535, LEAST_ALLOCATIONS = 4096, LARGEST_ALIGNMENT = 256 };
#define LEAST_ALLOCATION_BYTES ((VkDeviceSize)GIB)

#define INSTANCE_FUNCTIONS(X)                                                                      \
    X(DestroyInstance)                                                                             \
    X(EnumerateDeviceExtensionProperties)                                                          \
    X(GetPhysicalDeviceFeatures)                                                                   \
    X(GetPhysicalDeviceFeatures2)                                                                  \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(GetPhysicalDeviceMemoryProperties2)                                                          \
    X(GetPhysicalDeviceProperties)                                                                 \
    X(GetPhysicalDeviceProperties2)                                                                \
    X(GetPhysicalDeviceQueueFamilyProperties)                                                      \
    X(GetPhysicalDeviceQueueFamilyProperties2)

#define DEVICE_FUNCTIONS(X)                                                                        \
    X(AllocateMemory)                                                                              \
    X(CmdBindPipeline)                                                                             \
    X(CmdDispatch)                                                                                 \
    X(CmdResetEvent)                                                                               \
    X(CmdSetEvent)                                                                                 \
    X(CmdWriteTimestamp)                                                                           \
    X(CreateEvent)                                                                                 \
    X(CreateSemaphore)                                                                             \
    X(CreateShaderModule)                                                                          \
    X(DestroyDevice)                                                                               \
    X(DestroyEvent)                                                                                \
    X(DestroySemaphore)                                                                            \
    X(DeviceWaitIdle)                                                                              \
    X(FlushMappedMemoryRanges)                                                                     \
    X(FreeMemory)                                                                                  \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetBufferMemoryRequirements2)                                                                \
    X(GetEventStatus)                                                                              \
    X(GetSemaphoreCounterValue)                                                                    \
    X(InvalidateMappedMemoryRanges)                                                                \
    X(MapMemory)                                                                                   \
    X(QueueSubmit)                                                                                 \
    X(QueueWaitIdle)                                                                               \
    X(UnmapMemory)                                                                                 \
    X(WaitForFences)                                                                               \
    X(WaitSemaphores)

#define DECLARE_FUNCTION(name) PFN_vk##name name;

/* The handles that belong to one instance or device all begin with the same pointer, its key. */
typedef struct keyed {
    struct keyed *next;
    const void *key;
} keyed;

typedef struct poor_instance {
    keyed link;
    VkInstance handle;
    unsigned traits;
    VkDeviceSize heap_bytes;
    _Atomic VkDeviceSize heap_used[VK_MAX_MEMORY_HEAPS]; /* by all its devices */
    double watchdog_seconds;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    INSTANCE_FUNCTIONS(DECLARE_FUNCTION)
} poor_instance;

/* The memory types that are presented, and the driver's type behind each. */
typedef struct memory_types {
    VkPhysicalDeviceMemoryProperties told;
    uint32_t real[VK_MAX_MEMORY_TYPES];
} memory_types;

typedef struct poor_memory {
    pthread_mutex_t lock;
    memory_types types;
    struct allocation *allocations;
    uint32_t allocation_count;
    VkDeviceSize heap_used[VK_MAX_MEMORY_HEAPS];
} poor_memory;

typedef struct poor_watchdog {
    pthread_t thread;
    bool is_running, is_on_cpu;
    VkSemaphore ended; /* counts the submissions that have ended */
    VkEvent compiling;
    _Atomic uint64_t submitted;
    atomic_bool has_bitten, must_stop;
} poor_watchdog;

typedef struct poor_device {
    keyed link;
    VkDevice handle;
    poor_instance *instance;
    poor_memory memory;
    poor_watchdog watchdog;
    PFN_vkGetDeviceProcAddr GetDeviceProcAddr;
    DEVICE_FUNCTIONS(DECLARE_FUNCTION)
} poor_device;

/* By the handle of the instance or device, or of anything in it that calls are made on. */
poor_instance *instance_of(const void *handle);
poor_device *device_of(const void *handle);

/* The value of a setting, if that is above 0. */
double number_in(const char *variable, double otherwise);

/* Prints what a program did that the presented device does not allow. The tests look for it. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);

/* A call that the layer takes if it has any of these traits. A list ends with no name. */
typedef struct hook {
    const char *name;
    PFN_vkVoidFunction function;
    unsigned traits;
} hook;

#define HOOK(function, traits)                                                                     \
    { "vk" #function, (PFN_vkVoidFunction)(function), traits }

extern const hook property_hooks[], feature_hooks[], memory_hooks[], watchdog_hooks[],
    shader_hooks[];

/* Fails if the device would be made with a feature or an extension that is hidden. */
VkResult features_check(const poor_instance *instance, const VkDeviceCreateInfo *info);

/* Fails if the module needs a capability that is hidden. */
VkResult capabilities_check(const poor_instance *instance, const VkShaderModuleCreateInfo *info);

void memory_start(poor_device *device, VkPhysicalDevice physical);
void memory_stop(poor_device *device);

/* It is to be stopped on failure too. */
VkResult watchdog_start(poor_device *device, VkPhysicalDevice physical);
void watchdog_stop(poor_device *device);

#endif
