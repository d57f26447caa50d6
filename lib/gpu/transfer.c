/* Copies between host and device, through pinned blocks that take turns. */
#include "gpu/internal.h"

#include "base/numbers.h"

#define STAGING_BYTES (4 * MIB)

/* Uploads this small travel inside the command buffer. */
#define INLINE_UPLOAD_BYTES (16 * KIB)

/* More blocks are made only when threads hold all of these. */
enum { STAGING_BLOCKS = 4 };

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
    vkern_status status = VKERN_OK;
    os_lock(&staging->lock);
    gpu_block *block = staging->idle;
    if (block &&
        (staging->block_count >= STAGING_BLOCKS || stream_has_completed(gpu, block->last_use))) {
        staging->idle = block->next;
        block->next = NULL;
    } else {
        status = block_create(gpu, STAGING_BYTES, BLOCK_STAGING, &block);
        staging->block_count += status == VKERN_OK;
    }
    os_unlock(&staging->lock);
    TRY(status);
    *taken = block;
    return stream_wait_for(gpu, block->last_use);
}

static VkDeviceSize offset_in_block(const gpu_buffer *buffer, int64_t offset) {
    return buffer->address - buffer->block->address + (VkDeviceSize)offset;
}

static vkern_status upload_inline(gpu *gpu, const gpu_buffer *to, int64_t offset, const void *data,
                                  int64_t bytes) {
    TRY(stream_enter(gpu));
    const gpu_span span = span_of(to->address + (uint64_t)offset, bytes);
    stream_order(gpu, STAGE_TRANSFER, &span, 0, 1);
    gpu->vk.CmdUpdateBuffer(gpu->stream.open, to->block->buffer, offset_in_block(to, offset),
                            (VkDeviceSize)bytes, data);
    return stream_leave(gpu, false);
}

static vkern_status send_copy(gpu *gpu, gpu_block *staging, const gpu_buffer *buffer,
                              int64_t offset, int64_t bytes, bool to_host) {
    TRY(stream_enter(gpu));
    VkCommandBuffer commands = gpu->stream.open;
    const gpu_span span = span_of(buffer->address + (uint64_t)offset, bytes);
    stream_order(gpu, STAGE_TRANSFER, &span, to_host ? 1 : 0, 1);
    VkBufferCopy region = {.size = (VkDeviceSize)bytes};
    if (to_host) {
        region.srcOffset = offset_in_block(buffer, offset);
        gpu->vk.CmdCopyBuffer(commands, buffer->block->buffer, staging->buffer, 1, &region);
        const VkMemoryBarrier for_host = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                          .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                          .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
        gpu->vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                                   VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &for_host, 0, NULL, 0, NULL);
    } else {
        region.dstOffset = offset_in_block(buffer, offset);
        gpu->vk.CmdCopyBuffer(commands, staging->buffer, buffer->block->buffer, 1, &region);
    }
    staging->last_use = gpu->stream.begun;
    return stream_leave(gpu, true);
}

vkern_status gpu_upload(gpu *gpu, const gpu_buffer *to, int64_t offset, const void *data,
                        int64_t bytes) {
    if (bytes > 0 && bytes <= INLINE_UPLOAD_BYTES && (offset | bytes) % 4 == 0)
        return upload_inline(gpu, to, offset, data, bytes);
    vkern_status status = VKERN_OK;
    for (int64_t done = 0; done < bytes && status == VKERN_OK; done += STAGING_BYTES) {
        const int64_t piece = MIN(bytes - done, STAGING_BYTES);
        gpu_block *staging = NULL;
        status = take_staging(gpu, &staging);
        if (status == VKERN_OK) {
            memcpy(staging->mapped, (const char *)data + done, (size_t)piece);
            status = send_copy(gpu, staging, to, offset + done, piece, false);
        }
        give_back_staging(gpu, staging);
    }
    return status;
}

vkern_status gpu_download(gpu *gpu, const gpu_buffer *from, int64_t offset, void *data,
                          int64_t bytes) {
    if (bytes == 0)
        return gpu_wait(gpu);
    /* The GPU fills one block while the host empties the one before. */
    gpu_block *filled = NULL;
    vkern_status status = VKERN_OK;
    for (int64_t sent = 0; status == VKERN_OK && (sent < bytes || filled); sent += STAGING_BYTES) {
        gpu_block *filling = NULL;
        if (sent < bytes)
            status = take_staging(gpu, &filling);
        if (status == VKERN_OK && filling)
            status = send_copy(gpu, filling, from, offset + sent, MIN(bytes - sent, STAGING_BYTES),
                               true);
        if (status == VKERN_OK && filled)
            status = stream_wait_for(gpu, filled->last_use);
        if (status == VKERN_OK && filled) {
            const int64_t done = sent - STAGING_BYTES;
            memcpy((char *)data + done, filled->mapped, (size_t)MIN(bytes - done, STAGING_BYTES));
        }
        give_back_staging(gpu, filled);
        filled = filling;
    }
    give_back_staging(gpu, filled);
    return status == VKERN_OK ? faults_report(gpu) : status;
}
