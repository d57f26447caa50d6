#include "gpu/vk.h"

#include "base/numbers.h"
#include <stdio.h>
#include <stdlib.h>

/* Shaders count 4-byte words in a signed 32-bit integer. */
#define MAX_ARRAY_BYTES (8 * GIB - 4)

bool vk_has_extension(const vk_instance *instance, VkPhysicalDevice device, const char *name) {
    uint32_t count = 0;
    instance->EnumerateDeviceExtensionProperties(device, NULL, &count, NULL);
    VkExtensionProperties *extensions = calloc(count + 1, sizeof *extensions);
    bool found = false;
    if (extensions && instance->EnumerateDeviceExtensionProperties(device, NULL, &count,
                                                                   extensions) >= VK_SUCCESS)
        for (uint32_t i = 0; i < count; i++)
            found |= strcmp(extensions[i].extensionName, name) == 0;
    free(extensions);
    return found;
}

int vk_compute_family(const vk_instance *instance, VkPhysicalDevice device,
                      VkQueueFamilyProperties *properties) {
    VkQueueFamilyProperties families[16];
    uint32_t count = COUNT_OF(families);
    instance->GetPhysicalDeviceQueueFamilyProperties(device, &count, families);
    int best = -1, best_merit = -1;
    for (uint32_t i = 0; i < count; i++) {
        /* A queue that does no graphics answers a little sooner. */
        const int merit = 2 * (families[i].timestampValidBits > 0) +
                          !(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT);
        if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) && merit > best_merit) {
            *properties = families[i];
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

static int32_t capped(uint32_t limit) {
    return (int32_t)MIN(limit, (uint32_t)INT32_MAX);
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
        capped(MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]));
    info->max_shared_bytes = capped(limits->maxComputeSharedMemorySize);
    info->max_groups_per_axis = capped(limits->maxComputeWorkGroupCount[0]);
    info->max_allocations = capped(limits->maxMemoryAllocationCount);
}

/* Returns the largest buffer that the driver allows. */
static uint64_t describe_driver(const vk_instance *instance, VkPhysicalDevice device,
                                gpu_info *info) {
    VkPhysicalDeviceVulkan12Properties v12 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
    VkPhysicalDeviceVulkan11Properties v11 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &v12};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &v11};
    VkPhysicalDevicePCIBusInfoPropertiesEXT pci = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT, .pNext = all.pNext};
    if (vk_has_extension(instance, device, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME))
        all.pNext = &pci;
    VkPhysicalDeviceMaintenance4Properties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
        .pNext = all.pNext,
        .maxBufferSize = UINT64_MAX};
    if (vk_has_extension(instance, device, VK_KHR_MAINTENANCE_4_EXTENSION_NAME))
        all.pNext = &sizes;
    instance->GetPhysicalDeviceProperties2(device, &all);

    /* Some drivers give every release the same number, and some the same text. */
    snprintf(info->facts.driver, sizeof info->facts.driver, "%.60s %.160s [%x]", v12.driverName,
             v12.driverInfo, all.properties.driverVersion);
    for (int i = 0; i < (int)VK_UUID_SIZE; i++)
        text_append(info->facts.uuid, sizeof info->facts.uuid, "%s%02x",
                    i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", v11.deviceUUID[i]);
    info->driver_id = (uint32_t)v12.driverID;
    info->subgroup_size = capped(v11.subgroupSize);
    info->subgroup_operations = v11.subgroupSupportedOperations;
    info->pci_address =
        (uint64_t)pci.pciDomain << 24 | pci.pciBus << 16 | pci.pciDevice << 8 | pci.pciFunction;
    return MIN(v11.maxMemoryAllocationSize, sizes.maxBufferSize);
}

static int32_t count_processors(const vk_instance *instance, VkPhysicalDevice device,
                                vkern_device_kind kind) {
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
    VkPhysicalDeviceShaderCoreProperties2AMD amd = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    if (vk_has_extension(instance, device, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME))
        all.pNext = &nvidia;
    else if (vk_has_extension(instance, device, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME))
        all.pNext = &amd;
    instance->GetPhysicalDeviceProperties2(device, &all);
    const int32_t told = capped(MAX(nvidia.shaderSMCount, amd.activeComputeUnitCount));
    return told > 0 ? told : kind == VKERN_DEVICE_DISCRETE ? 32 : 8;
}

static const char *find_lack(const vk_instance *instance, VkPhysicalDevice device) {
    VkPhysicalDeviceVulkan12Features v12 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = &v12};
    instance->GetPhysicalDeviceFeatures2(device, &all);
    VkQueueFamilyProperties family;
    if (!v12.bufferDeviceAddress)
        return "it has no buffer device addresses";
    if (!v12.timelineSemaphore)
        return "it has no timeline semaphores";
    return vk_compute_family(instance, device, &family) < 0 ? "it has no compute queue" : "";
}

static void describe(const vk_instance *instance, int index, gpu_info *info) {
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
    facts->memory_bytes = memory.memoryHeaps[memory.memoryTypes[MAX(local, 0)].heapIndex].size;

    const char *lack = "its driver is older than Vulkan 1.2";
    if (properties.apiVersion >= VK_API_VERSION_1_2) {
        const uint64_t largest = MIN(facts->memory_bytes, (uint64_t)MAX_ARRAY_BYTES);
        const uint64_t allowed = describe_driver(instance, device, info);
        facts->max_array_bytes = MIN(largest, allowed);
        lack = find_lack(instance, device);
        info->processors = count_processors(instance, device, facts->kind);
        vk_features_find(instance, device, info);
    }
    snprintf(facts->unusable_reason, sizeof facts->unusable_reason, "%s", lack);
    gpu_apply_quirks(info);
}

vkern_status vk_enumerate(const vk_instance *instance, gpu_list **list) {
    *list = calloc(1, sizeof **list);
    if (!*list)
        return FAIL_HOST_MEMORY();
    (*list)->count = (int)instance->device_count;
    for (int i = 0; i < (*list)->count; i++)
        describe(instance, i, &(*list)->devices[i]);
    return VKERN_OK;
}

vkern_status gpu_enumerate(gpu_list **list) {
    const vk_instance *instance = NULL;
    TRY(vk_instance_acquire(&instance));
    const vkern_status status = vk_enumerate(instance, list);
    vk_instance_release();
    return status;
}
