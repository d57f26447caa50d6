/* Limits and queues. The validation layer holds pipelines to the limits that are told here. */
#include "layer.h"

#include <stddef.h>

static void lower_limits(VkPhysicalDeviceLimits *limits) {
    limits->maxComputeSharedMemorySize = 16384;
    limits->maxComputeWorkGroupInvocations = 128;
    for (int i = 0; i < 3; i++) {
        limits->maxComputeWorkGroupCount[i] = LEAST_GROUPS;
        limits->maxComputeWorkGroupSize[i] = i < 2 ? 128 : 64;
    }
    limits->maxPushConstantsSize = 128;
    limits->maxMemoryAllocationCount = LEAST_ALLOCATIONS;
    limits->maxStorageBufferRange = 128 * MIB;
    limits->maxUniformBufferRange = 16384;
    limits->maxBoundDescriptorSets = limits->maxPerStageDescriptorStorageBuffers = 4;
    limits->minStorageBufferOffsetAlignment = limits->minUniformBufferOffsetAlignment =
        limits->minTexelBufferOffsetAlignment = limits->nonCoherentAtomSize = LARGEST_ALIGNMENT;
    limits->bufferImageGranularity = 131072;
}

static void present_basics(unsigned traits, VkPhysicalDeviceProperties *properties) {
    if (traits & TRAIT_LIMITS) {
        properties->apiVersion = MIN(properties->apiVersion, VK_API_VERSION_1_2);
        lower_limits(&properties->limits);
    }
    if (traits & TRAIT_CARD)
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (traits & TRAIT_STRANGER) {
        properties->vendorID = 0xfffe;
        properties->deviceID = properties->driverVersion = 1;
        strcpy(properties->deviceName, "Stranger");
    }
    if (traits & TRAIT_COHERENCE)
        properties->limits.nonCoherentAtomSize = LARGEST_ALIGNMENT;
    if (traits & TRAIT_TIMESTAMPS) {
        properties->limits.timestampComputeAndGraphics = VK_FALSE;
        properties->limits.timestampPeriod = 0;
    }
}

/* Its fifteen flags stand in a row, in both structs that have them. */
#define CLEAR_FLOAT_CONTROLS(part, type)                                                           \
    memset((char *)(part) + offsetof(type, shaderSignedZeroInfNanPreserveFloat16), 0,              \
           15 * sizeof(VkBool32))

static void lower_part(VkBaseOutStructure *part) {
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)
        ((VkPhysicalDeviceVulkan11Properties *)part)->maxMemoryAllocationSize =
            LEAST_ALLOCATION_BYTES;
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
        ((VkPhysicalDeviceMaintenance3Properties *)part)->maxMemoryAllocationSize =
            LEAST_ALLOCATION_BYTES;
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
        CLEAR_FLOAT_CONTROLS(part, VkPhysicalDeviceVulkan12Properties);
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES)
        CLEAR_FLOAT_CONTROLS(part, VkPhysicalDeviceFloatControlsProperties);
}

static void keep_basic_subgroups(VkBaseOutStructure *part) {
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)
        ((VkPhysicalDeviceVulkan11Properties *)part)->subgroupSupportedOperations =
            VK_SUBGROUP_FEATURE_BASIC_BIT;
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)
        ((VkPhysicalDeviceSubgroupProperties *)part)->supportedOperations =
            VK_SUBGROUP_FEATURE_BASIC_BIT;
}

/* A device with rough arithmetic offers to keep no halves, and is not one that is known for better.
 */
static void present_driver(unsigned traits, VkBaseOutStructure *part) {
    if (part->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
        return;
    VkPhysicalDeviceVulkan12Properties *properties = (VkPhysicalDeviceVulkan12Properties *)part;
    if (traits & TRAIT_ARITHMETIC) {
        properties->shaderDenormPreserveFloat16 = VK_FALSE;
        if (properties->driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY)
            properties->driverID = VK_DRIVER_ID_GOOGLE_SWIFTSHADER;
    }
    if (traits & TRAIT_MOLTENVK)
        properties->driverID = VK_DRIVER_ID_MOLTENVK;
}

/* These stand both in the struct of Vulkan 1.2 and in that of the extension that they came from. */
#define HIDE_DRIVER(properties)                                                                    \
    ((properties)->driverID = (VkDriverId)0xfffe, strcpy((properties)->driverName, "stranger"),    \
     strcpy((properties)->driverInfo, "1"))

static void hide_driver(VkBaseOutStructure *part) {
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
        HIDE_DRIVER((VkPhysicalDeviceVulkan12Properties *)part);
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
        HIDE_DRIVER((VkPhysicalDeviceDriverProperties *)part);
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical,
                                        VkPhysicalDeviceProperties *properties) {
    const poor_instance *instance = instance_of(physical);
    instance->GetPhysicalDeviceProperties(physical, properties);
    present_basics(instance->traits, properties);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice physical,
                                         VkPhysicalDeviceProperties2 *all) {
    const poor_instance *instance = instance_of(physical);
    instance->GetPhysicalDeviceProperties2(physical, all);
    present_basics(instance->traits, &all->properties);
    for (VkBaseOutStructure *part = all->pNext; part; part = part->pNext) {
        if (instance->traits & TRAIT_LIMITS)
            lower_part(part);
        if (instance->traits & TRAIT_SUBGROUPS)
            keep_basic_subgroups(part);
        present_driver(instance->traits, part);
        if (instance->traits & TRAIT_STRANGER)
            hide_driver(part);
    }
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t *count,
                                                   VkQueueFamilyProperties *families) {
    instance_of(physical)->GetPhysicalDeviceQueueFamilyProperties(physical, count, families);
    for (uint32_t i = 0; families && i < *count; i++)
        families[i].timestampValidBits = 0;
}

static void GetPhysicalDeviceQueueFamilyProperties2(VkPhysicalDevice physical, uint32_t *count,
                                                    VkQueueFamilyProperties2 *families) {
    instance_of(physical)->GetPhysicalDeviceQueueFamilyProperties2(physical, count, families);
    for (uint32_t i = 0; families && i < *count; i++)
        families[i].queueFamilyProperties.timestampValidBits = 0;
}

static void CmdWriteTimestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage,
                              VkQueryPool pool, uint32_t query) {
    complain("a timestamp");
    /* A program that waits for the result would otherwise hang, and not fail. */
    device_of(commands)->CmdWriteTimestamp(commands, stage, pool, query);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    if (MAX(x, MAX(y, z)) > LEAST_GROUPS)
        complain("%u by %u by %u workgroups", x, y, z);
    else
        device_of(commands)->CmdDispatch(commands, x, y, z);
}

const hook property_hooks[] = {HOOK(GetPhysicalDeviceProperties, ~0U),
                               HOOK(GetPhysicalDeviceProperties2, ~0U),
                               HOOK(GetPhysicalDeviceQueueFamilyProperties, TRAIT_TIMESTAMPS),
                               HOOK(GetPhysicalDeviceQueueFamilyProperties2, TRAIT_TIMESTAMPS),
                               HOOK(CmdWriteTimestamp, TRAIT_TIMESTAMPS),
                               HOOK(CmdDispatch, TRAIT_LIMITS),
                               {0}};
