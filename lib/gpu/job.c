#include "gpu/job.h"

#include "base/numbers.h"
#include "base/table.h"
#include "gpu/gpu.h"
#include "gpu/pace.h"
#include "gpu/pipeline.h"

static gpu_step *add_step(gpu_job *job, gpu_step_kind kind) {
    if (job->status == VKERN_OK)
        job->status =
            list_reserve(&job->steps, &job->capacity, job->step_count + 1, sizeof(gpu_step));
    if (job->status != VKERN_OK)
        return NULL;
    gpu_step *step = &job->steps[job->step_count++];
    step->kind = kind;
    step->pipeline = NULL;
    step->code = NULL;
    step->span_count = step->word_count = 0;
    step->has_sources = step->guards_loops = false;
    return step;
}

void job_dispatch(gpu_job *job, const gpu_dispatch *dispatch) {
    const int span_count = dispatch->input_count + dispatch->output_count;
    const size_t pushed_words =
        2 * (size_t)(span_count - dispatch->hooked.inputs - dispatch->hooked.outputs) +
        !dispatch->grid_y + dispatch->argument_bytes / 4;
    if (dispatch->groups > INT32_MAX || span_count > GPU_MAX_SPANS ||
        pushed_words > (dispatch->code ? GPU_MOST_PUSH_WORDS : GPU_PUSH_WORDS) ||
        dispatch->constant_bytes / 4 > GPU_MAX_CONSTANTS)
        job->status = FAIL(VKERN_ERROR_LIMIT, "a dispatch of %s is past the limits of a dispatch",
                           dispatch->shader->name);
    gpu_step *step = dispatch->groups > 0 ? add_step(job, GPU_STEP_DISPATCH) : NULL;
    if (!step)
        return;
    step->variant =
        (gpu_variant){.shader = dispatch->shader, .subgroup_size = dispatch->subgroup_size};
    memcpy(step->variant.constants, dispatch->constants, dispatch->constant_bytes);
    step->constant_count = (int)(dispatch->constant_bytes / 4);
    step->code = code_retain(dispatch->code);
    step->hooked = dispatch->hooked;
    step->variant.code_hash = step->code ? step->code->hash : 0;
    step->has_sources = dispatch->sources != NULL;
    if (step->has_sources)
        memcpy(step->sources, dispatch->sources, 4 * (size_t)dispatch->output_count);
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

gpu_span job_scratch(gpu_job *job, int64_t bytes) {
    gpu_span span = span_of((uint64_t)job->scratch_used, bytes);
    span.in_scratch = true;
    job->scratch_used += round_up(bytes, GPU_BUFFER_ALIGNMENT);
    job->scratch_bytes = MAX(job->scratch_bytes, job->scratch_used);
    return span;
}

gpu_span job_table(gpu_job *job, const uint32_t *words, int count) {
    const size_t end = job->table.count, padded = (size_t)round_up(count, GPU_VECTOR_BYTES / 4);
    if (job->status == VKERN_OK)
        job->status = LIST_RESERVE(&job->table, end + padded);
    if (job->status != VKERN_OK)
        return (gpu_span){0};
    uint32_t *added = job->table.items + end;
    memset(added, 0, 4 * padded);
    memcpy(added, words, 4 * (size_t)count);
    /* A replay pays for each word that it changes, and an optimizer's weights share one rule. */
    if (end < padded || memcmp(added - padded, added, 4 * padded) != 0)
        job->table.count += padded;
    const size_t first = job->table.count - padded;
    gpu_span span = span_of(4 * first, 4 * (int64_t)count);
    span.in_table = true;
    return span;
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

void job_barrier(gpu_job *job) {
    add_step(job, GPU_STEP_FENCE);
}

void job_fence(gpu_job *job) {
    job_barrier(job);
    job->scratch_used = 0;
}

void job_list_operands(gpu_job *job, const gpu_span *place, const gpu_span *spans, int input_count,
                       int output_count) {
    gpu_step *step = add_step(job, GPU_STEP_OPERANDS);
    if (!step)
        return;
    step->input_count = input_count;
    step->span_count = input_count + output_count;
    memcpy(step->spans, spans, (size_t)step->span_count * sizeof *spans);
    step->words[step->word_count++] = (uint32_t)(place->address / 4);
}

static bool steps_are_equal(const gpu_step *a, const gpu_step *b) {
    bool same = a->kind == b->kind && a->span_count == b->span_count &&
                a->word_count == b->word_count &&
                memcmp(a->words, b->words, 4 * (size_t)a->word_count) == 0;
    if (same && a->kind == GPU_STEP_DISPATCH)
        same = a->groups == b->groups && memcmp(&a->variant, &b->variant, sizeof a->variant) == 0;
    for (int i = 0; same && i < a->span_count; i++)
        same = a->spans[i].address == b->spans[i].address && a->spans[i].end == b->spans[i].end;
    return same;
}

bool jobs_have_same_commands(const gpu_job *a, const gpu_job *b) {
    bool same = a->step_count == b->step_count && a->table.count == b->table.count;
    for (size_t i = 0; same && i < a->step_count; i++)
        same = steps_are_equal(&a->steps[i], &b->steps[i]);
    return same;
}

uint64_t job_hash_of_pipelines(const gpu_job *job) {
    uint64_t hash = 0;
    for (size_t i = 0; i < job->step_count; i++)
        if (job->steps[i].kind == GPU_STEP_DISPATCH)
            hash = hash_bytes(hash, &job->steps[i].variant, sizeof job->steps[i].variant);
    return hash;
}

void job_let_go_of_pipelines(gpu_job *job) {
    for (size_t i = 0; i < job->step_count; i++) {
        if (job->steps[i].pipeline)
            job->steps[i].pipeline->holders--;
        job->steps[i].pipeline = NULL;
    }
}

void job_rewind(gpu_job *job, size_t step_count) {
    while (job->step_count > step_count)
        code_release(job->steps[--job->step_count].code);
}

void job_release(gpu_job *job) {
    job_let_go_of_pipelines(job);
    job_rewind(job, 0);
    free(job->steps);
    free(job->table.items);
    free(job->lookups.items);
    *job = (gpu_job){0};
}

vkern_status job_copy(const gpu_job *job, gpu_job *copy) {
    *copy = (gpu_job){.may_fault = job->may_fault,
                      .overwritten_count = job->overwritten_count,
                      .scratch_bytes = job->scratch_bytes};
    memcpy(copy->overwritten, job->overwritten, sizeof job->overwritten);
    TRY(list_reserve(&copy->steps, &copy->capacity, job->step_count, sizeof(gpu_step)));
    for (; copy->step_count < job->step_count; copy->step_count++) {
        copy->steps[copy->step_count] = job->steps[copy->step_count];
        code_retain(job->steps[copy->step_count].code);
        if (job->steps[copy->step_count].pipeline)
            job->steps[copy->step_count].pipeline->holders++;
    }
    for (size_t i = 0; i < job->table.count; i++)
        TRY(LIST_APPEND(&copy->table, job->table.items[i]));
    for (size_t i = 0; i < job->lookups.count; i++)
        TRY(LIST_APPEND(&copy->lookups, (gpu_job_lookup){.wanted = job->lookups.items[i].wanted}));
    return VKERN_OK;
}
