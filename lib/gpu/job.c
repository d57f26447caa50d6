#include "gpu/job.h"

#include "base/numbers.h"
#include "gpu/gpu.h"
#include "gpu/pace.h"
#include "gpu/pipeline.h"

static gpu_step *add_step(gpu_job *job, gpu_step_kind kind) {
    if (job->status == VKERN_OK && job->step_count >= GPU_INLINE_STEPS) {
        job->status =
            list_reserve(&job->many_steps, &job->capacity, job->step_count + 1, sizeof(gpu_step));
        if (job->status == VKERN_OK && job->step_count == GPU_INLINE_STEPS)
            memcpy(job->many_steps, job->few_steps, sizeof job->few_steps);
    }
    if (job->status != VKERN_OK)
        return NULL;
    gpu_step *step = &job_steps(job)[job->step_count++];
    step->kind = kind;
    step->pipeline = NULL;
    return step;
}

void job_dispatch(gpu_job *job, const gpu_dispatch *dispatch) {
    const int span_count = dispatch->input_count + dispatch->output_count;
    const size_t pushed_words =
        2 * (size_t)span_count + !dispatch->grid_y + dispatch->argument_bytes / 4;
    if (dispatch->groups > INT32_MAX || span_count > GPU_MAX_SPANS ||
        pushed_words > GPU_PUSH_WORDS || dispatch->constant_bytes / 4 > GPU_MAX_CONSTANTS)
        job->status = FAIL(VKERN_ERROR_LIMIT, "a dispatch of %s is past the limits of a dispatch",
                           dispatch->shader->name);
    gpu_step *step = dispatch->groups > 0 ? add_step(job, GPU_STEP_DISPATCH) : NULL;
    if (!step)
        return;
    step->variant =
        (gpu_variant){.shader = dispatch->shader, .subgroup_size = dispatch->subgroup_size};
    memcpy(step->variant.constants, dispatch->constants, dispatch->constant_bytes);
    step->constant_count = (int)(dispatch->constant_bytes / 4);
    step->linker = dispatch->linker;
    step->groups = (uint32_t)dispatch->groups;
    step->work = pace_work_of(dispatch);
    step->grid_y = dispatch->grid_y;
    step->grid_z = dispatch->grid_z;
    memcpy(step->spans, dispatch->spans, (size_t)span_count * sizeof(gpu_span));
    for (int i = 0; i < span_count; i++)
        job->may_fault |= dispatch->spans[i].is_fault_record;
    step->input_count = dispatch->input_count;
    step->span_count = span_count;
    memcpy(step->words, dispatch->arguments, dispatch->argument_bytes);
    step->word_count = (int)(dispatch->argument_bytes / 4);
    step->guards_loops = dispatch->guards_loops;
    job->may_fault |= step->guards_loops;
    if (step->guards_loops && step_guard_place(step) + 2 > GPU_PUSH_WORDS)
        job->status = FAIL(VKERN_ERROR_LIMIT,
                           "on this driver, which caps loops, a shader with loops has at most %d "
                           "bytes of push constants",
                           4 * (GPU_PUSH_WORDS - 2));
}

static gpu_span scratch_span(uint64_t offset, int64_t bytes) {
    gpu_span span = span_of(offset, bytes);
    span.in_scratch = true;
    return span;
}

gpu_span job_scratch(gpu_job *job, int64_t bytes) {
    const gpu_span span = scratch_span((uint64_t)job->scratch_used, bytes);
    job->scratch_used += round_up(bytes, GPU_BUFFER_ALIGNMENT);
    job->scratch_bytes = MAX(job->scratch_bytes, job->scratch_used);
    return span;
}

gpu_span job_table(gpu_job *job, const uint32_t *words, int count) {
    const gpu_span table = job_scratch(job, 4 * (int64_t)count);
    for (int first = 0; first < count; first += GPU_PUSH_WORDS) {
        gpu_step *step = add_step(job, GPU_STEP_TABLE);
        if (!step)
            break;
        step->word_count = MIN(count - first, GPU_PUSH_WORDS);
        memcpy(step->words, words + first, 4 * (size_t)step->word_count);
        step->spans[0] =
            scratch_span(table.address + 4 * (uint64_t)first, 4 * (int64_t)step->word_count);
        step->span_count = 1;
    }
    return table;
}

gpu_span job_lookup(gpu_job *job, const gpu_lookup *wanted) {
    if (wanted->bytes == 0 || job->status != VKERN_OK)
        return (gpu_span){0};
    size_t place = 0;
    while (place < job->lookups.count &&
           !lookups_are_equal(&job->lookups.items[place].wanted, wanted))
        place++;
    if (place == job->lookups.count)
        job->status = LIST_APPEND(&job->lookups, (gpu_job_lookup){.wanted = *wanted});
    gpu_span span = span_of(0, wanted->bytes);
    span.lookup = (uint16_t)(place + 1);
    return span;
}

void job_fence(gpu_job *job) {
    add_step(job, GPU_STEP_FENCE);
    job->scratch_used = 0;
}

static void add_holders(gpu_job *job, long change) {
    const gpu_step *steps = job_steps(job);
    for (size_t i = 0; i < job->step_count; i++)
        if (steps[i].pipeline)
            steps[i].pipeline->holders += change;
}

void job_release(gpu_job *job) {
    add_holders(job, -1);
    free(job->many_steps);
    job->many_steps = NULL;
    job->step_count = job->capacity = 0;
    free(job->lookups.items);
    memset(&job->lookups, 0, sizeof job->lookups);
}

vkern_status job_copy(const gpu_job *job, gpu_job *copy) {
    *copy = *job;
    copy->many_steps = NULL;
    copy->step_count = copy->capacity = 0;
    memset(&copy->lookups, 0, sizeof copy->lookups);
    if (job->many_steps) {
        TRY(list_reserve(&copy->many_steps, &copy->capacity, job->step_count, sizeof(gpu_step)));
        memcpy(copy->many_steps, job->many_steps, job->step_count * sizeof(gpu_step));
    }
    copy->step_count = job->step_count;
    add_holders(copy, 1);
    for (size_t i = 0; i < job->lookups.count; i++)
        TRY(LIST_APPEND(&copy->lookups, (gpu_job_lookup){.wanted = job->lookups.items[i].wanted}));
    return VKERN_OK;
}
