/* Copies between host and device, through pinned blocks that take turns. */
#include "gpu/internal.h"

#include "base/numbers.h"

/* Uploads this small travel inside the command buffer. */
#define INLINE_UPLOAD_BYTES (16 * KIB)

/* More blocks are made only when threads hold all of these. */
enum { STAGING_BLOCKS = 8 };

/* The bus is several times as fast as one thread's memcpy, so threads share a large transfer. */
enum { MAX_SHARES = STAGING_BLOCKS / 2 };
#define MIN_SHARE_BYTES (4 * STAGING_BYTES)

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
    const bool wants_new = !block || (staging->block_count < STAGING_BLOCKS &&
                                      !stream_has_completed(gpu, block->last_use) &&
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
    return stream_wait_for(gpu, block->last_use);
}

static VkDeviceSize offset_in_block(const gpu_buffer *buffer, int64_t offset) {
    return buffer->address - buffer->block->address + (VkDeviceSize)offset;
}

/* An upload has no reader. */
static vkern_status enter_copy(gpu *gpu, gpu_span span, fault_reader *reader) {
    TRY(stream_enter(gpu));
    TRY(stream_leave_if_failed(
        gpu, faults_log_transfer(gpu, (gpu_range){span.begin, span.end}, reader)));
    stream_order(gpu, STAGE_TRANSFER, &span, reader ? 1 : 0, 1);
    return VKERN_OK;
}

static vkern_status upload_inline(gpu *gpu, const gpu_buffer *to, int64_t offset, const void *data,
                                  int64_t bytes) {
    TRY(enter_copy(gpu, span_of(to->address + (uint64_t)offset, bytes), NULL));
    gpu->vk.CmdUpdateBuffer(gpu->stream.open, to->block->buffer, offset_in_block(to, offset),
                            (VkDeviceSize)bytes, data);
    return stream_leave(gpu, false);
}

static vkern_status send_copy(gpu *gpu, gpu_block *staging, const gpu_buffer *buffer,
                              int64_t offset, int64_t bytes, fault_reader *reader) {
    TRY(enter_copy(gpu, span_of(buffer->address + (uint64_t)offset, bytes), reader));
    VkCommandBuffer commands = gpu->stream.open;
    VkBufferCopy region = {.size = (VkDeviceSize)bytes};
    if (reader) {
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

typedef struct transfer {
    gpu *gpu;
    const gpu_buffer *buffer;
    int64_t offset, bytes;
    fault_reader *reader; /* NULL for an upload */
    const char *source;   /* the host's memory, one way or the other */
    char *target;
    int64_t share_bytes;
    vkern_status statuses[MAX_SHARES];
    char messages[MAX_SHARES][ERROR_MESSAGE_BYTES];
} transfer;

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
            status = send_copy(of->gpu, staging, of->buffer, of->offset + done, piece, NULL);
        give_back_staging(of->gpu, staging);
    }
    return status;
}

static vkern_status receive(gpu *gpu, const gpu_block *staging, void *target, int64_t bytes) {
    TRY(stream_wait_for(gpu, staging->last_use));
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
            status = send_copy(gpu, filling, of->buffer, of->offset + sent,
                               MIN(end - sent, STAGING_BYTES), of->reader);
        const int64_t done = sent - STAGING_BYTES;
        if (status == VKERN_OK && filled)
            status = receive(gpu, filled, of->target + done, MIN(end - done, STAGING_BYTES));
        give_back_staging(gpu, filled);
        filled = filling;
    }
    give_back_staging(gpu, filled);
    return status;
}

static vkern_status move_range(const transfer *of, int64_t begin, int64_t end) {
    return of->reader ? download_range(of, begin, end) : upload_range(of, begin, end);
}

static void move_share(void *context, size_t index) {
    transfer *of = context;
    const int64_t begin = (int64_t)index * of->share_bytes;
    of->statuses[index] = move_range(of, begin, MIN(begin + of->share_bytes, of->bytes));
    if (of->statuses[index] != VKERN_OK)
        memcpy(of->messages[index], vkern_last_error(), strlen(vkern_last_error()) + 1);
}

static vkern_status move(transfer *of) {
    if (of->bytes < 2 * MIN_SHARE_BYTES)
        return move_range(of, 0, of->bytes);
    /* Each share holds two blocks. */
    const int64_t blocks = of->gpu->staging.block_count +
                           budget_for(of->gpu, BLOCK_STAGING).free_bytes / STAGING_BYTES;
    const int64_t most = CLAMP(blocks / 2, 1, MAX_SHARES);
    const int64_t shares = MIN(MIN(of->bytes / MIN_SHARE_BYTES, most), os_cpu_count());
    of->share_bytes = ceil_div(of->bytes, shares * STAGING_BYTES) * STAGING_BYTES;
    os_all_at_once((size_t)shares, move_share, of);
    for (int i = 0; i < shares; i++)
        if (of->statuses[i] != VKERN_OK)
            return FAIL(of->statuses[i], "%s", of->messages[i]);
    return VKERN_OK;
}

vkern_status gpu_upload(gpu *gpu, const gpu_buffer *to, int64_t offset, const void *data,
                        int64_t bytes) {
    /* An array in a program's buffer may start inside a word. */
    if (bytes > 0 && bytes <= INLINE_UPLOAD_BYTES && bytes % 4 == 0 &&
        offset_in_block(to, offset) % 4 == 0)
        TRY(upload_inline(gpu, to, offset, data, bytes));
    else
        TRY(move(&(transfer){
            .gpu = gpu, .buffer = to, .offset = offset, .bytes = bytes, .source = data}));
    if (bytes > 0 && gpu_is_capturing(gpu))
        recordings_capture_upload(gpu, to, offset, data, bytes);
    return VKERN_OK;
}

static vkern_status download_nothing(gpu *gpu, const gpu_buffer *from, int64_t offset,
                                     fault_reader *reader) {
    if (offset < from->bytes) {
        TRY(enter_copy(gpu, span_of(from->address + (uint64_t)offset, 1), reader));
        TRY(stream_leave(gpu, true));
    }
    return gpu_settle(gpu);
}

vkern_status gpu_download(gpu *gpu, const gpu_buffer *from, int64_t offset, void *data,
                          int64_t bytes) {
    if (gpu_is_capturing(gpu))
        return FAIL(VKERN_ERROR_ARGUMENT, "nothing can be read from the device while recording, "
                                          "since a replay could not act on what it would read");
    fault_reader reader = {.thread = gpu_thread_number()};
    const vkern_status status = bytes == 0 ? download_nothing(gpu, from, offset, &reader)
                                           : move(&(transfer){.gpu = gpu,
                                                              .buffer = from,
                                                              .offset = offset,
                                                              .bytes = bytes,
                                                              .reader = &reader,
                                                              .target = data});
    return faults_end_read(gpu, &reader, status);
}
