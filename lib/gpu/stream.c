/* The device's one ordered stream: ordering commands, deciding when to submit them, waiting. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include "os/process.h"
#include <math.h>

/* A submission costs as much as several tiny calls, so they go many at a time. After a wait the GPU
 * has nothing to do, so batches start short, and then double. Work that touches much memory goes at
 * once. */
enum { BATCH_DOUBLINGS = 3, FIRST_BATCH_COMMANDS = BATCH_MOST_COMMANDS >> BATCH_DOUBLINGS };
#define BATCH_BYTES (32 * MIB)

/* Waking from a blocking wait can take 0.1 ms, which matters until the work is much longer. */
#define POLL_SECONDS 1e-3

vkern_status stream_check_health(const gpu *gpu) {
    const int failure = gpu->stream.failure;
    if (failure == 0)
        return VKERN_OK;
    return FAIL(VKERN_ERROR_DEVICE, "%s stopped with %s; close the device and open it again",
                gpu->info.facts.name, vk_result_name((VkResult)failure));
}

vkern_status stream_check_fatal(gpu *gpu, VkResult result) {
    if (result < VK_SUCCESS)
        gpu->stream.failure = result;
    return stream_check_health(gpu);
}

vkern_status stream_check_wait(gpu *gpu, VkResult result, const char *call) {
    return result == VK_ERROR_DEVICE_LOST ? stream_check_fatal(gpu, result)
                                          : vk_check(result, call);
}

bool gpu_has_starved(const gpu *gpu) {
    const int failure = gpu->stream.failure;
    return failure == VK_ERROR_OUT_OF_HOST_MEMORY || failure == VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static void note_completed(gpu_stream *stream, uint64_t serial) {
    uint64_t known = stream->completed;
    while (known < serial && !atomic_compare_exchange_weak(&stream->completed, &known, serial))
        continue;
}

bool stream_has_completed(gpu *gpu, uint64_t serial) {
    gpu_stream *stream = &gpu->stream;
    if (stream->completed >= serial)
        return true;
    uint64_t reached = 0;
    const VkResult result =
        gpu->vk.GetSemaphoreCounterValue(gpu->device, stream->timeline, &reached);
    /* Some drivers set the semaphore of a lost device to its highest value. */
    if (result == VK_ERROR_DEVICE_LOST || (result == VK_SUCCESS && reached > stream->begun))
        stream->failure = VK_ERROR_DEVICE_LOST;
    else if (result == VK_SUCCESS)
        note_completed(stream, reached);
    return stream->completed >= serial;
}

static uint64_t nanoseconds_in(double seconds) {
    return seconds < 1e9 ? (uint64_t)(seconds * 1e9) : UINT64_MAX;
}

/* Gives up without a failure at the deadline, a time of os_now. */
static vkern_status wait_for_submitted(gpu *gpu, uint64_t serial, double deadline) {
    /* On a software device, polling would take a core from the work that it waits for. */
    const double stop_polling = os_now() + (gpu_is_software(&gpu->info) ? 0 : POLL_SECONDS);
    const VkSemaphoreWaitInfo wait = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                      .semaphoreCount = 1,
                                      .pSemaphores = &gpu->stream.timeline,
                                      .pValues = &serial};
    while (!stream_has_completed(gpu, serial)) {
        TRY(stream_check_health(gpu));
        const double now = os_now();
        if (now >= deadline)
            break;
        if (now < stop_polling)
            continue;
        const VkResult result =
            gpu->vk.WaitSemaphores(gpu->device, &wait, nanoseconds_in(deadline - now));
        TRY(stream_check_wait(gpu, result, "vkWaitSemaphores"));
        if (result == VK_SUCCESS && !stream_has_completed(gpu, serial) && !gpu->stream.failure)
            note_completed(&gpu->stream, serial); /* Only the look at its value has failed. */
    }
    return stream_check_health(gpu);
}

vkern_status stream_leave_if_failed(gpu *gpu, vkern_status status) {
    if (status != VKERN_OK)
        os_unlock(&gpu->stream.lock);
    return status;
}

vkern_status stream_enter(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    for (;;) {
        TRY(stream_check_health(gpu));
        os_lock(&stream->lock);
        if (stream->open)
            return VKERN_OK;
        const uint64_t next = stream->submitted + 1;
        const uint64_t slots_last_user = next > STREAM_BATCHES ? next - STREAM_BATCHES : 0;
        if (stream_has_completed(gpu, slots_last_user))
            return stream_leave_if_failed(gpu, batch_begin(gpu));
        os_unlock(&stream->lock);
        TRY(wait_for_submitted(gpu, slots_last_user, INFINITY));
    }
}

void stream_order(gpu *gpu, gpu_stage stage, const gpu_span *spans, int read_count,
                  int span_count) {
    static const struct {
        VkPipelineStageFlags stage;
        VkAccessFlags read, write;
    } masks[STAGE_COUNT] = {
        [STAGE_COMPUTE] = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
                           VK_ACCESS_SHADER_WRITE_BIT},
        [STAGE_TRANSFER] = {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
                            VK_ACCESS_TRANSFER_WRITE_BIT},
    };
    gpu_stream *stream = &gpu->stream;
    stream->open_commands++;
    for (int i = 0; i < span_count; i++)
        stream->open_bytes += spans[i].end - spans[i].begin;
    const unsigned awaited = hazards_enter(&stream->hazards, stage, spans, read_count, span_count);
    if (!awaited)
        return;

    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .dstAccessMask = masks[stage].read | masks[stage].write};
    VkPipelineStageFlags earlier = 0;
    for (int i = 0; i < STAGE_COUNT; i++)
        if (awaited >> i & 1) {
            earlier |= masks[i].stage;
            barrier.srcAccessMask |= masks[i].write;
        }
    gpu->vk.CmdPipelineBarrier(stream->open, earlier, masks[stage].stage, 0, 1, &barrier, 0, NULL,
                               0, NULL);
    stream->counters.barriers++;
}

bool stream_make_room(gpu *gpu, double work) {
    gpu_stream *stream = &gpu->stream;
    if (stream->open_work > 0 && stream->open_work + work > gpu->pace.submission_work &&
        batch_cut(gpu) != VKERN_OK)
        return false;
    stream->open_work += work;
    return true;
}

/* One that was cut is partly under way, and only its end signals the semaphore. */
static bool batch_is_full(const gpu_stream *stream) {
    const int most_commands = FIRST_BATCH_COMMANDS << stream->doublings;
    return stream->open_cuts > 0 || stream->open_bytes >= BATCH_BYTES ||
           stream->open_commands >= most_commands;
}

vkern_status stream_leave(gpu *gpu, bool submit) {
    gpu_stream *stream = &gpu->stream;
    const bool is_full = batch_is_full(stream);
    const vkern_status status = !stream->open       ? stream_check_health(gpu)
                                : submit || is_full ? batch_submit(gpu, NULL)
                                                    : VKERN_OK;
    stream->doublings = MIN(stream->doublings + is_full, BATCH_DOUBLINGS);
    os_unlock(&gpu->stream.lock);
    return status;
}

static vkern_status submit_through(gpu *gpu, uint64_t serial) {
    gpu_stream *stream = &gpu->stream;
    os_lock(&stream->lock);
    const vkern_status status = stream->open && serial > stream->submitted
                                    ? batch_submit(gpu, NULL)
                                    : stream_check_health(gpu);
    stream->doublings = 0;
    os_unlock(&stream->lock);
    return status;
}

vkern_status stream_wait_for(gpu *gpu, uint64_t serial) {
    TRY(submit_through(gpu, serial));
    return wait_for_submitted(gpu, serial, INFINITY);
}

vkern_status gpu_flush(gpu *gpu) {
    return submit_through(gpu, gpu->stream.begun);
}

vkern_status gpu_settle(gpu *gpu) {
    return stream_wait_for(gpu, gpu->stream.begun);
}

vkern_status gpu_wait(gpu *gpu) {
    TRY(gpu_settle(gpu));
    return gpu_report_faults(gpu);
}

vkern_status gpu_settle_for(gpu *gpu, double seconds, bool *is_done) {
    const uint64_t serial = gpu->stream.begun;
    *is_done = false;
    TRY(submit_through(gpu, serial));
    TRY(wait_for_submitted(gpu, serial, os_now() + fmax(seconds, 0)));
    *is_done = gpu->stream.completed >= serial;
    return VKERN_OK;
}

gpu_counters gpu_get_counters(gpu *gpu) {
    os_lock(&gpu->stream.lock);
    const gpu_counters counters = gpu->stream.counters;
    os_unlock(&gpu->stream.lock);
    return counters;
}
