/* A Vulkan loader that passes everything to the real one, except what its environment asks for.
 *
 *   FAULTY_GPUS=AAB        the first device appears as a discrete GPU of each letter's model
 *   FAULTY_CRASH=16,0      running the pipeline with just these constants raises SIGSEGV,
 *   FAULTY_HANG=16,0       never returns,
 *   FAULTY_LOSS=16,0       or loses the device
 *   FAULTY_COMPILER=16,0   compiling it raises SIGSEGV
 *   FAULTY_REFUSAL=16,0    or fails
 *   FAULTY_SPILLS=^16,     the driver has statistics, and constants that match this pattern spill
 *   FAULTY_SAY_PIPELINES=1 each new pipeline prints a line
 *   FAULTY_SAY_CONSTANTS=1 or its constants
 *   FAULTY_IDLE=1          no dispatch does anything; with a letter, none on that model
 *   FAULTY_PACE=1          by the timestamps, a dispatch takes 10 ms: 20 on model B, 30 on C
 *   FAULTY_SLOW=16,0       and a quarter more with just these constants
 *   FAULTY_DRIFT=0.02      and each timing is slower than the last by this share of the first
 */
#include "faulty_vulkan.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_GPUS = 4 };
enum { CRASH, HANG, LOSS, SLOW, FAULTS };

static struct {
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    PFN_vkGetDeviceProcAddr GetDeviceProcAddr;
    PFN_vkCreateInstance CreateInstance;
    PFN_vkDestroyInstance DestroyInstance;
    PFN_vkEnumeratePhysicalDevices EnumeratePhysicalDevices;
    PFN_vkGetPhysicalDeviceProperties GetPhysicalDeviceProperties;
    PFN_vkCreateComputePipelines CreateComputePipelines;
    PFN_vkDestroyPipeline DestroyPipeline;
    PFN_vkCmdBindPipeline CmdBindPipeline;
    PFN_vkCmdDispatch CmdDispatch;
    PFN_vkCreateDevice CreateDevice;
    PFN_vkCmdWriteTimestamp CmdWriteTimestamp;
    PFN_vkGetQueryPoolResults GetQueryPoolResults;
    PFN_vkQueueSubmit QueueSubmit;
} real;

/* An instance for each GPU, so that each has a handle of its own. */
static VkInstance instances[MOST_GPUS];
static VkPhysicalDevice gpus[MOST_GPUS];

static VkPipeline faulty[FAULTS];
static bool is_bound[FAULTS];

/* For a program that uses one device and one timer at a time. */
static char open_model = 'A';
static double tick_nanoseconds = 1, pretended_now, marks[2], timings;

static const char *models(void) {
    return getenv("FAULTY_GPUS") ? getenv("FAULTY_GPUS") : "";
}

static void crash(void) {
    signal(SIGSEGV, SIG_DFL); /* A sanitizer would report it as ours. */
    raise(SIGSEGV);
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info,
                               const VkAllocationCallbacks *memory, VkInstance *instance) {
    for (size_t i = 1; i < strlen(models()) && i < MOST_GPUS; i++)
        real.CreateInstance(info, memory, &instances[i]);
    const VkResult result = real.CreateInstance(info, memory, instance);
    instances[0] = *instance;
    return result;
}

static void DestroyInstance(VkInstance instance, const VkAllocationCallbacks *memory) {
    for (size_t i = 1; i < strlen(models()) && i < MOST_GPUS; i++)
        real.DestroyInstance(instances[i], memory);
    real.DestroyInstance(instance, memory);
}

static VkResult EnumeratePhysicalDevices(VkInstance instance, uint32_t *count,
                                         VkPhysicalDevice *devices) {
    if (!models()[0])
        return real.EnumeratePhysicalDevices(instance, count, devices);
    for (*count = 0; *count < strlen(models()) && *count < MOST_GPUS; ++*count) {
        real.EnumeratePhysicalDevices(instances[*count], &(uint32_t){1}, &gpus[*count]);
        if (devices)
            devices[*count] = gpus[*count];
    }
    return VK_SUCCESS;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device,
                                        VkPhysicalDeviceProperties *properties) {
    real.GetPhysicalDeviceProperties(device, properties);
    tick_nanoseconds = properties->limits.timestampPeriod;
    for (size_t i = 0; i < MOST_GPUS; i++)
        if (device == gpus[i]) {
            properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
            properties->deviceID = (unsigned char)models()[i];
            snprintf(properties->deviceName, sizeof properties->deviceName, "Model %c",
                     models()[i]);
        }
}

static VkResult CreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *memory, VkDevice *device) {
    for (size_t i = 0; i < MOST_GPUS; i++)
        if (gpu == gpus[i])
            open_model = models()[i];
    return real.CreateDevice(gpu, info, memory, device);
}

const char *text_of(const VkSpecializationInfo *constants) {
    static _Thread_local char text[640];
    text[0] = '\0';
    for (uint32_t i = 0; i < constants->mapEntryCount; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%d", i ? "," : "",
                 ((const int32_t *)constants->pData)[i]);
    return text;
}

static bool is_named_by(const char *variable, const VkSpecializationInfo *constants) {
    const char *named = getenv(variable);
    return named && strcmp(named, text_of(constants)) == 0;
}

static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *info,
                                       const VkAllocationCallbacks *memory, VkPipeline *pipeline) {
    if (getenv("FAULTY_SAY_PIPELINES"))
        fputs("new pipeline\n", stderr);
    if (getenv("FAULTY_SAY_CONSTANTS"))
        fprintf(stderr, "constants %s\n", text_of(info->stage.pSpecializationInfo));
    static const char *const variables[FAULTS] = {"FAULTY_CRASH", "FAULTY_HANG", "FAULTY_LOSS",
                                                  "FAULTY_SLOW"};
    if (is_named_by("FAULTY_COMPILER", info->stage.pSpecializationInfo))
        crash();
    if (is_named_by("FAULTY_REFUSAL", info->stage.pSpecializationInfo)) {
        *pipeline = VK_NULL_HANDLE;
        return VK_ERROR_UNKNOWN;
    }
    const VkResult result =
        real.CreateComputePipelines(device, cache, count, info, memory, pipeline);
    for (int i = 0; i < FAULTS; i++)
        if (is_named_by(variables[i], info->stage.pSpecializationInfo))
            faulty[i] = *pipeline;
    return result;
}

/* Its handle may come again. */
static void DestroyPipeline(VkDevice device, VkPipeline pipeline,
                            const VkAllocationCallbacks *memory) {
    for (int i = 0; i < FAULTS; i++)
        faulty[i] = faulty[i] == pipeline ? VK_NULL_HANDLE : faulty[i];
    real.DestroyPipeline(device, pipeline, memory);
}

static void CmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point,
                            VkPipeline pipeline) {
    for (int i = 0; i < FAULTS; i++)
        is_bound[i] |= pipeline == faulty[i];
    is_bound[SLOW] = pipeline == faulty[SLOW];
    real.CmdBindPipeline(commands, point, pipeline);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    const char *idle = getenv("FAULTY_IDLE");
    pretended_now += 1e7 * (open_model - 'A' + 1) * (is_bound[SLOW] ? 1.25 : 1);
    if (!idle || (idle[0] >= 'A' && idle[0] != open_model))
        real.CmdDispatch(commands, x, y, z);
}

static void CmdWriteTimestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage,
                              VkQueryPool pool, uint32_t query) {
    marks[query] = pretended_now;
    real.CmdWriteTimestamp(commands, stage, pool, query);
}

static VkResult GetQueryPoolResults(VkDevice device, VkQueryPool pool, uint32_t first,
                                    uint32_t count, size_t bytes, void *data, VkDeviceSize stride,
                                    VkQueryResultFlags flags) {
    const VkResult result =
        real.GetQueryPoolResults(device, pool, first, count, bytes, data, stride, flags);
    const char *drift = getenv("FAULTY_DRIFT");
    const double slowing = 1 + (drift ? strtod(drift, NULL) * timings++ : 0);
    const uint64_t ticks[] = {0, (uint64_t)((marks[1] - marks[0]) * slowing / tick_nanoseconds)};
    if (getenv("FAULTY_PACE"))
        memcpy(data, ticks, sizeof ticks);
    return result;
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits,
                            VkFence fence) {
    if (is_bound[CRASH])
        crash();
    if (is_bound[HANG])
        for (fputs("hanging\n", stderr);;)
            pause();
    const bool is_lost = is_bound[LOSS];
    is_bound[LOSS] = false;
    return is_lost ? VK_ERROR_DEVICE_LOST : real.QueueSubmit(queue, count, submits, fence);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    const PFN_vkVoidFunction found = with_statistics(name, real.GetDeviceProcAddr(device, name));
    INTERCEPT(CreateComputePipelines)
    INTERCEPT(DestroyPipeline)
    INTERCEPT(CmdBindPipeline)
    INTERCEPT(CmdDispatch)
    INTERCEPT(CmdWriteTimestamp)
    INTERCEPT(GetQueryPoolResults)
    INTERCEPT(QueueSubmit)
    return found;
}

__attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                                                const char *name);

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    void *symbol = dlsym(dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL), "vkGetInstanceProcAddr");
    memcpy(&real.GetInstanceProcAddr, &symbol, sizeof symbol);
    const PFN_vkVoidFunction found =
        with_statistics(name, real.GetInstanceProcAddr(instance, name));
    /* A loader sets up an extension that it does not know only in the instances that ask for it. */
    for (size_t i = 1; instance && i < strlen(models()) && i < MOST_GPUS; i++)
        real.GetInstanceProcAddr(instances[i], name);
    INTERCEPT(CreateInstance)
    INTERCEPT(DestroyInstance)
    INTERCEPT(EnumeratePhysicalDevices)
    INTERCEPT(GetPhysicalDeviceProperties)
    INTERCEPT(CreateDevice)
    INTERCEPT(GetDeviceProcAddr)
    return found;
}
