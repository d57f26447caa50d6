/* The pipelines that a device keeps: one for each shader and set of constants, made on first use.
 *
 * Each takes up to megabytes of the driver's memory, so of those that no job holds, only the most
 * recently used stay. A program that comes back for one that has gone earns room for one more. So a
 * loop stops compiling after its second turn, and a program of ever new shapes stays small. */
#include "gpu/internal.h"

#include "base/numbers.h"

vkern_status pipelines_create(gpu *gpu, const char *cache_folder) {
    const VkPushConstantRange push = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                      .size = 4 * GPU_PUSH_WORDS};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &push};
    VkPipelineLayout layout = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreatePipelineLayout, gpu->device, &info, NULL, &layout));
    gpu->pipelines.layout = layout;
    gpu->pipelines.room = PIPELINES_FIRST_ROOM;
    if (cache_folder)
        gpu->pipelines.cache_folder = text_format("%s", cache_folder);
    return VKERN_OK;
}

static void destroy_all(gpu *gpu, gpu_pipeline *first) {
    for (gpu_pipeline *each = first, *next; each; each = next) {
        next = each->next;
        gpu->vk.DestroyPipeline(gpu->device, each->handle, NULL);
        free(each);
    }
}

void pipelines_destroy(gpu *gpu) {
    gpu_pipelines *all = &gpu->pipelines;
    for (size_t i = 0; i < COUNT_OF(all->buckets); i++)
        destroy_all(gpu, all->buckets[i]);
    gpu->vk.DestroyPipelineLayout(gpu->device, all->layout, NULL);
    free(all->cache_folder);
}

/* These need the lock. */

static gpu_pipeline *hold_if_kept(gpu_pipelines *all, const gpu_variant *variant, uint64_t hash) {
    gpu_pipeline *each = all->buckets[hash % COUNT_OF(all->buckets)];
    while (each && (each->hash != hash || memcmp(&each->variant, variant, sizeof *variant) != 0))
        each = each->next;
    if (each) {
        each->holders++;
        each->last_found = ++all->searches;
    }
    return each;
}

static bool is_idle(gpu *gpu, const gpu_pipeline *pipeline) {
    return pipeline->holders == 0 && stream_has_completed(gpu, pipeline->last_use);
}

static void move_to(gpu_pipelines *all, gpu_pipeline **link, gpu_pipeline **dropped) {
    gpu_pipeline *moved = *link;
    *link = moved->next;
    moved->next = *dropped;
    *dropped = moved;
    all->count--;
}

/* The link to the least recently used of those that no job holds, if they are too many. */
static gpu_pipeline **find_surplus(gpu_pipelines *all) {
    gpu_pipeline **oldest = NULL;
    size_t unheld = 0;
    for (size_t i = 0; i < COUNT_OF(all->buckets); i++)
        for (gpu_pipeline **link = &all->buckets[i]; *link; link = &(*link)->next)
            if ((*link)->holders == 0) {
                unheld++;
                oldest = oldest && (*oldest)->last_found < (*link)->last_found ? oldest : link;
            }
    return unheld > all->room ? oldest : NULL;
}

/* Returns those that make way for it, to be destroyed. */
static gpu_pipeline *keep(gpu *gpu, gpu_pipeline *made) {
    gpu_pipelines *all = &gpu->pipelines;
    gpu_pipeline **bucket = &all->buckets[made->hash % COUNT_OF(all->buckets)], *dropped = NULL;
    made->next = *bucket;
    *bucket = made;
    all->count++;
    bool is_missed = false;
    for (size_t i = 0; i < MIN(all->dropped_count, COUNT_OF(all->dropped)); i++)
        is_missed |= all->dropped[i] == made->hash;
    all->room += is_missed && all->room < PIPELINES_MOST_ROOM;
    for (gpu_pipeline **link; (link = find_surplus(all)) && is_idle(gpu, *link);) {
        all->dropped[all->dropped_count++ % COUNT_OF(all->dropped)] = (*link)->hash;
        move_to(all, link, &dropped);
    }
    return dropped;
}

/* Compiling takes up to seconds, so it holds no lock. Of two threads that race, one wins. */
static vkern_status make_and_hold(gpu *gpu, gpu_step *step, uint64_t hash) {
    gpu_pipelines *all = &gpu->pipelines;
    VkPipeline handle = VK_NULL_HANDLE;
    gpu_pipeline *made = malloc(sizeof *made);
    const vkern_status status = made ? pipeline_compile(gpu, step, &handle) : FAIL_HOST_MEMORY();
    if (status != VKERN_OK) {
        free(made);
        return status;
    }
    os_lock(&all->lock);
    *made = (gpu_pipeline){.hash = hash,
                           .handle = handle,
                           .holders = 1,
                           .last_found = ++all->searches,
                           .variant = step->variant};
    gpu_pipeline *rival = hold_if_kept(all, &step->variant, hash);
    gpu_pipeline *dropped = rival ? made : keep(gpu, made);
    step->pipeline = rival ? rival : made;
    os_unlock(&all->lock);
    destroy_all(gpu, dropped);
    return VKERN_OK;
}

vkern_status gpu_compile(gpu *gpu, gpu_job *job) {
    TRY(job->status);
    gpu_pipelines *all = &gpu->pipelines;
    for (gpu_step *step = job_steps(job); step < job_steps(job) + job->step_count; step++) {
        if (step->kind != GPU_STEP_DISPATCH || step->pipeline)
            continue;
        const uint64_t hash = hash_bytes(0, &step->variant, sizeof step->variant);
        os_lock(&all->lock);
        step->pipeline = hold_if_kept(all, &step->variant, hash);
        os_unlock(&all->lock);
        if (!step->pipeline)
            TRY(make_and_hold(gpu, step, hash));
    }
    return VKERN_OK;
}

void gpu_forget_shader(gpu *gpu, const gpu_shader *shader) {
    gpu_pipelines *all = &gpu->pipelines;
    os_lock(&all->lock);
    for (size_t i = 0; i < COUNT_OF(all->buckets); i++)
        for (gpu_pipeline *each = all->buckets[i]; each; each = each->next)
            if (each->variant.shader == shader)
                each->variant.shader = NULL;
    os_unlock(&all->lock);
}

vkern_status gpu_drop_idle_pipelines(gpu *gpu) {
    gpu_pipelines *all = &gpu->pipelines;
    gpu_pipeline *dropped = NULL;
    os_lock(&all->lock);
    for (size_t i = 0; i < COUNT_OF(all->buckets); i++)
        for (gpu_pipeline **link = &all->buckets[i]; *link;)
            if (is_idle(gpu, *link))
                move_to(all, link, &dropped);
            else
                link = &(*link)->next;
    os_unlock(&all->lock);
    if (!dropped)
        return VKERN_OK;
    destroy_all(gpu, dropped);
    /* Lavapipe frees them only after its next submission has signalled. A second one outlasts that.
     */
    for (int i = 0; i < 2; i++) {
        TRY(stream_enter(gpu));
        TRY(stream_leave(gpu, true));
    }
    return gpu_settle(gpu);
}
