/* Finding and enabling the optional features. */
#include "gpu/vk.h"

#include "base/numbers.h"

#define MATRIX_EXTENSION "VK_KHR_cooperative_matrix"
#define BFLOAT16_EXTENSION "VK_KHR_shader_bfloat16"

static void add_part(vk_features *chain, void *part, VkStructureType type, const char *extension) {
    vk_chain(&chain->all, part, type);
    if (extension)
        chain->extensions[chain->extension_count++] = extension;
}

/* Chains the structs that tell of these features, with nothing in them set. */
static void begin_chain(vk_features *chain, uint32_t wanted) {
    *chain = (vk_features){.all.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    add_part(chain, &chain->v11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, NULL);
    add_part(chain, &chain->v12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, NULL);
    if (wanted & (GPU_FULL_SUBGROUPS | GPU_SUBGROUP_CONTROL))
        add_part(chain, &chain->subgroups,
                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
                 VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
    if (wanted & GPU_STATISTICS)
        add_part(chain, &chain->statistics,
                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
                 VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    if (wanted & GPU_DOT_F16)
        add_part(chain, &chain->dots, (VkStructureType)VK_MIXED_DOT_FEATURES,
                 VK_MIXED_DOT_EXTENSION);
    if (wanted & GPU_DOT_BYTES)
        add_part(chain, &chain->integer_dots,
                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
                 VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
#if HAS_MATRIX_F16
    if (wanted & GPU_MATRIX_F16)
        add_part(chain, &chain->matrix,
                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
                 MATRIX_EXTENSION);
#endif
#if HAS_MATRIX_BF16
    if (wanted & GPU_MATRIX_BF16)
        add_part(chain, &chain->bfloat16,
                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR,
                 BFLOAT16_EXTENSION);
#endif
}

typedef struct flag {
    uint32_t feature;
    VkBool32 *field;
} flag;

enum { MAX_FLAGS = 18 };

/* A feature takes all of its flags. The list ends with a feature of 0. */
static void list_flags(vk_features *chain, flag flags[MAX_FLAGS]) {
    const flag all[MAX_FLAGS] = {
        {GPU_STORAGE_16, &chain->v11.storageBuffer16BitAccess},
        {GPU_FLOAT_64, &chain->all.features.shaderFloat64},
        {GPU_FULL_SUBGROUPS, &chain->subgroups.computeFullSubgroups},
        {GPU_SUBGROUP_CONTROL, &chain->subgroups.subgroupSizeControl},
        {GPU_STATISTICS, &chain->statistics.pipelineExecutableInfo},
        {GPU_FLOAT_16, &chain->v12.shaderFloat16},
        {GPU_DOT_F16, &chain->dots.f16_to_f32},
        {GPU_DOT_F16, &chain->v12.shaderFloat16},
        {GPU_DOT_BYTES, &chain->integer_dots.shaderIntegerDotProduct},
#if HAS_MATRIX_F16
        {GPU_MATRIX_F16, &chain->matrix.cooperativeMatrix},
        {GPU_MATRIX_F16, &chain->subgroups.computeFullSubgroups},
        {GPU_MATRIX_F16, &chain->v12.shaderFloat16},
        {GPU_MATRIX_F16, &chain->all.features.shaderInt16},
        {GPU_MATRIX_F16, &chain->v12.vulkanMemoryModel},
        /* With that model on, other shaders' atomics need this. */
        {GPU_MATRIX_F16, &chain->v12.vulkanMemoryModelDeviceScope},
#endif
#if HAS_MATRIX_BF16
        {GPU_MATRIX_BF16, &chain->bfloat16.shaderBFloat16Type},
        {GPU_MATRIX_BF16, &chain->bfloat16.shaderBFloat16CooperativeMatrix},
#endif
    };
    memcpy(flags, all, sizeof all);
}

void vk_features_request(uint32_t wanted, vk_features *chain) {
    begin_chain(chain, wanted);
    chain->v12.bufferDeviceAddress = chain->v12.timelineSemaphore = VK_TRUE;
    flag flags[MAX_FLAGS];
    list_flags(chain, flags);
    for (const flag *each = flags; each->feature; each++)
        *each->field |= (wanted & each->feature) != 0;
}

#if HAS_MATRIX_F16
static uint32_t feature_of(const VkCooperativeMatrixPropertiesKHR *shape) {
    if (shape->scope != VK_SCOPE_SUBGROUP_KHR || shape->AType != shape->BType ||
        shape->CType != VK_COMPONENT_TYPE_FLOAT32_KHR || shape->ResultType != shape->CType ||
        shape->saturatingAccumulation)
        return 0;
#if HAS_MATRIX_BF16
    if (shape->AType == VK_COMPONENT_TYPE_BFLOAT16_KHR)
        return GPU_MATRIX_BF16;
#endif
    return shape->AType == VK_COMPONENT_TYPE_FLOAT16_KHR ? GPU_MATRIX_F16 : 0;
}

static vkern_status find_matrix_shapes(const vk_instance *instance, VkPhysicalDevice device,
                                       gpu_info *info) {
    VkPhysicalDeviceCooperativeMatrixPropertiesKHR stages = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    instance->GetPhysicalDeviceProperties2(
        device, &(VkPhysicalDeviceProperties2){
                    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &stages});
    const PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR list =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)instance->GetInstanceProcAddr(
            instance->handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    VkCooperativeMatrixPropertiesKHR shapes[256];
    uint32_t count = COUNT_OF(shapes);
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (VkCooperativeMatrixPropertiesKHR){
            .sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    if (!(stages.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) || !list)
        return VKERN_OK;
    TRY(vk_check(list(device, &count, shapes),
                 "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
    for (uint32_t i = 0; i < count && info->matrix_shape_count < GPU_MAX_MATRIX_SHAPES; i++) {
        const uint32_t feature = feature_of(&shapes[i]) & info->features;
        if (feature)
            info->matrix_shapes[info->matrix_shape_count++] =
                (gpu_matrix_shape){feature, (int32_t)shapes[i].MSize, (int32_t)shapes[i].NSize,
                                   (int32_t)shapes[i].KSize};
    }
    return VKERN_OK;
}
#endif

static void keep_flagged(vk_features *chain, gpu_info *info) {
    flag flags[MAX_FLAGS];
    list_flags(chain, flags);
    for (const flag *each = flags; each->feature; each++)
        if (!*each->field)
            info->features &= ~each->feature;
}

/* Matrices of f16 build on 16-bit storage, those of bf16 on both, and each needs a shape. */
static void keep_consistent(gpu_info *info) {
    uint32_t matrices = 0;
    int kept = 0;
    for (int i = 0; i < info->matrix_shape_count; i++)
        if (info->matrix_shapes[i].feature & info->features) {
            matrices |= info->matrix_shapes[i].feature;
            info->matrix_shapes[kept++] = info->matrix_shapes[i];
        }
    if (!(info->features & GPU_STORAGE_16) || !(matrices & GPU_MATRIX_F16))
        matrices = kept = 0;
    info->features &= ~(uint32_t)GPU_MATRICES | matrices;
    info->matrix_shape_count = kept;
}

/* A software device loses nothing by them, and so runs the same code as GPUs do. */
static bool gains_by_dots_of_bytes(const vk_offer *offer, const gpu_info *info) {
    if (!vk_offers(offer, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME))
        return false;
    VkPhysicalDeviceShaderIntegerDotProductProperties dots = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
    offer->instance->GetPhysicalDeviceProperties2(
        offer->device,
        &(VkPhysicalDeviceProperties2){.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &dots});
    return gpu_is_software(info) || (dots.integerDotProduct4x8BitPackedSignedAccelerated &&
                                     dots.integerDotProduct4x8BitPackedUnsignedAccelerated);
}

vkern_status vk_features_find(const vk_offer *offer, gpu_info *info) {
    uint32_t listed = GPU_STORAGE_16 | GPU_FLOAT_16 | GPU_FLOAT_64;
    if (vk_offers(offer, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME))
        listed |= GPU_FULL_SUBGROUPS | GPU_SUBGROUP_CONTROL;
    if (vk_offers(offer, MATRIX_EXTENSION) && (listed & GPU_FULL_SUBGROUPS))
        listed |= GPU_MATRIX_F16 | (vk_offers(offer, BFLOAT16_EXTENSION) ? GPU_MATRIX_BF16 : 0);
    if (vk_offers(offer, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME))
        listed |= GPU_STATISTICS;
    if (vk_offers(offer, VK_MIXED_DOT_EXTENSION))
        listed |= GPU_DOT_F16;
    if (gains_by_dots_of_bytes(offer, info))
        listed |= GPU_DOT_BYTES;
    info->features_left_out = listed & ~gpu_features_built;
    info->features = listed & gpu_features_built;

    vk_features chain;
    begin_chain(&chain, info->features);
    offer->instance->GetPhysicalDeviceFeatures2(offer->device, &chain.all);
    keep_flagged(&chain, info);
#if HAS_MATRIX_F16
    if (info->features & GPU_MATRIX_F16)
        TRY(find_matrix_shapes(offer->instance, offer->device, info));
#endif
    keep_consistent(info);
    return VKERN_OK;
}

/* A program may enable a feature in the struct of its version or in that of its extension. */
static void gather_flags(const VkBaseInStructure *part, vk_features *chain) {
#define PART(name) ((const VkPhysicalDevice##name *)part)
    VkPhysicalDeviceVulkan12Features *v12 = &chain->v12;
    switch ((int)part->sType) {
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2:
        chain->all.features = PART(Features2)->features;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES:
        chain->v11 = *PART(Vulkan11Features);
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES:
        *v12 = *PART(Vulkan12Features);
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES:
        chain->v11.storageBuffer16BitAccess = PART(16BitStorageFeatures)->storageBuffer16BitAccess;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES:
        v12->bufferDeviceAddress = PART(BufferDeviceAddressFeatures)->bufferDeviceAddress;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES:
        v12->timelineSemaphore = PART(TimelineSemaphoreFeatures)->timelineSemaphore;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES:
        v12->shaderFloat16 = PART(ShaderFloat16Int8Features)->shaderFloat16;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES:
        v12->vulkanMemoryModel = PART(VulkanMemoryModelFeatures)->vulkanMemoryModel;
        v12->vulkanMemoryModelDeviceScope =
            PART(VulkanMemoryModelFeatures)->vulkanMemoryModelDeviceScope;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES:
        chain->subgroups.computeFullSubgroups = PART(Vulkan13Features)->computeFullSubgroups;
        chain->subgroups.subgroupSizeControl = PART(Vulkan13Features)->subgroupSizeControl;
        chain->integer_dots.shaderIntegerDotProduct =
            PART(Vulkan13Features)->shaderIntegerDotProduct;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES:
        chain->integer_dots = *PART(ShaderIntegerDotProductFeatures);
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES:
        chain->subgroups = *PART(SubgroupSizeControlFeatures);
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR:
        chain->statistics = *PART(PipelineExecutablePropertiesFeaturesKHR);
        break;
    case VK_MIXED_DOT_FEATURES:
        chain->dots = *(const vk_mixed_dot_features *)part;
        break;
#if HAS_MATRIX_F16
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR:
        chain->matrix = *PART(CooperativeMatrixFeaturesKHR);
        break;
#endif
#if HAS_MATRIX_BF16
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR:
        chain->bfloat16 = *PART(ShaderBfloat16FeaturesKHR);
        break;
#endif
    default:
        break;
    }
}

vkern_status vk_features_keep_enabled(const VkDeviceCreateInfo *created, gpu_info *info) {
    vk_features enabled = {0};
    if (created->pEnabledFeatures)
        enabled.all.features = *created->pEnabledFeatures;
    for (const VkBaseInStructure *part = created->pNext; part; part = part->pNext)
        gather_flags(part, &enabled);
    const VkPhysicalDeviceVulkan12Features *v12 = &enabled.v12;
    /* That model makes an atomic's scope of a whole device a feature of its own. */
    const char *lack = !v12->bufferDeviceAddress ? "bufferDeviceAddress"
                       : !v12->timelineSemaphore ? "timelineSemaphore"
                       : v12->vulkanMemoryModel && !v12->vulkanMemoryModelDeviceScope
                           ? "vulkanMemoryModelDeviceScope, which must go with vulkanMemoryModel"
                           : NULL;
    if (lack)
        return FAIL(VKERN_ERROR_NO_DEVICE, "the device was created without the feature %s", lack);
    keep_flagged(&enabled, info);
    keep_consistent(info);
    return VKERN_OK;
}
