/* Turning a job into commands. */
#include "gpu/internal.h"

#include "base/numbers.h"

static gpu_span resolved(gpu_span span, const gpu_job *job, const gpu_buffer *scratch) {
    const uint64_t base = span.in_scratch ? scratch->address
                          : span.lookup   ? job->lookups.items[span.lookup - 1].kept->buffer.address
                                          : 0;
    return (gpu_span){
        .address = span.address + base, .begin = span.begin + base, .end = span.end + base};
}

/* Returns the number of words. */
static uint32_t gather_push_constants(gpu *gpu, const gpu_step *step, const gpu_span *spans,
                                      uint32_t push[GPU_PUSH_WORDS]) {
    uint32_t count = 0;
    for (int i = 0; i < step->span_count; i++) {
        const uint64_t address =
            step->spans[i].is_fault_record ? gpu->faults.open_record : spans[i].address;
        push[count++] = (uint32_t)address;
        push[count++] = (uint32_t)(address >> 32);
    }
    if (!step->grid_y)
        push[count++] = 0; /* the first workgroup */
    memcpy(push + count, step->words, 4 * (size_t)step->word_count);
    if (!step->guards_loops)
        return count + (uint32_t)step->word_count;
    count = (uint32_t)step_guard_place(step);
    push[count++] = (uint32_t)gpu->faults.open_record;
    push[count++] = (uint32_t)(gpu->faults.open_record >> 32);
    return count;
}

static void bind(gpu *gpu, const gpu_step *step, const uint32_t *push, uint32_t count) {
    gpu_stream *stream = &gpu->stream;
    /* A command buffer's first dispatch defines all words: a shader may declare more than it reads.
     */
    count = stream->bound ? count : GPU_PUSH_WORDS;
    VkPipeline pipeline = step->pipeline->handle;
    if (pipeline != stream->bound) {
        gpu->vk.CmdBindPipeline(stream->open, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        /* The job's letting go publishes it. */
        atomic_store_explicit(&step->pipeline->last_use, stream->timeline.begun,
                              memory_order_relaxed);
    }
    stream->bound = pipeline;
    gpu->vk.CmdPushConstants(stream->open, gpu->pipelines.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             4 * count, push);
}

static void record_dispatch(gpu *gpu, const gpu_job *job, const gpu_step *step,
                            const gpu_buffer *scratch) {
    gpu_stream *stream = &gpu->stream;
    gpu_span spans[GPU_MAX_SPANS];
    for (int i = 0; i < step->span_count; i++)
        spans[i] = resolved(step->spans[i], job, scratch);
    if (gpu->faults.is_logging)
        faults_log_dispatch(gpu, step, spans);
    uint32_t push[GPU_PUSH_WORDS] = {0};
    const uint32_t pushed = gather_push_constants(gpu, step, spans, push);

    /* One barrier serves all pieces, since it reaches into later submissions. vkCmdDispatchBase
     * would spare the push constant, but pieces made with it came out wrong on an H200. */
    stream_order(gpu, STAGE_COMPUTE, spans, step->input_count, step->span_count);
    const uint32_t piece = pace_piece_of(&gpu->pace, &gpu->info, step);
    for (uint32_t first = 0; first < step->groups; first += piece) {
        const uint32_t groups = MIN(piece, step->groups - first);
        if (!stream_make_room(gpu, step->work * groups / step->groups))
            return;
        if (first > 0)
            push[2 * (size_t)step->span_count] = first;
        bind(gpu, step, push, pushed);
        gpu->vk.CmdDispatch(stream->open, groups, MAX(step->grid_y, 1), MAX(step->grid_z, 1));
    }
    stream->counters.dispatches++;
}

static void record_table(gpu *gpu, const gpu_job *job, const gpu_step *step,
                         const gpu_buffer *scratch) {
    const gpu_span span = resolved(step->spans[0], job, scratch);
    stream_order(gpu, STAGE_TRANSFER, &span, 0, 1);
    gpu->vk.CmdUpdateBuffer(gpu->stream.open, scratch->block->buffer,
                            span.begin - scratch->block->address, span.end - span.begin,
                            step->words);
}

static vkern_status record_job(gpu *gpu, gpu_job *job, const gpu_buffer *scratch,
                               VkQueryPool timestamps) {
    TRY(stream_enter(gpu));
    TRY(stream_leave_if_failed(gpu, mappings_check_job(gpu, job)));
    TRY(stream_leave_if_failed(gpu, faults_begin_job(gpu, job)));
    if (timestamps)
        record_timestamp(gpu, timestamps, 0);
    const gpu_step *steps = job_steps(job);
    for (size_t i = 0; i < job->step_count && gpu->stream.open; i++) {
        if (steps[i].kind == GPU_STEP_DISPATCH)
            record_dispatch(gpu, job, &steps[i], scratch);
        else if (steps[i].kind == GPU_STEP_TABLE)
            record_table(gpu, job, &steps[i], scratch);
        else
            hazards_fence(&gpu->stream.hazards);
    }
    if (timestamps && gpu->stream.open)
        record_timestamp(gpu, timestamps, 1);
    return stream_leave(gpu, timestamps != VK_NULL_HANDLE);
}

static vkern_status record_with_lookups(gpu *gpu, gpu_job *job, const gpu_buffer *scratch,
                                        VkQueryPool timestamps) {
    TRY(gpu_hold_lookups(gpu, job));
    const vkern_status status = record_job(gpu, job, scratch, timestamps);
    gpu_let_go_of_lookups(gpu, job);
    return status;
}

/* Tables may take long to compute, so a lack of scratch memory shows first. */
vkern_status run_job(gpu *gpu, gpu_job *job, VkQueryPool timestamps) {
    TRY(gpu_compile(gpu, job));
    gpu_buffer scratch;
    TRY(gpu_allocate(gpu, job->scratch_bytes, &scratch));
    const vkern_status status =
        (job->lookups.count > 0 ? record_with_lookups : record_job)(gpu, job, &scratch, timestamps);
    gpu_free(gpu, &scratch);
    return status;
}

vkern_status run_prepared(gpu *gpu, gpu_job *job, const gpu_buffer *scratch) {
    TRY(record_job(gpu, job, scratch, VK_NULL_HANDLE));
    if (job->scratch_bytes > 0)
        faults_log_free(gpu, scratch);
    if (gpu_is_capturing(gpu))
        recordings_capture_job(gpu, job);
    return VKERN_OK;
}

vkern_status gpu_run(gpu *gpu, gpu_job *job) {
    if (!gpu_is_capturing(gpu))
        return run_job(gpu, job, VK_NULL_HANDLE);
    /* Each replay takes its own scratch memory and tables. */
    const uint64_t capture = gpu_capture_swap(0);
    const vkern_status status = run_job(gpu, job, VK_NULL_HANDLE);
    gpu_capture_swap(capture);
    if (status == VKERN_OK)
        recordings_capture_job(gpu, job);
    return status;
}
