/* Opening and closing a device. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include "os/process.h"
#include <stdio.h>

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

static vkern_status create_device(gpu *gpu, const char *wanted) {
    TRY(vk_instance_acquire(&gpu->instance));
    TRY(choose_device(gpu, wanted));
    vk_offer offer;
    TRY(vk_offer_read(gpu->instance, gpu->info.facts.index, &offer));
    vk_features features;
    vk_features_request(gpu->info.features, &features);
    const char *const must_enable_if_listed = "VK_KHR_portability_subset";
    if (vk_offers(&offer, must_enable_if_listed))
        features.extensions[features.extension_count++] = must_enable_if_listed;
    free(offer.extensions);

    gpu->queue_family = (uint32_t)vk_compute_family(gpu->instance, offer.device);
    gpu->instance->GetPhysicalDeviceMemoryProperties(offer.device, &gpu->memory);
    gpu->shares_memory = block_memory_is_shared(gpu);
    if (!gpu->shares_memory)
        copy_queue_choose(gpu, offer.device);
    const float priorities[] = {1, 1};
    VkDeviceQueueCreateInfo queues[2];
    for (int i = 0; i < 2; i++)
        queues[i] = (VkDeviceQueueCreateInfo){.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                              .queueFamilyIndex =
                                                  i == 0 ? gpu->queue_family : gpu->copies.family,
                                              .queueCount = 1 + gpu->copies.index,
                                              .pQueuePriorities = priorities};
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .pNext = &features.all,
                                     .queueCreateInfoCount = 1 + copy_queue_has_own_family(gpu),
                                     .pQueueCreateInfos = queues,
                                     .enabledExtensionCount = features.extension_count,
                                     .ppEnabledExtensionNames = features.extensions};
    VkDevice device = VK_NULL_HANDLE;
    TRY(VK_CALL(*gpu->instance, CreateDevice, offer.device, &info, NULL, &device));
    gpu->device = device;
    return VKERN_OK;
}

static vkern_status obtain_device(gpu *gpu, const gpu_options *options) {
    const struct gpu *twin = options->twin;
    if (!twin)
        return options->imported ? imported_adopt(gpu, options->imported)
                                 : create_device(gpu, options->wanted);
    if (twin->imported.device) {
        imported_share(gpu, twin);
        return VKERN_OK;
    }
    char index[16];
    snprintf(index, sizeof index, "%d", twin->info.facts.index);
    return create_device(gpu, index);
}

static vkern_status learn_device(gpu *gpu) {
    const vk_instance *instance = gpu->instance;
    VkPhysicalDevice physical = instance->devices[gpu->info.facts.index];
    VkPhysicalDeviceProperties properties;
    instance->GetPhysicalDeviceProperties(physical, &properties);
    instance->GetPhysicalDeviceMemoryProperties(physical, &gpu->memory);
    VkQueueFamilyProperties families[VK_MOST_FAMILIES];
    vk_queue_families(instance, physical, families);
    gpu->timestamp_bits = families[gpu->queue_family].timestampValidBits;
    gpu->timestamp_seconds = properties.limits.timestampPeriod * 1e-9;

    bool complete = true;
#define FIND_FUNCTION(name)                                                                        \
    gpu->vk.name = (PFN_vk##name)instance->GetDeviceProcAddr(gpu->device, "vk" #name);             \
    complete &= gpu->vk.name != NULL;
    DEVICE_FUNCTIONS(FIND_FUNCTION)
    if (gpu->info.features & GPU_STATISTICS) {
        FIND_FUNCTION(GetPipelineExecutablePropertiesKHR)
        FIND_FUNCTION(GetPipelineExecutableStatisticsKHR)
    }
    if (!complete)
        return FAIL(VKERN_ERROR_DEVICE, "the driver of %s lacks functions of Vulkan 1.2%s",
                    gpu->info.facts.name,
                    gpu->imported.device ? ", or the instance's apiVersion is lower" : "");
    return VKERN_OK;
}

static void give_up_device(gpu *gpu) {
    if (!gpu->imported.device && gpu->vk.DestroyDevice) {
        os_hold_thread_exits();
        gpu->vk.DestroyDevice(gpu->device, NULL);
        os_allow_thread_exits();
    }
    if (!gpu->imported.device && gpu->instance)
        vk_instance_release();
    free(gpu);
}

vkern_status gpu_open(const gpu_options *options, gpu **opened) {
    double watchdog_seconds = 0;
    TRY(pace_read_watchdog(&watchdog_seconds));
    gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return FAIL_HOST_MEMORY();
    vkern_status status = obtain_device(gpu, options);
    if (status == VKERN_OK)
        status = learn_device(gpu);
    if (status != VKERN_OK) {
        give_up_device(gpu);
        return status;
    }

    gpu->pace = pace_of(&gpu->info, watchdog_seconds);
    os_mutex_init(&gpu->pool.lock);
    os_mutex_init(&gpu->staging.lock);
    os_mutex_init(&gpu->pipelines.lock);
    os_mutex_init(&gpu->lookups.lock);
    os_mutex_init(&gpu->stream.lock);
    const uint64_t heap = gpu->info.facts.memory_bytes;
    gpu->pool.limit_bytes =
        (int64_t)MIN(options->memory_limit, heap - (uint64_t)budget_spared_of((int64_t)heap));
    const int64_t limit = (int64_t)gpu_get_memory(gpu).limit_bytes;
    gpu->lookups.limit_bytes = MIN(limit / 16, 256 * MIB);
    status = stream_create(gpu);
    if (status == VKERN_OK)
        status = copy_queue_create(gpu);
    if (status == VKERN_OK)
        status = faults_create(gpu);
    if (status == VKERN_OK)
        status = pipelines_create(gpu);
    if (status == VKERN_OK)
        status = probes_run(gpu);
    /* Only now, since opening a device touches no file of the cache. */
    if (status == VKERN_OK && options->cache_folder)
        gpu->pipelines.cache_folder = text_format("%s", options->cache_folder);
    if (status == VKERN_OK)
        *opened = gpu;
    else
        gpu_close(gpu);
    return status;
}

void gpu_close(gpu *gpu) {
    if (!gpu)
        return;
    /* A batch that was never submitted is dropped, unless a program's buffers outlive us. */
    if (gpu->imported.device) {
        const saved_error before = error_save();
        gpu_flush(gpu);
        error_restore(&before);
    }
    stream_drain(gpu);
    copy_queue_destroy(gpu);
    gpu_drop_idle_lookups(gpu);
    stream_destroy(gpu);
    pipelines_destroy(gpu);
    faults_destroy(gpu);
    block_destroy_all(gpu, gpu->staging.idle);
    block_destroy_all(gpu, gpu->pool.blocks);
    os_mutex_destroy(&gpu->pool.lock);
    os_mutex_destroy(&gpu->staging.lock);
    os_mutex_destroy(&gpu->pipelines.lock);
    os_mutex_destroy(&gpu->lookups.lock);
    os_mutex_destroy(&gpu->stream.lock);
    give_up_device(gpu);
}

const gpu_info *gpu_get_info(const gpu *gpu) {
    return &gpu->info;
}
