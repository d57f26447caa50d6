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

static void record_dispatch(gpu *gpu, const gpu_job *job, const gpu_step *step,
                            const gpu_buffer *scratch) {
    gpu_stream *stream = &gpu->stream;
    gpu_span spans[GPU_MAX_SPANS];
    uint32_t push[GPU_PUSH_WORDS] = {0};
    size_t pushed = 0;
    for (int i = 0; i < step->span_count; i++) {
        spans[i] = resolved(step->spans[i], job, scratch);
        if (step->spans[i].is_fault_record)
            spans[i].address = faults_open_record(gpu);
        push[pushed++] = (uint32_t)spans[i].address;
        push[pushed++] = (uint32_t)(spans[i].address >> 32);
    }
    if (!step->grid_y)
        push[pushed++] = step->groups;
    memcpy(push + pushed, step->words, 4 * (size_t)step->word_count);
    /* A batch's first dispatch defines all words, since a shader may declare more than it reads. */
    pushed = stream->bound ? pushed + (size_t)step->word_count : GPU_PUSH_WORDS;

    stream_order(gpu, STAGE_COMPUTE, spans, step->input_count, step->span_count);
    VkPipeline pipeline = *(const VkPipeline *)step->pipeline;
    if (pipeline != stream->bound)
        gpu->vk.CmdBindPipeline(stream->open, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    stream->bound = pipeline;
    gpu->vk.CmdPushConstants(stream->open, gpu->pipelines.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             4 * (uint32_t)pushed, push);
    /* Groups past one axis's limit go in rows. The shader skips those that pad the last row. */
    const int64_t rows = ceil_div(step->groups, gpu->info.max_groups_per_axis);
    if (step->grid_y)
        gpu->vk.CmdDispatch(stream->open, step->groups, step->grid_y, step->grid_z);
    else
        gpu->vk.CmdDispatch(stream->open, (uint32_t)ceil_div(step->groups, rows), (uint32_t)rows,
                            1);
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
    if (timestamps)
        record_timestamp(gpu, timestamps, 0);
    const gpu_step *steps = job_steps(job);
    for (size_t i = 0; i < job->step_count; i++) {
        if (steps[i].kind == GPU_STEP_DISPATCH)
            record_dispatch(gpu, job, &steps[i], scratch);
        else if (steps[i].kind == GPU_STEP_TABLE)
            record_table(gpu, job, &steps[i], scratch);
        else
            hazards_fence(&gpu->stream.hazards);
    }
    if (timestamps)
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
