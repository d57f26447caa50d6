/* The features, extensions and capabilities of shaders that are hidden, and then refused. */
#include "layer.h"

#include <stddef.h>

typedef struct hidden_flag {
    unsigned trait;
    VkStructureType type;
    size_t offset;
    const char *name;
} hidden_flag;

#define FLAG(trait, tag, type, name)                                                               \
    {                                                                                              \
        trait, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag, offsetof(VkPhysicalDevice##type, name),    \
            #name                                                                                  \
    }
#define CORE(trait, name) FLAG(trait, FEATURES_2, Features2, features.name)

/* These stand both in the struct of a version and in that of the extension that they came from. */
#define STORAGE_16(name)                                                                           \
    FLAG(TRAIT_NARROW_TYPES, VULKAN_1_1_FEATURES, Vulkan11Features, name),                         \
        FLAG(TRAIT_NARROW_TYPES, 16BIT_STORAGE_FEATURES, 16BitStorageFeatures, name)
#define OF_1_2(trait, tag, type, name)                                                             \
    FLAG(trait, VULKAN_1_2_FEATURES, Vulkan12Features, name),                                      \
        FLAG(trait, tag##_FEATURES, type##Features, name)

static const hidden_flag hidden_flags[] = {
    CORE(TRAIT_NARROW_TYPES, shaderInt16),
    STORAGE_16(storageBuffer16BitAccess),
    STORAGE_16(uniformAndStorageBuffer16BitAccess),
    STORAGE_16(storagePushConstant16),
    STORAGE_16(storageInputOutput16),
    OF_1_2(TRAIT_NARROW_TYPES, 8BIT_STORAGE, 8BitStorage, storageBuffer8BitAccess),
    OF_1_2(TRAIT_NARROW_TYPES, 8BIT_STORAGE, 8BitStorage, uniformAndStorageBuffer8BitAccess),
    OF_1_2(TRAIT_NARROW_TYPES, 8BIT_STORAGE, 8BitStorage, storagePushConstant8),
    OF_1_2(TRAIT_NARROW_TYPES, SHADER_FLOAT16_INT8, ShaderFloat16Int8, shaderFloat16),
    OF_1_2(TRAIT_NARROW_TYPES, SHADER_FLOAT16_INT8, ShaderFloat16Int8, shaderInt8),
    CORE(TRAIT_WIDE_TYPES, shaderFloat64),
    CORE(TRAIT_WIDE_TYPES, shaderInt64),
    OF_1_2(TRAIT_WIDE_TYPES, SHADER_ATOMIC_INT64, ShaderAtomicInt64, shaderBufferInt64Atomics),
    OF_1_2(TRAIT_WIDE_TYPES, SHADER_ATOMIC_INT64, ShaderAtomicInt64, shaderSharedInt64Atomics),
    OF_1_2(TRAIT_LIMITS, VULKAN_MEMORY_MODEL, VulkanMemoryModel, vulkanMemoryModel),
    OF_1_2(TRAIT_LIMITS, VULKAN_MEMORY_MODEL, VulkanMemoryModel, vulkanMemoryModelDeviceScope),
    OF_1_2(TRAIT_LIMITS, SCALAR_BLOCK_LAYOUT, ScalarBlockLayout, scalarBlockLayout),
};

/* By their numbers in SPIR-V. */
static const struct {
    unsigned traits;
    uint32_t first, last;
    const char *name;
} hidden_capabilities[] = {
    {TRAIT_NARROW_TYPES, 9, 9, "Float16"},
    {TRAIT_NARROW_TYPES, 22, 22, "Int16"},
    {TRAIT_NARROW_TYPES, 39, 39, "Int8"},
    {TRAIT_NARROW_TYPES, 4433, 4436, "16-bit storage"},
    {TRAIT_NARROW_TYPES, 4448, 4450, "8-bit storage"},
    {TRAIT_NARROW_TYPES | TRAIT_LIMITS, 5116, 5118, "BFloat16"},
    {TRAIT_WIDE_TYPES, 10, 10, "Float64"},
    {TRAIT_WIDE_TYPES, 11, 12, "Int64"},
    {TRAIT_SUBGROUPS, 62, 68, "subgroup operations"},
    {TRAIT_SUBGROUPS | TRAIT_LIMITS, 6022, 6022, "cooperative matrices"},
    {TRAIT_LIMITS, 4464, 4468, "float controls"},
    {TRAIT_LIMITS, 5345, 5346, "Vulkan's memory model"},
};

static bool hides_extension(unsigned traits, const char *name) {
    return (traits & TRAIT_LIMITS) ||
           ((traits & TRAIT_SUBGROUPS) && strstr(name, "cooperative_matrix")) ||
           ((traits & TRAIT_NARROW_TYPES) && strstr(name, "bfloat16"));
}

/* The first flag that is set in a chain of structs though it is hidden, or NULL. */
static VkBool32 *find_hidden_flag(unsigned traits, const void *chain, const char **name) {
    for (const VkBaseInStructure *part = chain; part; part = part->pNext)
        for (size_t i = 0; i < COUNT_OF(hidden_flags); i++) {
            if (part->sType != hidden_flags[i].type || !(traits & hidden_flags[i].trait))
                continue;
            VkBool32 *flag = (VkBool32 *)((const char *)part + hidden_flags[i].offset);
            *name = hidden_flags[i].name;
            if (*flag)
                return flag;
        }
    return NULL;
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *all) {
    const poor_instance *instance = instance_of(physical);
    instance->GetPhysicalDeviceFeatures2(physical, all);
    const char *name = NULL;
    for (VkBool32 *flag; (flag = find_hidden_flag(instance->traits, all, &name));)
        *flag = VK_FALSE;
}

static void GetPhysicalDeviceFeatures(VkPhysicalDevice physical,
                                      VkPhysicalDeviceFeatures *features) {
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    GetPhysicalDeviceFeatures2(physical, &all);
    *features = all.features;
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *listed) {
    const poor_instance *instance = instance_of(physical);
    if (layer)
        return instance->EnumerateDeviceExtensionProperties(physical, layer, count, listed);
    uint32_t real_count = 0, shown = 0;
    instance->EnumerateDeviceExtensionProperties(physical, NULL, &real_count, NULL);
    VkExtensionProperties *real = calloc(real_count + 1, sizeof *real);
    if (!real)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkResult result =
        instance->EnumerateDeviceExtensionProperties(physical, NULL, &real_count, real);
    for (uint32_t i = 0; i < real_count && result == VK_SUCCESS; i++) {
        if (hides_extension(instance->traits, real[i].extensionName))
            continue;
        if (!listed)
            shown++;
        else if (shown < *count)
            listed[shown++] = real[i];
        else
            result = VK_INCOMPLETE;
    }
    *count = shown;
    free(real);
    return result;
}

VkResult features_check(const poor_instance *instance, const VkDeviceCreateInfo *info) {
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (hides_extension(instance->traits, info->ppEnabledExtensionNames[i])) {
            complain("the extension %s", info->ppEnabledExtensionNames[i]);
            return VK_ERROR_EXTENSION_NOT_PRESENT;
        }
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = (void *)info->pNext};
    if (info->pEnabledFeatures)
        all.features = *info->pEnabledFeatures;
    const char *name = NULL;
    if (!find_hidden_flag(instance->traits, &all, &name))
        return VK_SUCCESS;
    complain("the feature %s", name);
    return VK_ERROR_FEATURE_NOT_PRESENT;
}

VkResult capabilities_check(const poor_instance *instance, const VkShaderModuleCreateInfo *info) {
    enum { HEADER_WORDS = 5, OP_CAPABILITY = 2 << 16 | 17 };
    const uint32_t *words = info->pCode;
    for (size_t at = HEADER_WORDS; at + 1 < info->codeSize / 4 && words[at] == OP_CAPABILITY;
         at += 2)
        for (size_t i = 0; i < COUNT_OF(hidden_capabilities); i++)
            if ((instance->traits & hidden_capabilities[i].traits) &&
                words[at + 1] >= hidden_capabilities[i].first &&
                words[at + 1] <= hidden_capabilities[i].last) {
                complain("a shader with %s", hidden_capabilities[i].name);
                return VK_ERROR_FEATURE_NOT_PRESENT;
            }
    return VK_SUCCESS;
}

const hook feature_hooks[] = {HOOK(GetPhysicalDeviceFeatures, ~0U),
                              HOOK(GetPhysicalDeviceFeatures2, ~0U),
                              HOOK(EnumerateDeviceExtensionProperties, ~0U),
                              {0}};
