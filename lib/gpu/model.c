/* What a driver tells of its hardware: processors, registers and subgroups. Where it does not say,
 * these are cautious guesses, which quirks.c replaces for the makers that it knows. */
#include "gpu/vk.h"

#include "base/numbers.h"

typedef struct properties {
    VkPhysicalDeviceProperties2 all;
    VkPhysicalDeviceSubgroupSizeControlProperties subgroups;
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV multiprocessors;
    VkPhysicalDeviceShaderCorePropertiesAMD compute_unit;
    VkPhysicalDeviceShaderCoreProperties2AMD compute_units;
    VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM cores;
} properties;

static void read_properties(const vk_offer *offer, properties *to) {
    *to = (properties){.all.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    const struct {
        void *part;
        VkStructureType type;
        const char *extension;
    } parts[] = {
        {&to->subgroups, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
         VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME},
        {&to->multiprocessors, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV,
         VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME},
        {&to->compute_unit, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD,
         VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME},
        {&to->compute_units, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD,
         VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME},
        {&to->cores, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM,
         VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (vk_offers(offer, parts[i].extension))
            vk_chain(&to->all, parts[i].part, parts[i].type);
    offer->instance->GetPhysicalDeviceProperties2(offer->device, &to->all);
}

static void describe_subgroups(const VkPhysicalDeviceSubgroupSizeControlProperties *told,
                               gpu_info *info) {
    const bool may_require = told->requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT;
    info->min_subgroup_size = may_require ? vk_capped(told->minSubgroupSize) : info->subgroup_size;
    info->max_subgroup_size = may_require ? vk_capped(told->maxSubgroupSize) : info->subgroup_size;
    info->max_subgroups = vk_capped(told->maxComputeWorkgroupSubgroups);
}

static void describe_processor(const properties *told, gpu_info *info) {
    const VkPhysicalDeviceShaderCorePropertiesAMD *unit = &told->compute_unit;
    info->registers = info->facts.kind == VKERN_DEVICE_DISCRETE ? 128 : 64;
    info->busy_invocations = 256;
    info->processor_registers = info->processor_shared_bytes = 64 * KIB;
    info->multiplications_per_byte = 16;
    /* Every multiprocessor has these. A CPU spills whatever it gets, and into a quick cache. */
    if (told->multiprocessors.shaderSMCount || gpu_is_software(info)) {
        info->registers = 255;
        info->processor_shared_bytes = 100 * KIB;
    } else if (unit->vgprsPerSimd && unit->wavefrontSize && unit->simdPerComputeUnit) {
        /* Two waves of 64 on each of four SIMDs, or eight of 32 on each of two. */
        info->busy_invocations = 512;
        info->processor_registers =
            vk_capped(unit->vgprsPerSimd * unit->wavefrontSize * unit->simdPerComputeUnit);
        info->registers = CLAMP(info->processor_registers / info->busy_invocations, 64, 256);
    }
}

void vk_describe_model(const vk_offer *offer, gpu_info *info) {
    properties told;
    read_properties(offer, &told);
    describe_subgroups(&told.subgroups, info);
    describe_processor(&told, info);
    const int32_t processors = vk_capped(
        MAX(told.multiprocessors.shaderSMCount, told.compute_units.activeComputeUnitCount));
    const int32_t cores = vk_capped(told.cores.shaderCoreCount);
    info->may_be_small = processors == 0 && info->facts.kind != VKERN_DEVICE_DISCRETE;
    info->processors = processors ? processors : cores ? cores : info->may_be_small ? 8 : 32;
}

gpu_accelerators gpu_hoped_accelerators(const gpu_info *info) {
    return (gpu_accelerators){.are_known = true,
                              .matrix_f16 = info->features & GPU_MATRIX_F16 ? 3 : 0,
                              .matrix_bf16 = info->features & GPU_MATRIX_BF16 ? 3 : 0,
                              .dot_f16 = info->features & GPU_DOT_F16 ? 1.5 : 0};
}

bool gpu_can_shuffle(const gpu_info *info) {
    return info->subgroup_operations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
}

int32_t gpu_shuffling_subgroup(const gpu_info *info, int64_t invocations) {
    const int32_t narrowest = gpu_narrowest_subgroup(info);
    const int32_t size = narrowest ? narrowest : info->subgroup_size;
    /* A compiler that is free to widen subgroups of 8 gains more by that. */
    const bool pays = size >= 16 && !info->is_common && !gpu_is_software(info);
    return pays && gpu_can_shuffle(info) && gpu_allows_subgroups(info, size, invocations) ? size
                                                                                          : 0;
}

short_text gpu_accelerators_text(const gpu_accelerators *known) {
    short_text text = {"16-bit products use"};
    if (known->matrix_f16 > 0 || known->matrix_bf16 > 0)
        text_append(text.text, sizeof text.text, " matrix units for %s, %.1f times as fast",
                    known->matrix_bf16 == 0  ? "f16"
                    : known->matrix_f16 == 0 ? "bf16"
                                             : "f16 and bf16",
                    MAX(known->matrix_f16, known->matrix_bf16));
    else if (known->dot_f16 > 0)
        text_append(text.text, sizeof text.text, " dot products for f16, %.1f times as fast",
                    known->dot_f16);
    else
        text_append(text.text, sizeof text.text, " the plain kernels");
    return text;
}
