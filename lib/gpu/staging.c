/* Copies between host and device, through pinned blocks that take turns. */
#include "gpu/transfer.h"

#include "base/numbers.h"
#include <math.h>

/* More blocks are made only when threads hold all of these. */
enum { STAGING_BLOCKS = 2 * TRANSFER_MAX_SHARES };

static bool is_idle(gpu *gpu, const gpu_block *block) {
    return stream_has_completed(gpu, block->last_use) &&
           timeline_has_reached(gpu, &gpu->copies.timeline, block->last_copy);
}

static vkern_status wait_until_idle(gpu *gpu, const gpu_block *block) {
    TRY(stream_wait_for(gpu, block->last_use));
    return timeline_wait(gpu, &gpu->copies.timeline, block->last_copy, INFINITY);
}

static void give_back_staging(gpu *gpu, gpu_block *block) {
    if (!block)
        return;
    os_lock(&gpu->staging.lock);
    gpu_block **link = &gpu->staging.idle;
    while (*link)
        link = &(*link)->next;
    *link = block;
    os_unlock(&gpu->staging.lock);
}

static vkern_status take_staging(gpu *gpu, gpu_block **taken) {
    gpu_staging *staging = &gpu->staging;
    os_lock(&staging->lock);
    gpu_block *block = staging->idle;
    /* Only a block that a transfer cannot do without may exceed the budget: results must be read.
     */
    const bool wants_new =
        !block || (staging->block_count < STAGING_BLOCKS && !is_idle(gpu, block) &&
                   budget_for(gpu, BLOCK_STAGING).free_bytes >= STAGING_BYTES);
    vkern_status status =
        wants_new ? block_create(gpu, STAGING_BYTES, BLOCK_STAGING, &block) : VKERN_OK;
    if (wants_new && status == VKERN_OK) {
        staging->block_count++;
    } else if (block) {
        /* Arrays may have filled the heap, and a busy block is only slower. */
        staging->idle = block->next;
        block->next = NULL;
        status = VKERN_OK;
    }
    os_unlock(&staging->lock);
    TRY(status);
    *taken = block;
    return wait_until_idle(gpu, block);
}

void staged_copy_record(gpu *gpu, const staged_copy *copy, VkCommandBuffer commands) {
    VkBuffer staging = copy->staging->buffer;
    if (copy->is_upload) {
        const VkBufferCopy region = {.dstOffset = copy->offset, .size = copy->bytes};
        gpu->vk.CmdCopyBuffer(commands, staging, copy->buffer, 1, &region);
        return;
    }
    const VkBufferCopy region = {.srcOffset = copy->offset, .size = copy->bytes};
    gpu->vk.CmdCopyBuffer(commands, copy->buffer, staging, 1, &region);
    const VkMemoryBarrier for_host = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                      .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                      .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    gpu->vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT,
                               0, 1, &for_host, 0, NULL, 0, NULL);
}

static vkern_status send_aside(const transfer *of, const staged_copy *copy, const gpu_span *span) {
    gpu *gpu = of->gpu;
    os_lock(&gpu->stream.lock);
    vkern_status status = gpu_check_health(gpu);
    if (status == VKERN_OK)
        status = faults_reserve_for_transfer(gpu);
    if (status == VKERN_OK)
        status = copy_queue_submit(gpu, copy);
    if (status == VKERN_OK)
        status = faults_log_transfer(gpu, (gpu_range){span->begin, span->end}, of->reader);
    os_unlock(&gpu->stream.lock);
    return status;
}

static vkern_status send_copy(const transfer *of, gpu_block *staging, int64_t begin,
                              int64_t bytes) {
    gpu *gpu = of->gpu;
    const gpu_span span = transfer_span(of, begin, bytes);
    const staged_copy copy = {.staging = staging,
                              .buffer = of->buffer->block->buffer,
                              .offset = transfer_offset_in_block(of) + (VkDeviceSize)begin,
                              .bytes = (VkDeviceSize)bytes,
                              .access = hazard_range_of(&span, !of->reader),
                              .is_upload = !of->reader};
    if (of->goes_aside)
        return send_aside(of, &copy, &span);
    TRY(transfer_enter_stream(of, begin, bytes));
    staged_copy_record(gpu, &copy, gpu->stream.commands.open);
    staging->last_use = gpu->stream.timeline.begun;
    gpu->stream.counters.copies++;
    return stream_leave(gpu, true);
}

static vkern_status upload_range(const transfer *of, int64_t begin, int64_t end) {
    vkern_status status = VKERN_OK;
    for (int64_t done = begin; done < end && status == VKERN_OK; done += STAGING_BYTES) {
        const int64_t piece = MIN(end - done, STAGING_BYTES);
        gpu_block *staging = NULL;
        status = take_staging(of->gpu, &staging);
        if (status == VKERN_OK) {
            memcpy(staging->mapped, of->source + done, (size_t)piece);
            status = block_flush(of->gpu, staging, piece);
        }
        if (status == VKERN_OK)
            status = send_copy(of, staging, done, piece);
        give_back_staging(of->gpu, staging);
    }
    return status;
}

static vkern_status receive(gpu *gpu, const gpu_block *staging, void *target, int64_t bytes) {
    TRY(wait_until_idle(gpu, staging));
    TRY(block_invalidate(gpu, staging, bytes));
    memcpy(target, staging->mapped, (size_t)bytes);
    return VKERN_OK;
}

/* The GPU fills one block while the host empties the one before. */
static vkern_status download_range(const transfer *of, int64_t begin, int64_t end) {
    gpu *gpu = of->gpu;
    gpu_block *filled = NULL;
    vkern_status status = VKERN_OK;
    for (int64_t sent = begin; status == VKERN_OK && (sent < end || filled);
         sent += STAGING_BYTES) {
        gpu_block *filling = NULL;
        if (sent < end)
            status = take_staging(gpu, &filling);
        if (status == VKERN_OK && filling)
            status = send_copy(of, filling, sent, MIN(end - sent, STAGING_BYTES));
        const int64_t done = sent - STAGING_BYTES;
        if (status == VKERN_OK && filled)
            status = receive(gpu, filled, of->target + done, MIN(end - done, STAGING_BYTES));
        give_back_staging(gpu, filled);
        filled = filling;
    }
    give_back_staging(gpu, filled);
    return status;
}

/* Each share holds two blocks. */
static int64_t most_shares(gpu *gpu) {
    const int64_t blocks =
        gpu->staging.block_count + budget_for(gpu, BLOCK_STAGING).free_bytes / STAGING_BYTES;
    return CLAMP(blocks / 2, 1, TRANSFER_MAX_SHARES);
}

/* Going from one queue to another takes longer than a short copy, so there must be work to
 * overtake.
 */
static bool gains_by_going_aside(const transfer *of) {
    gpu *gpu = of->gpu;
    if (!gpu->copies.is_used || of->bytes > STAGING_BYTES)
        return gpu->copies.is_used;
    const gpu_span span = transfer_span(of, 0, of->bytes);
    const uint64_t last = gpu->stream.timeline.begun;
    return stream_find_conflict(gpu, hazard_range_of(&span, !of->reader)) < last &&
           !stream_has_completed(gpu, last);
}

vkern_status staging_move(transfer *of) {
    of->goes_aside = gains_by_going_aside(of);
    of->move = of->reader ? download_range : upload_range;
    return transfer_in_shares(of, most_shares);
}
