/* The part of faulty_vulkan.c that reports spills, whether or not the driver has statistics. */
#include "faulty_vulkan.h"

#include <pthread.h>
#include <regex.h>
#include <stdbool.h>
#include <stdlib.h>

#define EXTENSION VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME
#define FEATURES VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR

enum { MOST_EXTENSIONS = 32, MOST_PIPELINES = 4096, SPILLS = 100, REGISTERS = 77 };

static struct {
    PFN_vkEnumerateDeviceExtensionProperties EnumerateDeviceExtensionProperties;
    PFN_vkGetPhysicalDeviceFeatures2 GetPhysicalDeviceFeatures2;
    PFN_vkCreateDevice CreateDevice;
    PFN_vkCreateComputePipelines CreateComputePipelines;
} real;

/* A handle may come again, so its last entry counts. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t pipeline_count;
static struct {
    VkPipeline handle;
    bool spills;
} pipelines[MOST_PIPELINES];

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice gpu, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *listed) {
    const VkResult result = real.EnumerateDeviceExtensionProperties(gpu, layer, count, listed);
    if (listed)
        listed[*count] = (VkExtensionProperties){EXTENSION, 1};
    ++*count;
    return result;
}

/* The struct before that of the statistics, or NULL. */
static VkBaseOutStructure *before_features(const void *head) {
    VkBaseOutStructure *part = (VkBaseOutStructure *)head;
    while (part->pNext && part->pNext->sType != FEATURES)
        part = part->pNext;
    return part->pNext ? part : NULL;
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice gpu, VkPhysicalDeviceFeatures2 *all) {
    real.GetPhysicalDeviceFeatures2(gpu, all);
    VkBaseOutStructure *before = before_features(all);
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR *features =
        before ? (void *)before->pNext : NULL;
    if (features)
        features->pipelineExecutableInfo = VK_TRUE;
}

static VkResult CreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *memory, VkDevice *device) {
    const char *names[MOST_EXTENSIONS];
    VkDeviceCreateInfo without = *info;
    without.ppEnabledExtensionNames = names;
    without.enabledExtensionCount = 0;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (strcmp(info->ppEnabledExtensionNames[i], EXTENSION) != 0)
            names[without.enabledExtensionCount++] = info->ppEnabledExtensionNames[i];
    VkBaseOutStructure *before = before_features(&without);
    if (before)
        before->pNext = before->pNext->pNext;
    return real.CreateDevice(gpu, &without, memory, device);
}

static bool is_to_spill(const VkSpecializationInfo *constants) {
    regex_t pattern;
    const char *text = getenv("FAULTY_SPILLS");
    if (!text || regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB) != 0)
        abort();
    const bool matches = regexec(&pattern, text_of(constants), 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches;
}

static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *info,
                                       const VkAllocationCallbacks *memory, VkPipeline *pipeline) {
    VkComputePipelineCreateInfo without = *info;
    without.flags &= ~(VkPipelineCreateFlags)VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    const VkResult result =
        real.CreateComputePipelines(device, cache, count, &without, memory, pipeline);
    pthread_mutex_lock(&lock);
    if (pipeline_count == MOST_PIPELINES)
        abort();
    pipelines[pipeline_count].handle = *pipeline;
    pipelines[pipeline_count++].spills = is_to_spill(info->stage.pSpecializationInfo);
    pthread_mutex_unlock(&lock);
    return result;
}

static VkResult list_executables(VkDevice device, const VkPipelineInfoKHR *info, uint32_t *count,
                                 VkPipelineExecutablePropertiesKHR *executables) {
    (void)device, (void)info;
    *count = 1;
    executables->subgroupSize = 32;
    return VK_SUCCESS;
}

static VkResult list_statistics(VkDevice device, const VkPipelineExecutableInfoKHR *info,
                                uint32_t *count, VkPipelineExecutableStatisticKHR *statistics) {
    (void)device;
    bool spills = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < pipeline_count; i++)
        spills = pipelines[i].handle == info->pipeline ? pipelines[i].spills : spills;
    pthread_mutex_unlock(&lock);
    const VkPipelineExecutableStatisticFormatKHR format =
        VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR;
    statistics[0] = (VkPipelineExecutableStatisticKHR){
        .name = "Spilled VGPRs", .format = format, .value.u64 = spills ? SPILLS : 0};
    statistics[1] = (VkPipelineExecutableStatisticKHR){
        .name = "VGPRs", .format = format, .value.u64 = REGISTERS};
    *count = 2;
    return VK_SUCCESS;
}

PFN_vkVoidFunction with_statistics(const char *name, PFN_vkVoidFunction found) {
    if (!getenv("FAULTY_SPILLS"))
        return found;
    if (strcmp(name, "vkGetPipelineExecutablePropertiesKHR") == 0)
        return (PFN_vkVoidFunction)list_executables;
    if (strcmp(name, "vkGetPipelineExecutableStatisticsKHR") == 0)
        return (PFN_vkVoidFunction)list_statistics;
    INTERCEPT(EnumerateDeviceExtensionProperties)
    INTERCEPT(GetPhysicalDeviceFeatures2)
    INTERCEPT(CreateDevice)
    INTERCEPT(CreateComputePipelines)
    return found;
}
