/* Timestamps, or the host's clock on a queue that has none. */
#include "gpu/internal.h"

#include "os/process.h"

struct gpu_timer {
    gpu *gpu;
    VkQueryPool timestamps;
    uint64_t last_use;
    double host_marks[2];
    int marks_made;
};

vkern_status gpu_timer_create(gpu *gpu, gpu_timer **timer) {
    gpu_timer *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->gpu = gpu;
    const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = 2};
    const vkern_status status =
        gpu->timestamp_bits == 0
            ? VKERN_OK
            : VK_CALL(gpu->vk, CreateQueryPool, gpu->device, &info, NULL, &made->timestamps);
    if (status == VKERN_OK)
        *timer = made;
    else
        free(made);
    return status;
}

void gpu_timer_destroy(gpu_timer *timer) {
    if (!timer)
        return;
    gpu *gpu = timer->gpu;
    stream_outlast(gpu, timer->last_use);
    gpu->vk.DestroyQueryPool(gpu->device, timer->timestamps, NULL);
    free(timer);
}

void record_timestamp(gpu *gpu, VkQueryPool timestamps, uint32_t query) {
    VkCommandBuffer commands = gpu->stream.commands.open;
    gpu->vk.CmdResetQueryPool(commands, timestamps, query, 1);
    /* Work after the first mark must not get a head start beside the work before it. */
    if (query == 0)
        gpu->vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                   VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 0,
                                   NULL);
    gpu->vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, query);
}

static vkern_status mark(gpu_timer *timer, uint32_t query) {
    gpu *gpu = timer->gpu;
    if (timer->timestamps) {
        TRY(stream_enter(gpu));
        record_timestamp(gpu, timer->timestamps, query);
        timer->last_use = gpu->stream.timeline.begun;
        TRY(stream_leave(gpu, query == 1));
    } else {
        TRY(gpu_settle(gpu));
        timer->host_marks[query] = os_now();
    }
    timer->marks_made = (int)query + 1;
    return VKERN_OK;
}

vkern_status gpu_timer_start(gpu_timer *timer) {
    return mark(timer, 0);
}

vkern_status gpu_timer_stop(gpu_timer *timer) {
    if (timer->marks_made != 1)
        return FAIL(VKERN_ERROR_ARGUMENT, "the timer is not running");
    return mark(timer, 1);
}

vkern_status gpu_timer_run(gpu_timer *timer, gpu_job *job) {
    gpu *gpu = timer->gpu;
    if (!timer->timestamps) {
        TRY(gpu_timer_start(timer));
        TRY(gpu_run(gpu, job));
        return gpu_timer_stop(timer);
    }
    TRY(run_job(gpu, job, timer->timestamps));
    timer->last_use = gpu->stream.timeline.begun;
    timer->marks_made = 2;
    return VKERN_OK;
}

vkern_status gpu_timer_read(gpu_timer *timer, double *seconds) {
    gpu *gpu = timer->gpu;
    if (timer->marks_made != 2)
        return FAIL(VKERN_ERROR_ARGUMENT, "the timer has not been started and stopped");
    if (!timer->timestamps) {
        *seconds = timer->host_marks[1] - timer->host_marks[0];
        return VKERN_OK;
    }
    TRY(stream_wait_for(gpu, timer->last_use));
    uint64_t ticks[2] = {0};
    const VkResult result = gpu->vk.GetQueryPoolResults(
        gpu->device, timer->timestamps, 0, 2, sizeof ticks, ticks, sizeof ticks[0],
        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    TRY(stream_check_wait(gpu, result, "vkGetQueryPoolResults"));
    const uint64_t valid = UINT64_MAX >> (64 - gpu->timestamp_bits);
    *seconds = (double)((ticks[1] - ticks[0]) & valid) * gpu->timestamp_seconds;
    return VKERN_OK;
}
