/* Finding and enabling the optional features. */
#include "gpu/vk.h"

#include "base/numbers.h"

const uint32_t gpu_features_built = GPU_STORAGE_16 | GPU_FLOAT_64 |
                                    HAS_MATRIX_F16 * GPU_MATRIX_F16 |
                                    HAS_MATRIX_BF16 * GPU_MATRIX_BF16;

static const struct {
    const char *name, *meaning;
} features[] = {
    {"storage16", "16-bit storage (storageBuffer16BitAccess)"},
    {"float64", "f64 arithmetic (shaderFloat64)"},
    {"matrix-f16", "cooperative matrices of f16"},
    {"matrix-bf16", "cooperative matrices of bf16"},
};

#define MATRIX_EXTENSION "VK_KHR_cooperative_matrix"
#define BFLOAT16_EXTENSION "VK_KHR_shader_bfloat16"

short_text gpu_feature_names(uint32_t wanted) {
    short_text names = {""};
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (wanted >> i & 1)
            text_append(names.text, sizeof names.text, "%s%s", names.text[0] ? "," : "",
                        features[i].name);
    return names;
}

uint32_t gpu_features_named(const char *names) {
    uint32_t found = 0;
    do {
        const size_t length = strcspn(names, ",");
        for (size_t i = 0; i < COUNT_OF(features); i++)
            if (strlen(features[i].name) == length && strncmp(names, features[i].name, length) == 0)
                found |= 1U << i;
        names += length;
    } while (*names++ == ',');
    return found;
}

short_text gpu_shape_text(const gpu_matrix_shape *shape) {
    short_text result = {""};
    text_append(result.text, sizeof result.text, "%s %dx%dx%d",
                shape->feature == GPU_MATRIX_F16 ? "f16" : "bf16", shape->m, shape->n, shape->k);
    return result;
}

bool gpu_shape_read(const char *text, gpu_matrix_shape *shape) {
    const char *at = text + strcspn(text, " ");
    int64_t sides[3];
    for (int i = 0; i < 3; i++)
        if (!*at++ || !text_read_integer(&at, &sides[i]) || sides[i] < 1 || sides[i] > 256)
            return false;
    *shape = (gpu_matrix_shape){text[0] == 'b' ? GPU_MATRIX_BF16 : GPU_MATRIX_F16,
                                (int32_t)sides[0], (int32_t)sides[1], (int32_t)sides[2]};
    return strcmp(gpu_shape_text(shape).text, text) == 0;
}

const char *gpu_feature_meaning(uint32_t feature) {
    return features[__builtin_ctz(feature)].meaning;
}

static void link(vk_features *chain, void *part, VkStructureType type, const char *extension) {
    const VkBaseOutStructure head = {type, chain->all.pNext};
    memcpy(part, &head, sizeof head);
    chain->all.pNext = part;
    if (extension)
        chain->extensions[chain->extension_count++] = extension;
}

/* Chains the structs that tell of these features, with nothing in them set. */
static void begin_chain(vk_features *chain, uint32_t wanted) {
    *chain = (vk_features){.all.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    link(chain, &chain->v11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, NULL);
    link(chain, &chain->v12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, NULL);
    if (!(wanted & GPU_MATRIX_F16))
        return;
#if HAS_MATRIX_F16
    link(chain, &chain->subgroups, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
         VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
    link(chain, &chain->matrix, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
         MATRIX_EXTENSION);
#endif
#if HAS_MATRIX_BF16
    if (wanted & GPU_MATRIX_BF16)
        link(chain, &chain->bfloat16,
             VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR, BFLOAT16_EXTENSION);
#endif
}

typedef struct flag {
    uint32_t feature;
    VkBool32 *field;
} flag;

enum { MAX_FLAGS = 12 };

/* A feature takes all of its flags. The list ends with a feature of 0. */
static void list_flags(vk_features *chain, flag flags[MAX_FLAGS]) {
    const flag all[MAX_FLAGS] = {
        {GPU_STORAGE_16, &chain->v11.storageBuffer16BitAccess},
        {GPU_FLOAT_64, &chain->all.features.shaderFloat64},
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
        *each->field = (wanted & each->feature) != 0;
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

/* Returns the features for which the device lists a shape. */
static uint32_t find_matrix_shapes(const vk_instance *instance, VkPhysicalDevice device,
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
    uint32_t count = COUNT_OF(shapes), found = 0;
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (VkCooperativeMatrixPropertiesKHR){
            .sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    if (!(stages.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) || !list ||
        list(device, &count, shapes) < VK_SUCCESS)
        return 0;
    for (uint32_t i = 0; i < count && info->matrix_shape_count < GPU_MAX_MATRIX_SHAPES; i++) {
        const uint32_t feature = feature_of(&shapes[i]) & info->features;
        found |= feature;
        if (feature)
            info->matrix_shapes[info->matrix_shape_count++] =
                (gpu_matrix_shape){feature, (int32_t)shapes[i].MSize, (int32_t)shapes[i].NSize,
                                   (int32_t)shapes[i].KSize};
    }
    return found;
}
#endif

void vk_features_find(const vk_instance *instance, VkPhysicalDevice device, gpu_info *info) {
    uint32_t listed = GPU_STORAGE_16 | GPU_FLOAT_64;
    if (vk_has_extension(instance, device, MATRIX_EXTENSION) &&
        vk_has_extension(instance, device, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME))
        listed |= GPU_MATRIX_F16 |
                  (vk_has_extension(instance, device, BFLOAT16_EXTENSION) ? GPU_MATRIX_BF16 : 0);
    info->features_left_out = listed & ~gpu_features_built;
    info->features = listed & gpu_features_built;

    vk_features chain;
    flag flags[MAX_FLAGS];
    begin_chain(&chain, info->features);
    instance->GetPhysicalDeviceFeatures2(device, &chain.all);
    list_flags(&chain, flags);
    for (const flag *each = flags; each->feature; each++)
        if (!*each->field)
            info->features &= ~each->feature;

    /* Each of these builds on those before it. */
    uint32_t matrices = 0;
#if HAS_MATRIX_F16
    if ((info->features & GPU_STORAGE_16) && (info->features & GPU_MATRIX_F16))
        matrices = find_matrix_shapes(instance, device, info);
#endif
    info->features &= GPU_STORAGE_16 | GPU_FLOAT_64 | (matrices & GPU_MATRIX_F16 ? matrices : 0);
    if (!(info->features & GPU_MATRIX_F16))
        info->matrix_shape_count = 0;
}
