/* The stream's command buffers and its queue. */
#include "gpu/internal.h"

static vkern_status add_buffer(gpu *gpu, batch_slot *slot) {
    TRY(LIST_RESERVE(&slot->buffers, slot->buffers.count + 1));
    const VkCommandBufferAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              .commandPool = slot->pool,
                                              .commandBufferCount = 1};
    TRY(VK_CALL(gpu->vk, AllocateCommandBuffers, gpu->device, &info,
                &slot->buffers.items[slot->buffers.count]));
    slot->buffers.count++;
    return VKERN_OK;
}

vkern_status stream_create(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    stream->queue = gpu->lent.queue;
    if (!stream->queue)
        gpu->vk.GetDeviceQueue(gpu->device, gpu->queue_family, 0, &stream->queue);
    const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo semaphore = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                             .pNext = &type};
    VkSemaphore timeline = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreateSemaphore, gpu->device, &semaphore, NULL, &timeline));
    stream->timeline = timeline;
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
    gpu->vk.DestroySemaphore(gpu->device, gpu->stream.timeline, NULL);
}

/* NULL waits for the queue instead. */
static VkResult use_queue(gpu *gpu, const VkSubmitInfo *submit) {
    const vkern_vulkan_context *lent = &gpu->lent;
    /* Several of our devices may have been lent one queue. */
    static os_mutex lent_queues_lock = OS_MUTEX_INIT;
    const bool is_unguarded = lent->device && !lent->lock_queue;
    if (is_unguarded)
        os_lock(&lent_queues_lock);
    if (lent->lock_queue)
        lent->lock_queue(lent->lock_context);
    const VkResult result = submit
                                ? gpu->vk.QueueSubmit(gpu->stream.queue, 1, submit, VK_NULL_HANDLE)
                                : gpu->vk.QueueWaitIdle(gpu->stream.queue);
    if (lent->unlock_queue)
        lent->unlock_queue(lent->lock_context);
    if (is_unguarded)
        os_unlock(&lent_queues_lock);
    return result;
}

void stream_drain(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    os_lock(&stream->lock);
    const VkSemaphoreWaitInfo wait = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                      .semaphoreCount = 1,
                                      .pSemaphores = &stream->timeline,
                                      .pValues = &stream->submitted};
    /* A program's queue may never be idle. But after a failure, the first pieces of a batch may be
     * under way with no signal to follow them. */
    const bool is_drained = gpu->lent.device && !stream->failure &&
                            (stream->submitted == 0 ||
                             gpu->vk.WaitSemaphores(gpu->device, &wait, UINT64_MAX) == VK_SUCCESS);
    if (!is_drained)
        use_queue(gpu, NULL);
    os_unlock(&stream->lock);
}

static vkern_status open_buffer(gpu *gpu, batch_slot *slot, size_t cuts) {
    if (cuts == slot->buffers.count)
        TRY(add_buffer(gpu, slot));
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    TRY(VK_CALL(gpu->vk, BeginCommandBuffer, slot->buffers.items[cuts], &begin));
    gpu_stream *stream = &gpu->stream;
    stream->open = slot->buffers.items[cuts];
    stream->open_cuts = cuts;
    stream->open_work = 0;
    stream->bound = VK_NULL_HANDLE;
    return VKERN_OK;
}

vkern_status batch_begin(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    const uint64_t serial = stream->submitted + 1;
    batch_slot *slot = &stream->slots[serial % STREAM_BATCHES];
    TRY(stream_check_health(gpu));
    TRY(VK_CALL(gpu->vk, ResetCommandPool, gpu->device, slot->pool, 0));
    TRY(open_buffer(gpu, slot, 0));
    /* Once the host has seen all batches end, the next submission is a barrier in itself. */
    if (stream->completed == stream->submitted)
        hazards_clear(&stream->hazards);
    faults_collect(gpu);
    stream->open_commands = 0;
    stream->open_bytes = 0;
    stream->begun = serial;
    return VKERN_OK;
}

/* Adds the open command buffer to a submission that has only its semaphores. */
static vkern_status submit_buffer(gpu *gpu, VkSubmitInfo submit) {
    VkCommandBuffer commands = gpu->stream.open;
    gpu->stream.open = VK_NULL_HANDLE;
    TRY(stream_check_fatal(gpu, gpu->vk.EndCommandBuffer(commands)));
    submit.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO;
    submit.commandBufferCount = 1;
    submit.pCommandBuffers = &commands;
    TRY(stream_check_fatal(gpu, use_queue(gpu, &submit)));
    gpu->stream.counters.submissions++;
    return VKERN_OK;
}

vkern_status batch_cut(gpu *gpu) {
    gpu_stream *stream = &gpu->stream;
    TRY(submit_buffer(gpu, (VkSubmitInfo){0}));
    const vkern_status status =
        open_buffer(gpu, &stream->slots[stream->begun % STREAM_BATCHES], stream->open_cuts + 1);
    return stream_check_fatal(gpu, status == VKERN_OK ? VK_SUCCESS
                                   : status == VKERN_ERROR_OUT_OF_MEMORY
                                       ? VK_ERROR_OUT_OF_HOST_MEMORY
                                       : VK_ERROR_UNKNOWN);
}

vkern_status batch_submit(gpu *gpu, const gpu_meeting *meeting) {
    gpu_stream *stream = &gpu->stream;
    faults_end_batch(gpu, stream->open);
    const VkSemaphore semaphores[] = {stream->timeline,
                                      meeting ? meeting->semaphore : VK_NULL_HANDLE};
    const uint64_t values[] = {stream->begun, meeting ? meeting->value : 0};
    const uint32_t waits = meeting && meeting->is_wait, signals = 1 + (meeting && !waits);
    const VkPipelineStageFlags held_back = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo timelines = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = waits,
        .pWaitSemaphoreValues = values + 1,
        .signalSemaphoreValueCount = signals,
        .pSignalSemaphoreValues = values};
    TRY(submit_buffer(gpu, (VkSubmitInfo){.pNext = &timelines,
                                          .waitSemaphoreCount = waits,
                                          .pWaitSemaphores = semaphores + 1,
                                          .pWaitDstStageMask = &held_back,
                                          .signalSemaphoreCount = signals,
                                          .pSignalSemaphores = semaphores}));
    stream->submitted = values[0];
    return VKERN_OK;
}
