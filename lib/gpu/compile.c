/* Having the driver compile one pipeline. */
#include "gpu/internal.h"

#include "gpu/module.h"

vkern_status gpu_check_features(const gpu_info *info, uint32_t needs) {
    if (needs & ~info->features)
        return FAIL(VKERN_ERROR_DTYPE, "this type needs %s, which %s lacks",
                    gpu_feature_meaning(needs & ~info->features), info->facts.name);
    return VKERN_OK;
}

static vkern_status create_module(gpu *gpu, const gpu_step *step, VkShaderModule *module,
                                  uint64_t *code_hash) {
    VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO};
    uint32_t *words = NULL;
    TRY(error_in(step->variant.shader->name,
                 module_prepare(&gpu->info, step, &words, &code.codeSize)));
    code.pCode = words;
    *code_hash = hash_bytes(hash_bytes(0, words, code.codeSize), step->variant.constants,
                            4 * (size_t)step->constant_count);
    const vkern_status status =
        VK_CALL(gpu->vk, CreateShaderModule, gpu->device, &code, NULL, module);
    free(words);
    return status;
}

vkern_status pipeline_compile(gpu *gpu, const gpu_step *step, VkPipeline *pipeline) {
    const gpu_shader *shader = step->variant.shader;
    TRY(gpu_check_features(&gpu->info, shader->needs));
    const bool uses_matrices = shader->needs & (GPU_MATRIX_F16 | GPU_MATRIX_BF16);
    VkShaderModule module = VK_NULL_HANDLE;
    uint64_t code_hash = 0;
    TRY(create_module(gpu, step, &module, &code_hash));

    /* The module is frozen and ignores these. They tell a layer or a test which variant it is. */
    VkSpecializationMapEntry entries[GPU_MAX_CONSTANTS];
    for (uint32_t i = 0; i < GPU_MAX_CONSTANTS; i++)
        entries[i] = (VkSpecializationMapEntry){.constantID = i, .offset = 4 * i, .size = 4};
    const VkSpecializationInfo constants = {.mapEntryCount = (uint32_t)step->constant_count,
                                            .pMapEntries = entries,
                                            .dataSize = 4 * (size_t)step->constant_count,
                                            .pData = step->variant.constants};
    const VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .flags = uses_matrices
                               ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT
                               : 0,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = gpu->pipelines.layout};
    pipeline_cache cache = pipeline_cache_open(gpu, code_hash);
    const vkern_status status = VK_CALL(gpu->vk, CreateComputePipelines, gpu->device, cache.handle,
                                        1, &info, NULL, pipeline);
    pipeline_cache_close(gpu, &cache, status == VKERN_OK);
    gpu->vk.DestroyShaderModule(gpu->device, module, NULL);
    return error_in(shader->name, status);
}
