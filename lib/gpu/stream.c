/* The device's one ordered stream: ordering commands, deciding when to submit them, waiting. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include "os/process.h"
#include <math.h>

/* A submission costs as much as several tiny calls, so they go many at a time. After a wait the GPU
 * has nothing to do, so batches start short, and then double. So does the memory that they touch,
 * until moving that takes the device longer than a submission takes the host. */
enum { BATCH_DOUBLINGS = 3, FIRST_BATCH_COMMANDS = BATCH_MOST_COMMANDS >> BATCH_DOUBLINGS };
#define FIRST_BATCH_BYTES (32 * MIB)
#define BATCH_BYTES_OF_A_PROCESSOR (2 * MIB)

vkern_status gpu_check_health(const gpu *gpu) {
    const int failure = gpu->stream.failure;
    if (failure == 0)
        return VKERN_OK;
    return FAIL(VKERN_ERROR_DEVICE, "%s stopped with %s; close the device and open it again",
                gpu->info.facts.name, vk_result_name((VkResult)failure));
}

vkern_status stream_check_fatal(gpu *gpu, VkResult result) {
    if (result < VK_SUCCESS)
        gpu->stream.failure = result;
    return gpu_check_health(gpu);
}

vkern_status stream_check_wait(gpu *gpu, VkResult result, const char *call) {
    return result == VK_ERROR_DEVICE_LOST ? stream_check_fatal(gpu, result)
                                          : vk_check(result, call);
}

bool gpu_has_starved(const gpu *gpu) {
    const int failure = gpu->stream.failure;
    return failure == VK_ERROR_OUT_OF_HOST_MEMORY || failure == VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

bool stream_has_completed(gpu *gpu, uint64_t serial) {
    return timeline_has_reached(gpu, &gpu->stream.timeline, serial);
}

uint64_t stream_last_conflict(gpu *gpu, hazard_range access) {
    const gpu_stream *stream = &gpu->stream;
    for (uint64_t serial = stream->timeline.begun; serial > stream->timeline.completed; serial--)
        if (usage_conflicts(&stream->slots[serial % STREAM_BATCHES].usage, access))
            return stream_has_completed(gpu, serial) ? 0 : serial;
    return 0;
}

uint64_t stream_find_conflict(gpu *gpu, hazard_range access) {
    os_lock(&gpu->stream.lock);
    const uint64_t serial = stream_last_conflict(gpu, access);
    os_unlock(&gpu->stream.lock);
    return serial;
}

vkern_status stream_leave_if_failed(gpu *gpu, vkern_status status) {
    if (status != VKERN_OK)
        os_unlock(&gpu->stream.lock);
    return status;
}

vkern_status stream_enter(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    for (;;) {
        TRY(gpu_check_health(gpu));
        os_lock(&stream->lock);
        if (stream->commands.open)
            return VKERN_OK;
        const uint64_t next = stream->submitted + 1;
        const uint64_t slots_last_user = next > STREAM_BATCHES ? next - STREAM_BATCHES : 0;
        if (stream_has_completed(gpu, slots_last_user))
            return stream_leave_if_failed(gpu, batch_begin(gpu));
        os_unlock(&stream->lock);
        TRY(timeline_wait(gpu, &gpu->stream.timeline, slots_last_user, INFINITY));
    }
}

/* One that was cut is partly under way, and only its end signals the semaphore. */
static bool batch_is_full(const gpu *gpu) {
    const gpu_stream *stream = &gpu->stream;
    const int64_t most_bytes = CLAMP(BATCH_BYTES_OF_A_PROCESSOR * gpu->info.processors,
                                     FIRST_BATCH_BYTES, FIRST_BATCH_BYTES << stream->doublings);
    const int most_commands = FIRST_BATCH_COMMANDS << stream->doublings;
    return stream->open_cuts > 0 || stream->commands.bytes >= (uint64_t)most_bytes ||
           stream->commands.count >= most_commands;
}

vkern_status stream_leave(gpu *gpu, bool submit) {
    gpu_stream *stream = &gpu->stream;
    const bool is_full = batch_is_full(gpu);
    const vkern_status status = !stream->commands.open ? gpu_check_health(gpu)
                                : submit || is_full    ? batch_submit(gpu, NULL)
                                                       : VKERN_OK;
    stream->doublings = MIN(stream->doublings + is_full, BATCH_DOUBLINGS);
    os_unlock(&gpu->stream.lock);
    return status;
}

static vkern_status submit_through(gpu *gpu, uint64_t serial, bool will_wait) {
    gpu_stream *stream = &gpu->stream;
    os_lock(&stream->lock);
    const vkern_status status = stream->commands.open && serial > stream->submitted
                                    ? batch_submit(gpu, NULL)
                                    : gpu_check_health(gpu);
    stream->doublings = will_wait ? 0 : stream->doublings;
    os_unlock(&stream->lock);
    return status;
}

vkern_status stream_wait_for(gpu *gpu, uint64_t serial) {
    TRY(submit_through(gpu, serial, true));
    return timeline_wait(gpu, &gpu->stream.timeline, serial, INFINITY);
}

void stream_outlast(gpu *gpu, uint64_t serial) {
    const saved_error before = error_save();
    if (stream_wait_for(gpu, serial) != VKERN_OK)
        stream_drain(gpu);
    error_restore(&before);
}

vkern_status gpu_flush(gpu *gpu) {
    return submit_through(gpu, gpu->stream.timeline.begun, false);
}

vkern_status gpu_settle(gpu *gpu) {
    return gpu_settle_for(gpu, INFINITY, &(bool){false});
}

vkern_status gpu_wait(gpu *gpu) {
    TRY(gpu_settle(gpu));
    return gpu_report_faults(gpu);
}

vkern_status gpu_settle_for(gpu *gpu, double seconds, bool *is_done) {
    gpu_timeline *batches = &gpu->stream.timeline, *copies = &gpu->copies.timeline;
    const uint64_t batch = batches->begun, copy = copies->begun;
    const double deadline = os_now() + fmax(seconds, 0);
    *is_done = false;
    TRY(submit_through(gpu, batch, true));
    TRY(timeline_wait(gpu, batches, batch, deadline));
    TRY(timeline_wait(gpu, copies, copy, deadline));
    *is_done = batches->completed >= batch && copies->completed >= copy;
    return VKERN_OK;
}

gpu_counters gpu_get_counters(gpu *gpu) {
    os_lock(&gpu->stream.lock);
    gpu_counters counters = gpu->stream.counters;
    counters.dispatches = gpu->stream.commands.dispatches;
    counters.barriers = gpu->stream.commands.barriers;
    os_unlock(&gpu->stream.lock);
    return counters;
}
