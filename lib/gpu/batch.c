/* The stream's command buffers and its queue. */
#include "gpu/internal.h"

vkern_status command_buffer_create(gpu *gpu, VkCommandPool pool, VkCommandBuffer *commands) {
    const VkCommandBufferAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              .commandPool = pool,
                                              .commandBufferCount = 1};
    VkCommandBuffer made = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, AllocateCommandBuffers, gpu->device, &info, &made));
    *commands = made;
    return VKERN_OK;
}

vkern_status command_buffer_begin(gpu *gpu, VkCommandBuffer commands) {
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    return VK_CALL(gpu->vk, BeginCommandBuffer, commands, &begin);
}

static vkern_status add_buffer(gpu *gpu, batch_slot *slot) {
    TRY(LIST_RESERVE(&slot->buffers, slot->buffers.count + 1));
    TRY(command_buffer_create(gpu, slot->pool, &slot->buffers.items[slot->buffers.count]));
    slot->buffers.count++;
    return VKERN_OK;
}

vkern_status stream_create(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    stream->commands.cut = batch_cut;
    stream->queue = gpu->imported.queue;
    if (!stream->queue)
        gpu->vk.GetDeviceQueue(gpu->device, gpu->queue_family, 0, &stream->queue);
    TRY(timeline_create(gpu, &stream->timeline));
    const VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = gpu->queue_family};
    for (int i = 0; i < STREAM_BATCHES; i++) {
        VkCommandPool pool = VK_NULL_HANDLE;
        TRY(VK_CALL(gpu->vk, CreateCommandPool, gpu->device, &info, NULL, &pool));
        stream->slots[i].pool = pool;
        TRY(add_buffer(gpu, &stream->slots[i]));
    }
    return VKERN_OK;
}

void stream_destroy(gpu *gpu) {
    for (int i = 0; i < STREAM_BATCHES; i++) {
        gpu->vk.DestroyCommandPool(gpu->device, gpu->stream.slots[i].pool, NULL);
        free(gpu->stream.slots[i].buffers.items);
    }
    gpu->vk.DestroySemaphore(gpu->device, gpu->stream.timeline.semaphore, NULL);
}

/* NULL waits for the queue instead. */
static VkResult use_queue(gpu *gpu, const VkSubmitInfo *submit) {
    const vkern_vulkan_context *imported = &gpu->imported;
    /* Several of our devices may have imported one queue. */
    static os_mutex imported_queues_lock = OS_MUTEX_INIT;
    const bool is_unguarded = imported->device && !imported->lock_queue;
    if (is_unguarded)
        os_lock(&imported_queues_lock);
    if (imported->lock_queue)
        imported->lock_queue(imported->lock_context);
    const VkResult result = submit
                                ? gpu->vk.QueueSubmit(gpu->stream.queue, 1, submit, VK_NULL_HANDLE)
                                : gpu->vk.QueueWaitIdle(gpu->stream.queue);
    if (imported->unlock_queue)
        imported->unlock_queue(imported->lock_context);
    if (is_unguarded)
        os_unlock(&imported_queues_lock);
    return result;
}

void stream_drain(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    os_lock(&stream->lock);
    const VkSemaphoreWaitInfo wait = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                      .semaphoreCount = 1,
                                      .pSemaphores = &stream->timeline.semaphore,
                                      .pValues = &stream->submitted};
    /* A program's queue may never be idle. But after a failure, the first pieces of a batch may be
     * under way with no signal to follow them. */
    const bool is_drained = gpu->imported.device && !stream->failure &&
                            (stream->submitted == 0 ||
                             gpu->vk.WaitSemaphores(gpu->device, &wait, UINT64_MAX) == VK_SUCCESS);
    if (!is_drained)
        use_queue(gpu, NULL);
    os_unlock(&stream->lock);
}

static vkern_status open_buffer(gpu *gpu, batch_slot *slot, size_t cuts) {
    if (cuts == slot->buffers.count)
        TRY(add_buffer(gpu, slot));
    TRY(command_buffer_begin(gpu, slot->buffers.items[cuts]));
    gpu_stream *stream = &gpu->stream;
    stream->commands.open = slot->buffers.items[cuts];
    stream->open_cuts = cuts;
    stream->commands.work = 0;
    stream->commands.bound = VK_NULL_HANDLE;
    return VKERN_OK;
}

vkern_status batch_begin(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    const uint64_t serial = stream->submitted + 1;
    batch_slot *slot = &stream->slots[serial % STREAM_BATCHES];
    TRY(gpu_check_health(gpu));
    TRY(VK_CALL(gpu->vk, ResetCommandPool, gpu->device, slot->pool, 0));
    TRY(open_buffer(gpu, slot, 0));
    /* Once the host has seen all batches end, the next submission is a barrier in itself. */
    if (stream->timeline.completed == stream->submitted)
        hazards_clear(&stream->commands.hazards);
    faults_collect(gpu);
    usage_clear(&slot->usage);
    stream->commands.usage = &slot->usage;
    stream->commands.serial = serial;
    stream->commands.count = 0;
    stream->commands.bytes = 0;
    stream->timeline.begun = serial;
    return VKERN_OK;
}

/* It signals the batch's serial if it is the last part. Only a program's device has meetings, and
 * only our own has a copy queue, so there is at most one thing to wait for. */
static vkern_status submit_buffer(gpu *gpu, bool is_last, const gpu_meeting *meeting) {
    gpu_stream *stream = &gpu->stream;
    gpu_copy_queue *copies = &gpu->copies;
    const gpu_meeting copy = {copies->timeline.semaphore, copies->timeline.begun, .is_wait = true};
    meeting = copies->awaited < copy.value ? &copy : meeting;
    copies->awaited = copy.value;
    VkCommandBuffer commands = stream->commands.open;
    stream->commands.open = VK_NULL_HANDLE;
    TRY(stream_check_fatal(gpu, gpu->vk.EndCommandBuffer(commands)));

    const VkSemaphore semaphores[] = {stream->timeline.semaphore,
                                      meeting ? meeting->semaphore : VK_NULL_HANDLE};
    const uint64_t values[] = {stream->timeline.begun, meeting ? meeting->value : 0};
    const uint32_t waits = meeting && meeting->is_wait, signals = is_last + (meeting && !waits);
    const VkPipelineStageFlags held_back = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo timelines = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = waits,
        .pWaitSemaphoreValues = values + 1,
        .signalSemaphoreValueCount = signals,
        .pSignalSemaphoreValues = values};
    const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                 .pNext = &timelines,
                                 .waitSemaphoreCount = waits,
                                 .pWaitSemaphores = semaphores + 1,
                                 .pWaitDstStageMask = &held_back,
                                 .commandBufferCount = 1,
                                 .pCommandBuffers = &commands,
                                 .signalSemaphoreCount = signals,
                                 .pSignalSemaphores = semaphores};
    TRY(stream_check_fatal(gpu, use_queue(gpu, &submit)));
    stream->counters.submissions++;
    return VKERN_OK;
}

vkern_status batch_cut(gpu *gpu, gpu_commands *commands) {
    (void)commands;
    gpu_stream *stream = &gpu->stream;
    TRY(submit_buffer(gpu, false, NULL));
    const vkern_status status = open_buffer(
        gpu, &stream->slots[stream->timeline.begun % STREAM_BATCHES], stream->open_cuts + 1);
    return stream_check_fatal(gpu, status == VKERN_OK ? VK_SUCCESS
                                   : status == VKERN_ERROR_OUT_OF_MEMORY
                                       ? VK_ERROR_OUT_OF_HOST_MEMORY
                                       : VK_ERROR_UNKNOWN);
}

static void show_writes_to_host(gpu *gpu) {
    const VkMemoryBarrier for_host = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT};
    gpu->vk.CmdPipelineBarrier(gpu->stream.commands.open,
                               VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT |
                                   VK_PIPELINE_STAGE_TRANSFER_BIT,
                               VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &for_host, 0, NULL, 0, NULL);
}

vkern_status batch_submit(gpu *gpu, const gpu_meeting *meeting) {
    gpu_stream *stream = &gpu->stream;
    /* The host reads arrays where it shares them, and fault records everywhere. */
    if (gpu->shares_memory || gpu->faults.last_serial == stream->timeline.begun)
        show_writes_to_host(gpu);
    TRY(submit_buffer(gpu, true, meeting));
    stream->submitted = stream->timeline.begun;
    return VKERN_OK;
}
