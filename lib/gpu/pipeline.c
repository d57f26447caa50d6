/* The pipelines that a device keeps: one for each shader and set of constants, made on first use.
 *
 * Each takes up to megabytes of the driver's memory, so of those that no job holds, only the most
 * recently used stay. A program that comes back for one that has gone earns room for one more. So a
 * loop stops compiling after its second turn, and a program of ever new shapes stays small. */
#include "gpu/internal.h"

#include "base/numbers.h"

vkern_status pipelines_create(gpu *gpu) {
    const VkPushConstantRange push = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                      .size = 4 * (uint32_t)gpu_push_words(&gpu->info)};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &push};
    VkPipelineLayout layout = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreatePipelineLayout, gpu->device, &info, NULL, &layout));
    gpu->pipelines.layout = layout;
    gpu->pipelines.room = PIPELINES_FIRST_ROOM;
    return VKERN_OK;
}

static void destroy_all(gpu *gpu, gpu_pipeline *first) {
    for (gpu_pipeline *each = first, *next; each; each = next) {
        next = each->next;
        gpu->vk.DestroyPipeline(gpu->device, each->handle, NULL);
        code_release(each->code);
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

static uint64_t hash_of(const gpu_step *step) {
    return hash_bytes(0, &step->variant, sizeof step->variant);
}

/* These need the lock. */

static bool serves(const gpu_pipeline *pipeline, const gpu_step *step) {
    return memcmp(&pipeline->variant, &step->variant, sizeof step->variant) == 0 &&
           codes_are_equal(pipeline->code, step->code);
}

static gpu_pipeline *hold_if_kept(gpu_pipelines *all, const gpu_step *step, uint64_t hash) {
    gpu_pipeline *each = all->buckets[hash % COUNT_OF(all->buckets)];
    while (each && (each->hash != hash || !serves(each, step)))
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
    all->made++;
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

/* Compiling takes up to seconds, so it holds no lock. Of two threads that race, one wins. With
 * `spills`, one that is known to have some is only counted there. */
static vkern_status make_and_hold(gpu *gpu, gpu_step *step, int32_t *spills) {
    gpu_pipelines *all = &gpu->pipelines;
    gpu_pipeline *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    *made = (gpu_pipeline){.hash = hash_of(step), .holders = 1, .variant = step->variant};
    const vkern_status status =
        pipeline_compile(gpu, step, spills != NULL, &made->handle, &made->statistics);
    if (spills)
        *spills = made->statistics.spills;
    if (status != VKERN_OK || !made->handle) {
        free(made);
        return status;
    }
    made->code = code_retain(step->code);
    os_lock(&all->lock);
    made->last_found = ++all->searches;
    gpu_pipeline *rival = hold_if_kept(all, step, made->hash);
    gpu_pipeline *dropped = rival ? made : keep(gpu, made);
    step->pipeline = rival ? rival : made;
    os_unlock(&all->lock);
    destroy_all(gpu, dropped);
    return VKERN_OK;
}

/* False if the step needs a pipeline that is yet to be made. */
static bool hold_if_made(gpu_pipelines *all, gpu_step *step) {
    if (step->kind != GPU_STEP_DISPATCH || step->pipeline)
        return true;
    const uint64_t hash = hash_of(step);
    os_lock(&all->lock);
    step->pipeline = hold_if_kept(all, step, hash);
    os_unlock(&all->lock);
    return step->pipeline != NULL;
}

vkern_status gpu_compile(gpu *gpu, gpu_job *job) {
    TRY(job->status);
    for (gpu_step *step = job->steps; step < job->steps + job->step_count; step++)
        if (!hold_if_made(&gpu->pipelines, step))
            TRY(make_and_hold(gpu, step, NULL));
    return VKERN_OK;
}

enum { MOST_AT_ONCE = 128 };

typedef struct compilation {
    gpu *gpu;
    size_t count;
    gpu_step *steps[MOST_AT_ONCE];
    atomic_flag has_failed;
    vkern_status status; /* of the first that fails */
    saved_error error;
} compilation;

static void compile_one(void *context, size_t index) {
    compilation *all = context;
    const vkern_status status = make_and_hold(all->gpu, all->steps[index], &(int32_t){0});
    if (status != VKERN_OK && !atomic_flag_test_and_set(&all->has_failed)) {
        all->status = status;
        all->error = error_save();
    }
}

static void list_missing(compilation *all, gpu_job *job) {
    for (size_t i = 0; i < job->step_count && all->count < MOST_AT_ONCE; i++) {
        gpu_step *step = &job->steps[i];
        bool is_new = !hold_if_made(&all->gpu->pipelines, step);
        for (size_t other = 0; other < all->count && is_new; other++)
            is_new = memcmp(&all->steps[other]->variant, &step->variant, sizeof step->variant) != 0;
        if (is_new)
            all->steps[all->count++] = step;
    }
}

vkern_status gpu_compile_ahead(gpu *gpu, gpu_job *jobs, size_t count) {
    compilation all = {.gpu = gpu, .has_failed = ATOMIC_FLAG_INIT};
    for (size_t i = 0; i < count; i++)
        list_missing(&all, &jobs[i]);
    if (all.count > 1)
        os_parallel_for(all.count, compile_one, NULL, &all);
    if (all.status != VKERN_OK)
        error_restore(&all.error);
    return all.status;
}

vkern_status gpu_count_spills(gpu *gpu, gpu_job *job, int32_t *spills) {
    *spills = 0;
    TRY(job->status);
    TRY(gpu_compile_ahead(gpu, job, 1));
    for (gpu_step *step = job->steps; step < job->steps + job->step_count; step++) {
        int32_t own = 0;
        if (!hold_if_made(&gpu->pipelines, step))
            TRY(make_and_hold(gpu, step, &own));
        *spills = MAX(*spills, step->pipeline ? step->pipeline->statistics.spills : own);
    }
    return VKERN_OK;
}

uint64_t gpu_pipelines_made(const gpu *gpu) {
    return atomic_load_explicit(&gpu->pipelines.made, memory_order_relaxed);
}

const gpu_statistics *gpu_statistics_of(const gpu_step *step) {
    return &step->pipeline->statistics;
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
