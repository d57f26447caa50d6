/* Pipelines: one for each shader and set of constants, made on first use and kept. */
#include "gpu/internal.h"

#include "gpu/module.h"

vkern_status pipelines_create(gpu *gpu, const char *cache_folder) {
    const VkPushConstantRange push = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                      .size = 4 * GPU_PUSH_WORDS};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &push};
    VkPipelineLayout layout = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreatePipelineLayout, gpu->device, &info, NULL, &layout));
    gpu->pipelines.layout = layout;
    if (cache_folder)
        pipeline_cache_load(gpu, cache_folder);
    return VKERN_OK;
}

static void destroy_pipeline(void *pipeline, void *context) {
    const gpu *gpu = context;
    gpu->vk.DestroyPipeline(gpu->device, *(VkPipeline *)pipeline, NULL);
}

void pipelines_destroy(gpu *gpu) {
    gpu_pipelines *pipelines = &gpu->pipelines;
    gpu_store_pipeline_cache(gpu);
    table_clear(&pipelines->by_variant, destroy_pipeline, gpu);
    gpu->vk.DestroyPipelineCache(gpu->device, pipelines->cache, NULL);
    gpu->vk.DestroyPipelineLayout(gpu->device, pipelines->layout, NULL);
    free(pipelines->cache_folder);
}

vkern_status gpu_check_features(const gpu_info *info, uint32_t needs) {
    if (needs & ~info->features)
        return FAIL(VKERN_ERROR_DTYPE, "this type needs %s, which %s lacks",
                    gpu_feature_meaning(needs & ~info->features), info->facts.name);
    return VKERN_OK;
}

static vkern_status create_module(gpu *gpu, const gpu_step *step, VkShaderModule *module) {
    VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO};
    uint32_t *words = NULL;
    TRY(error_in(step->variant.shader->name,
                 module_prepare(&gpu->info, step, &words, &code.codeSize)));
    code.pCode = words;
    const vkern_status status =
        VK_CALL(gpu->vk, CreateShaderModule, gpu->device, &code, NULL, module);
    free(words);
    return status;
}

static vkern_status compile(gpu *gpu, const gpu_step *step, VkPipeline *pipeline) {
    const gpu_shader *shader = step->variant.shader;
    TRY(gpu_check_features(&gpu->info, shader->needs));
    const bool uses_matrices = shader->needs & (GPU_MATRIX_F16 | GPU_MATRIX_BF16);
    VkShaderModule module = VK_NULL_HANDLE;
    TRY(create_module(gpu, step, &module));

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
    const vkern_status status = VK_CALL(gpu->vk, CreateComputePipelines, gpu->device,
                                        gpu->pipelines.cache, 1, &info, NULL, pipeline);
    gpu->vk.DestroyShaderModule(gpu->device, module, NULL);
    return error_in(shader->name, status);
}

static vkern_status find_or_compile(gpu *gpu, gpu_step *step) {
    gpu_pipelines *pipelines = &gpu->pipelines;
    const gpu_variant *key = &step->variant;
    os_lock(&pipelines->lock);
    step->pipeline = table_find(&pipelines->by_variant, key, sizeof *key);
    os_unlock(&pipelines->lock);
    if (step->pipeline)
        return VKERN_OK;

    /* Compiling takes up to seconds, so it holds no lock. Of two threads that race, one wins. */
    VkPipeline made = VK_NULL_HANDLE;
    TRY(compile(gpu, step, &made));
    os_lock(&pipelines->lock);
    const VkPipeline *rival = table_find(&pipelines->by_variant, key, sizeof *key);
    step->pipeline =
        rival ? rival
              : table_insert(&pipelines->by_variant, key, sizeof *key, &made, sizeof(VkPipeline));
    os_unlock(&pipelines->lock);
    if (rival || !step->pipeline)
        destroy_pipeline(&made, gpu);
    return step->pipeline ? VKERN_OK : FAIL_HOST_MEMORY();
}

vkern_status gpu_compile(gpu *gpu, gpu_job *job) {
    TRY(job->status);
    gpu_step *steps = job_steps(job);
    for (size_t i = 0; i < job->step_count; i++)
        if (steps[i].kind == GPU_STEP_DISPATCH && !steps[i].pipeline)
            TRY(find_or_compile(gpu, &steps[i]));
    return VKERN_OK;
}
