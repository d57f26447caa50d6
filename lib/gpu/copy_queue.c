/* A second queue, on which copies to and from staging blocks overlap with the stream's kernels.
 *
 * A copy waits for the last batch that it conflicts with, and for earlier copies. Every later batch
 * waits for the copy. So all happens as if it were in the stream. */
#include "gpu/transfer.h"

#include "base/numbers.h"

/* One that does nothing but copy is a DMA engine. */
static int merit_of(const VkQueueFamilyProperties *family) {
    const VkQueueFlags flags = family->queueFlags & ~(VkQueueFlags)VK_QUEUE_SPARSE_BINDING_BIT;
    return flags == VK_QUEUE_TRANSFER_BIT ? 2 : (flags & VK_QUEUE_COMPUTE_BIT) != 0;
}

void copy_queue_choose(gpu *gpu, VkPhysicalDevice physical) {
    VkQueueFamilyProperties families[VK_MOST_FAMILIES];
    const uint32_t count = vk_queue_families(gpu->instance, physical, families);
    gpu_copy_queue *copies = &gpu->copies;
    copies->is_used = true;
    copies->family = gpu->queue_family;
    int best_merit = 0;
    for (uint32_t i = 0; i < count; i++)
        if (i != gpu->queue_family && merit_of(&families[i]) > best_merit) {
            copies->family = i;
            best_merit = merit_of(&families[i]);
        }
    copies->index = best_merit == 0 && families[gpu->queue_family].queueCount > 1;
}

bool copy_queue_has_own_family(const gpu *gpu) {
    return gpu->copies.is_used && gpu->copies.family != gpu->queue_family;
}

vkern_status copy_queue_create(gpu *gpu) {
    gpu_copy_queue *copies = &gpu->copies;
    if (!copies->is_used)
        return VKERN_OK;
    gpu->vk.GetDeviceQueue(gpu->device, copies->family, copies->index, &copies->queue);
    TRY(timeline_create(gpu, &copies->timeline));
    const VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          .queueFamilyIndex = copies->family};
    VkCommandPool pool = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreateCommandPool, gpu->device, &info, NULL, &pool));
    copies->pool = pool;
    return VKERN_OK;
}

void copy_queue_destroy(gpu *gpu) {
    gpu_copy_queue *copies = &gpu->copies;
    if (copies->timeline.begun > 0)
        gpu->vk.QueueWaitIdle(copies->queue);
    gpu->vk.DestroyCommandPool(gpu->device, copies->pool, NULL);
    gpu->vk.DestroySemaphore(gpu->device, copies->timeline.semaphore, NULL);
}

static vkern_status record(gpu *gpu, const staged_copy *copy) {
    VkCommandBuffer *commands = &copy->staging->commands;
    if (!*commands)
        TRY(command_buffer_create(gpu, gpu->copies.pool, commands));
    TRY(command_buffer_begin(gpu, *commands));
    const VkMemoryBarrier after_earlier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                           .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                           .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT |
                                                            VK_ACCESS_TRANSFER_WRITE_BIT};
    gpu->vk.CmdPipelineBarrier(*commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                               VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 1, &after_earlier, 0, NULL, 0,
                               NULL);
    staged_copy_record(gpu, copy, *commands);
    return VK_CALL(gpu->vk, EndCommandBuffer, *commands);
}

vkern_status copy_queue_submit(gpu *gpu, const staged_copy *copy) {
    gpu_copy_queue *copies = &gpu->copies;
    TRY(record(gpu, copy));
    /* What has been gathered would otherwise wait for the copy. */
    if (gpu->stream.commands.open)
        TRY(batch_submit(gpu, NULL));
    const uint64_t conflicting = stream_last_conflict(gpu, copy->access);
    const uint64_t awaited = MAX(conflicting, gpu->stream.timeline.completed);
    const uint64_t serial = ++copies->timeline.begun;
    const VkPipelineStageFlags held_back = VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkTimelineSemaphoreSubmitInfo values = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = 1,
        .pWaitSemaphoreValues = &awaited,
        .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &serial};
    const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                 .pNext = &values,
                                 .waitSemaphoreCount = 1,
                                 .pWaitSemaphores = &gpu->stream.timeline.semaphore,
                                 .pWaitDstStageMask = &held_back,
                                 .commandBufferCount = 1,
                                 .pCommandBuffers = &copy->staging->commands,
                                 .signalSemaphoreCount = 1,
                                 .pSignalSemaphores = &copies->timeline.semaphore};
    TRY(stream_check_fatal(gpu, gpu->vk.QueueSubmit(copies->queue, 1, &submit, VK_NULL_HANDLE)));
    copy->staging->last_copy = serial;
    gpu->stream.counters.copies_aside++;
    return VKERN_OK;
}
