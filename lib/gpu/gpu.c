/* Opening and closing a device. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include "os/process.h"

static vkern_status choose_device(gpu *gpu, const char *wanted) {
    gpu_list *list = NULL;
    TRY(vk_enumerate(gpu->instance, &list));
    int index = 0;
    const vkern_status status =
        gpu_choose(list, wanted, os_environment("CUDA_VISIBLE_DEVICES"), &index);
    gpu->info = list->devices[index];
    free(list);
    return status;
}

static vkern_status find_device_functions(gpu *gpu) {
    bool complete = true;
#define FIND_FUNCTION(name)                                                                        \
    gpu->vk.name = (PFN_vk##name)gpu->instance->GetDeviceProcAddr(gpu->device, "vk" #name);        \
    complete &= gpu->vk.name != NULL;
    DEVICE_FUNCTIONS(FIND_FUNCTION)
    if (complete)
        return VKERN_OK;
    if (gpu->vk.DestroyDevice)
        gpu->vk.DestroyDevice(gpu->device, NULL);
    return FAIL(VKERN_ERROR_DEVICE, "the driver of %s lacks functions of Vulkan 1.2",
                gpu->info.facts.name);
}

static vkern_status create_device(gpu *gpu) {
    const vk_instance *instance = gpu->instance;
    VkPhysicalDevice physical = instance->devices[gpu->info.facts.index];
    VkPhysicalDeviceProperties properties;
    instance->GetPhysicalDeviceProperties(physical, &properties);
    instance->GetPhysicalDeviceMemoryProperties(physical, &gpu->memory);
    VkQueueFamilyProperties family = {0};
    gpu->queue_family = (uint32_t)vk_compute_family(instance, physical, &family);
    gpu->timestamp_bits = family.timestampValidBits;
    gpu->timestamp_seconds = properties.limits.timestampPeriod * 1e-9;

    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = gpu->queue_family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
    vk_features features;
    vk_features_request(gpu->info.features, &features);
    const char *const must_enable_if_listed = "VK_KHR_portability_subset";
    if (vk_has_extension(instance, physical, must_enable_if_listed))
        features.extensions[features.extension_count++] = must_enable_if_listed;
    const VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .pNext = &features.all,
                                       .queueCreateInfoCount = 1,
                                       .pQueueCreateInfos = &queue,
                                       .enabledExtensionCount = features.extension_count,
                                       .ppEnabledExtensionNames = features.extensions};
    TRY(VK_CALL(*instance, CreateDevice, physical, &device, NULL, &gpu->device));
    return find_device_functions(gpu);
}

vkern_status gpu_open(const gpu_options *options, gpu **opened) {
    const vk_instance *instance = NULL;
    TRY(vk_instance_acquire(&instance));
    gpu *gpu = calloc(1, sizeof *gpu);
    vkern_status status = gpu ? VKERN_OK : FAIL_HOST_MEMORY();
    if (status == VKERN_OK) {
        gpu->instance = instance;
        status = choose_device(gpu, options->wanted);
    }
    if (status == VKERN_OK)
        status = create_device(gpu);
    if (status != VKERN_OK) {
        free(gpu);
        vk_instance_release();
        return status;
    }

    os_mutex_init(&gpu->pool.lock);
    os_mutex_init(&gpu->staging.lock);
    os_mutex_init(&gpu->pipelines.lock);
    os_mutex_init(&gpu->lookups.lock);
    os_mutex_init(&gpu->stream.lock);
    gpu->pool.limit_bytes = (int64_t)MIN(options->memory_limit, gpu->info.facts.memory_bytes);
    gpu->lookups.limit_bytes = MIN(gpu->pool.limit_bytes / 16, 256 * MIB);
    status = stream_create(gpu);
    if (status == VKERN_OK)
        status = faults_create(gpu);
    if (status == VKERN_OK)
        status = pipelines_create(gpu, options->cache_folder);
    if (status == VKERN_OK)
        *opened = gpu;
    else
        gpu_close(gpu);
    return status;
}

void gpu_close(gpu *gpu) {
    if (!gpu)
        return;
    /* A batch that was never submitted is dropped: nobody is left to read its results. */
    gpu->vk.DeviceWaitIdle(gpu->device);
    gpu_drop_idle_lookups(gpu);
    free(gpu->recordings.retired.items);
    stream_destroy(gpu);
    pipelines_destroy(gpu);
    block_destroy_all(gpu, gpu->faults.records);
    block_destroy_all(gpu, gpu->staging.idle);
    block_destroy_all(gpu, gpu->pool.blocks);
    gpu->vk.DestroyDevice(gpu->device, NULL);
    os_mutex_destroy(&gpu->pool.lock);
    os_mutex_destroy(&gpu->staging.lock);
    os_mutex_destroy(&gpu->pipelines.lock);
    os_mutex_destroy(&gpu->lookups.lock);
    os_mutex_destroy(&gpu->stream.lock);
    free(gpu);
    vk_instance_release();
}

const gpu_info *gpu_get_info(const gpu *gpu) {
    return &gpu->info;
}
