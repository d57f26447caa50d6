/* Having the driver compile one pipeline. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include "gpu/module.h"
#include "os/process.h"

vkern_status gpu_check_features(const gpu_info *info, uint32_t needs) {
    if (needs & ~info->features)
        return FAIL(VKERN_ERROR_DTYPE, "this type needs %s, which %s lacks",
                    gpu_feature_meaning(needs & ~info->features), info->facts.name);
    return VKERN_OK;
}

static VkPipelineShaderStageCreateFlags subgroup_flags(const gpu_info *info, const gpu_step *step) {
    if (step->variant.subgroup_size)
        return VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    /* Held to their usual size, Intel's and Adreno's compilers spill what narrower subgroups would
     * keep in registers. A user's shader may rely on that size. */
    const bool may_vary = (info->features & GPU_SUBGROUP_CONTROL) && !step_is_users(step);
    return may_vary ? VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT : 0;
}

static vkern_status create_pipeline(gpu *gpu, const gpu_step *step, const prepared_module *code,
                                    VkPipelineCache cache, VkPipeline *pipeline) {
    const VkShaderModuleCreateInfo source = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = code->bytes,
                                             .pCode = code->words};
    VkShaderModule module = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreateShaderModule, gpu->device, &source, NULL, &module));

    /* The module is frozen and ignores these. They tell a layer or a test which variant it is. */
    VkSpecializationMapEntry entries[GPU_MAX_CONSTANTS];
    for (uint32_t i = 0; i < GPU_MAX_CONSTANTS; i++)
        entries[i] = (VkSpecializationMapEntry){.constantID = i, .offset = 4 * i, .size = 4};
    const VkSpecializationInfo constants = {.mapEntryCount = (uint32_t)step->constant_count,
                                            .pMapEntries = entries,
                                            .dataSize = 4 * (size_t)step->constant_count,
                                            .pData = step->variant.constants};
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = (uint32_t)step->variant.subgroup_size};
    const bool is_unusual =
        step->variant.subgroup_size && step->variant.subgroup_size != gpu->info.subgroup_size;
    const VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags =
            gpu->info.features & GPU_STATISTICS ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .pNext = is_unusual ? &required : NULL,
                  .flags = subgroup_flags(&gpu->info, step),
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = gpu->pipelines.layout};
    const vkern_status status =
        VK_CALL(gpu->vk, CreateComputePipelines, gpu->device, cache, 1, &info, NULL, pipeline);
    gpu->vk.DestroyShaderModule(gpu->device, module, NULL);
    return status;
}

static uint64_t hash_of(const gpu_step *step, const prepared_module *code) {
    const gpu_variant *variant = &step->variant;
    const uint64_t of_words =
        hash_bytes((uint64_t)variant->subgroup_size, code->words, code->bytes);
    return hash_bytes(of_words, variant->constants, 4 * (size_t)step->constant_count);
}

vkern_status pipeline_compile(gpu *gpu, const gpu_step *step, bool unless_it_spills,
                              VkPipeline *pipeline, gpu_statistics *statistics) {
    const gpu_shader *shader = step->variant.shader;
    TRY(gpu_check_features(&gpu->info, shader->needs));
    const double start = os_now();
    prepared_module code;
    TRY(error_in(shader->name, module_prepare(&gpu->info, step, &code)));
    pipeline_cache cache = pipeline_cache_open(gpu, hash_of(step, &code));
    *statistics = cache.statistics;
    const bool compiles = !unless_it_spills || statistics->spills == 0;
    vkern_status status =
        compiles ? create_pipeline(gpu, step, &code, cache.handle, pipeline) : VKERN_OK;
    free(code.words);
    if (compiles && status == VKERN_OK) {
        *statistics = (gpu_statistics){.shared_bytes = code.shared_bytes,
                                       .workgroup = code.invocations,
                                       .subgroup_size = (int32_t)step->variant.subgroup_size};
        if (gpu->info.features & GPU_STATISTICS)
            status = statistics_read(gpu, *pipeline, statistics);
        if (status != VKERN_OK)
            gpu->vk.DestroyPipeline(gpu->device, *pipeline, NULL);
    }
    pipeline_cache_close(gpu, &cache, compiles && status == VKERN_OK ? statistics : NULL);
    statistics->compile_microseconds = (int32_t)MIN((os_now() - start) * 1e6, INT32_MAX);
    return error_in(shader->name, status);
}
