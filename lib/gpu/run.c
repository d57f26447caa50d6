/* Putting a job in the stream. */
#include "gpu/internal.h"

/* The job's table follows its scratch memory. */
static vkern_status record_job(gpu *gpu, const gpu_job *job, const gpu_buffer *scratch,
                               VkQueryPool timestamps) {
    gpu_commands *commands = &gpu->stream.commands;
    job_places places = {scratch->address, scratch->address + (uint64_t)job->scratch_bytes, 0};
    TRY(stream_enter(gpu));
    TRY(stream_leave_if_failed(gpu, mappings_check_job(gpu, job)));
    TRY(stream_leave_if_failed(gpu, faults_reserve_for_jobs(gpu, job, 1)));
    faults_log_job(gpu, job, &places);
    if (timestamps)
        record_timestamp(gpu, timestamps, 0);
    if (job->table.count > 0) {
        job_fill_table(job, &places);
        commands_update(gpu, commands, scratch, places.table, job->table.items, job->table.count);
    }
    commands_add_job(gpu, commands, job, &places);
    if (timestamps && commands->open)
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
    TRY(gpu_allocate(gpu, job->scratch_bytes + 4 * (int64_t)job->table.count, &scratch));
    const vkern_status status = job->lookups.count > 0
                                    ? record_with_lookups(gpu, job, &scratch, timestamps)
                                    : record_job(gpu, job, &scratch, timestamps);
    gpu_free(gpu, &scratch);
    return status;
}

vkern_status gpu_run(gpu *gpu, gpu_job *job) {
    return run_job(gpu, job, VK_NULL_HANDLE);
}
