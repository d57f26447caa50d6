#include "gpu/vk.h"

#include "base/numbers.h"
#include "base/table.h"
#include "gpu/gpu.h"
#include <stdio.h>
#include <stdlib.h>

/* Shaders count 4-byte words in a signed 32-bit integer. */
#define MAX_ARRAY_BYTES (8 * GIB - 4)

vkern_status vk_offer_read(const vk_instance *instance, int index, vk_offer *offer) {
    VkPhysicalDevice device = instance->devices[index];
    uint32_t count = 0;
    TRY(VK_CALL(*instance, EnumerateDeviceExtensionProperties, device, NULL, &count, NULL));
    VkExtensionProperties *extensions = calloc(count + 1, sizeof *extensions);
    if (!extensions)
        return FAIL_HOST_MEMORY();
    const vkern_status status =
        VK_CALL(*instance, EnumerateDeviceExtensionProperties, device, NULL, &count, extensions);
    if (status == VKERN_OK)
        *offer = (vk_offer){instance, device, count, extensions};
    else
        free(extensions);
    return status;
}

bool vk_offers(const vk_offer *offer, const char *extension) {
    for (uint32_t i = 0; i < offer->extension_count; i++)
        if (strcmp(offer->extensions[i].extensionName, extension) == 0)
            return true;
    return false;
}

uint32_t vk_queue_families(const vk_instance *instance, VkPhysicalDevice device,
                           VkQueueFamilyProperties families[VK_MOST_FAMILIES]) {
    uint32_t count = VK_MOST_FAMILIES;
    instance->GetPhysicalDeviceQueueFamilyProperties(device, &count, families);
    return count;
}

int vk_compute_family(const vk_instance *instance, VkPhysicalDevice device) {
    VkQueueFamilyProperties families[VK_MOST_FAMILIES];
    const uint32_t count = vk_queue_families(instance, device, families);
    int best = -1, best_merit = -1;
    for (uint32_t i = 0; i < count; i++) {
        /* A queue that does no graphics answers a little sooner. */
        const int merit = 2 * (families[i].timestampValidBits > 0) +
                          !(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT);
        if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) && merit > best_merit) {
            best = (int)i;
            best_merit = merit;
        }
    }
    return best;
}

int vk_memory_type(const VkPhysicalDeviceMemoryProperties *memory, uint32_t allowed,
                   VkMemoryPropertyFlags flags) {
    for (uint32_t i = 0; i < memory->memoryTypeCount; i++)
        if ((allowed >> i & 1) && (memory->memoryTypes[i].propertyFlags & flags) == flags)
            return (int)i;
    return -1;
}

static void describe_basics(const VkPhysicalDeviceProperties *properties, gpu_info *info) {
    static const vkern_device_kind kinds[] = {
        [VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU] = VKERN_DEVICE_INTEGRATED,
        [VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU] = VKERN_DEVICE_DISCRETE,
        [VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU] = VKERN_DEVICE_VIRTUAL,
        [VK_PHYSICAL_DEVICE_TYPE_CPU] = VKERN_DEVICE_SOFTWARE,
    };
    if ((unsigned)properties->deviceType < COUNT_OF(kinds))
        info->facts.kind = kinds[properties->deviceType];
    info->facts.vendor_id = properties->vendorID;
    info->facts.model_id = properties->deviceID;
    snprintf(info->facts.name, sizeof info->facts.name, "%s", properties->deviceName);

    const VkPhysicalDeviceLimits *limits = &properties->limits;
    info->max_invocations =
        vk_capped(MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]));
    info->max_shared_bytes = vk_capped(limits->maxComputeSharedMemorySize);
    info->max_groups_per_axis = vk_capped(limits->maxComputeWorkGroupCount[0]);
    info->extra_push_words =
        (int32_t)CLAMP(limits->maxPushConstantsSize / 4, GPU_PUSH_WORDS, GPU_MOST_PUSH_WORDS) -
        GPU_PUSH_WORDS;
    info->max_allocations = vk_capped(limits->maxMemoryAllocationCount);
}

static uint32_t widths_of(VkBool32 has_16, VkBool32 has_32, VkBool32 has_64) {
    return (has_16 ? 16U : 0) | (has_32 ? 32U : 0) | (has_64 ? 64U : 0);
}

/* Some devices have one switch for 16 and 64 bits, or for all widths. */
static uint32_t settable(uint32_t widths, VkShaderFloatControlsIndependence independence) {
    const uint32_t tied = independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL ? 0
                          : independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE
                              ? 16 | 32 | 64
                              : 16 | 64;
    return (widths & tied) == tied ? widths : widths & ~tied;
}

/* Keeping the subnormals of f32 slows some GPUs down, and the shaders do without it. */
static gpu_float_controls float_controls_of(const VkPhysicalDeviceVulkan12Properties *v12) {
    return (gpu_float_controls){
        .keeps_special_values = widths_of(v12->shaderSignedZeroInfNanPreserveFloat16,
                                          v12->shaderSignedZeroInfNanPreserveFloat32,
                                          v12->shaderSignedZeroInfNanPreserveFloat64),
        .rounds_to_nearest =
            widths_of(v12->shaderRoundingModeRTEFloat16, v12->shaderRoundingModeRTEFloat32,
                      v12->shaderRoundingModeRTEFloat64),
        .keeps_subnormals = settable(
            widths_of(v12->shaderDenormPreserveFloat16, VK_FALSE, v12->shaderDenormPreserveFloat64),
            v12->denormBehaviorIndependence)};
}

/* Returns the largest buffer that the driver allows. */
static uint64_t describe_driver(const vk_offer *offer, gpu_info *info) {
    VkPhysicalDeviceVulkan12Properties v12 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
    VkPhysicalDeviceVulkan11Properties v11 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &v12};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &v11};
    VkPhysicalDevicePCIBusInfoPropertiesEXT pci = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT, .pNext = all.pNext};
    if (vk_offers(offer, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME))
        all.pNext = &pci;
    VkPhysicalDeviceMaintenance4Properties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
        .pNext = all.pNext,
        .maxBufferSize = UINT64_MAX};
    if (vk_offers(offer, VK_KHR_MAINTENANCE_4_EXTENSION_NAME))
        all.pNext = &sizes;
    offer->instance->GetPhysicalDeviceProperties2(offer->device, &all);

    /* Some drivers give every release the same number, and some the same text. */
    snprintf(info->facts.driver, sizeof info->facts.driver, "%.60s %.160s [%x]", v12.driverName,
             v12.driverInfo, all.properties.driverVersion);
    for (int i = 0; i < (int)VK_UUID_SIZE; i++)
        text_append(info->facts.uuid, sizeof info->facts.uuid, "%s%02x",
                    i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", v11.deviceUUID[i]);
    info->driver_id = (uint32_t)v12.driverID;
    info->float_controls = float_controls_of(&v12);
    info->subgroup_size = vk_capped(v11.subgroupSize);
    info->subgroup_operations = v11.subgroupSupportedOperations;
    info->pci_address =
        (uint64_t)pci.pciDomain << 24 | pci.pciBus << 16 | pci.pciDevice << 8 | pci.pciFunction;
    /* Buffers are rounded up, and some drivers' limit is 4 bytes short of a power of two. */
    return MIN(v11.maxMemoryAllocationSize, sizes.maxBufferSize) / GPU_BUFFER_ALIGNMENT *
           GPU_BUFFER_ALIGNMENT;
}

static const char *find_lack(const vk_instance *instance, VkPhysicalDevice device) {
    VkPhysicalDeviceVulkan12Features v12 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = &v12};
    instance->GetPhysicalDeviceFeatures2(device, &all);
    if (!v12.bufferDeviceAddress)
        return "it has no buffer device addresses";
    if (!v12.timelineSemaphore)
        return "it has no timeline semaphores";
    return vk_compute_family(instance, device) < 0 ? "it has no compute queue" : "";
}

/* What only a device with Vulkan 1.2 can be asked. */
static vkern_status describe_modern(const vk_instance *instance, int index, uint32_t heap,
                                    gpu_info *info) {
    vk_offer offer;
    TRY(vk_offer_read(instance, index, &offer));
    const uint64_t largest = MIN(info->facts.memory_bytes, (uint64_t)MAX_ARRAY_BYTES);
    const uint64_t allowed = describe_driver(&offer, info);
    info->facts.max_array_bytes = MIN(largest, allowed);
    if (vk_offers(&offer, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME))
        info->budget_bytes = (uint64_t)vk_heap_budget(instance, index, heap).bytes;
    const vkern_status status = vk_features_find(&offer, info);
    vk_describe_model(&offer, info);
    free(offer.extensions);
    return status;
}

vkern_status vk_describe(const vk_instance *instance, int index, gpu_info *info) {
    VkPhysicalDevice device = instance->devices[index];
    *info = (gpu_info){.facts = VKERN_DEVICE_INFO_INIT};
    vkern_device_info *facts = &info->facts;
    facts->index = index;

    VkPhysicalDeviceProperties properties;
    instance->GetPhysicalDeviceProperties(device, &properties);
    describe_basics(&properties, info);
    VkPhysicalDeviceMemoryProperties memory;
    instance->GetPhysicalDeviceMemoryProperties(device, &memory);
    const int local = vk_memory_type(&memory, UINT32_MAX, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    const uint32_t heap = memory.memoryTypes[MAX(local, 0)].heapIndex;
    facts->memory_bytes = memory.memoryHeaps[heap].size;

    const char *lack = "its driver is older than Vulkan 1.2";
    if (properties.apiVersion >= VK_API_VERSION_1_2) {
        TRY(describe_modern(instance, index, heap, info));
        lack = find_lack(instance, device);
    }
    snprintf(facts->unusable_reason, sizeof facts->unusable_reason, "%s", lack);
    gpu_apply_quirks(info);
    return VKERN_OK;
}

uint64_t gpu_hash_of_identity(const gpu_info *info, uint64_t seed) {
    const vkern_device_info *facts = &info->facts;
    const uint32_t numbers[] = {facts->vendor_id, facts->model_id, info->features};
    const uint64_t hash = hash_bytes(seed, numbers, sizeof numbers);
    return hash_text(hash_text(hash, facts->name), facts->driver);
}

vkern_status vk_enumerate(const vk_instance *instance, gpu_list **list) {
    gpu_list *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    vkern_status status = VKERN_OK;
    for (; made->count < (int)instance->device_count && status == VKERN_OK; made->count++)
        status = vk_describe(instance, made->count, &made->devices[made->count]);
    if (status == VKERN_OK)
        *list = made;
    else
        free(made);
    return status;
}

vkern_status gpu_enumerate(gpu_list **list) {
    const vk_instance *instance = NULL;
    TRY(vk_instance_acquire(&instance));
    const vkern_status status = vk_enumerate(instance, list);
    vk_instance_release();
    return status;
}
