/* Moving bytes between the host and the device: in place where they share the memory, inside a
 * command buffer where the bytes are few, and else through staging. */
#include "gpu/transfer.h"

#include "base/numbers.h"
#include "os/process.h"
#include <math.h>

/* The bus, or memory itself, is several times as fast as one thread's memcpy. */
#define MIN_SHARE_BYTES (4 * STAGING_BYTES)

static void move_share(void *context, size_t index) {
    transfer *of = context;
    const int64_t begin = (int64_t)index * of->share_bytes;
    of->statuses[index] = of->move(of, begin, MIN(begin + of->share_bytes, of->bytes));
    if (of->statuses[index] != VKERN_OK)
        memcpy(of->messages[index], vkern_last_error(), strlen(vkern_last_error()) + 1);
}

vkern_status transfer_in_shares(transfer *of, int64_t (*most_shares)(gpu *gpu)) {
    if (of->bytes < 2 * MIN_SHARE_BYTES)
        return of->move(of, 0, of->bytes);
    const int64_t most = most_shares ? most_shares(of->gpu) : TRANSFER_MAX_SHARES;
    const int64_t shares = MIN(MIN(of->bytes / MIN_SHARE_BYTES, most), os_cpu_count());
    of->share_bytes = ceil_div(of->bytes, shares * STAGING_BYTES) * STAGING_BYTES;
    os_all_at_once((size_t)shares, move_share, of);
    for (int i = 0; i < shares; i++)
        if (of->statuses[i] != VKERN_OK)
            return FAIL(of->statuses[i], "%s", of->messages[i]);
    return VKERN_OK;
}

vkern_status transfer_enter_stream(const transfer *of, int64_t begin, int64_t bytes) {
    gpu *gpu = of->gpu;
    const gpu_span span = transfer_span(of, begin, bytes);
    TRY(stream_enter(gpu));
    TRY(stream_leave_if_failed(
        gpu, faults_log_transfer(gpu, (gpu_range){span.begin, span.end}, of->reader)));
    commands_order(gpu, &gpu->stream.commands, STAGE_TRANSFER, &span, of->reader ? 1 : 0, 1);
    return VKERN_OK;
}

void *transfer_place(const transfer *of) {
    const gpu_block *block = of->buffer->block;
    /* The host reads memory that it does not cache many times slower than a copy of it. */
    return block && block->mapped && (block->is_cached || !of->reader)
               ? (char *)block->mapped + transfer_offset_in_block(of)
               : NULL;
}

static vkern_status copy_in_place(const transfer *of, int64_t begin, int64_t end) {
    char *place = (char *)transfer_place(of) + begin;
    if (of->reader)
        memcpy(of->target + begin, place, (size_t)(end - begin));
    else
        memcpy(place, of->source + begin, (size_t)(end - begin));
    return VKERN_OK;
}

/* Unless the device may still use the bytes: then it only gives the batch to wait for. A transfer
 * of one piece keeps the lock, so that no other thread's call sees a part of it. */
static vkern_status move_in_place(transfer *of, uint64_t *awaited) {
    gpu *gpu = of->gpu;
    const gpu_span span = transfer_span(of, 0, of->bytes);
    TRY(gpu_check_health(gpu));
    os_lock(&gpu->stream.lock);
    *awaited = stream_last_conflict(gpu, hazard_range_of(&span, !of->reader));
    const vkern_status status =
        *awaited ? VKERN_OK
                 : faults_log_transfer(gpu, (gpu_range){span.begin, span.end}, of->reader);
    const bool moves = !*awaited && status == VKERN_OK, is_short = of->bytes <= STAGING_BYTES;
    if (moves && is_short)
        copy_in_place(of, 0, of->bytes);
    os_unlock(&gpu->stream.lock);
    of->move = copy_in_place;
    return moves && !is_short ? transfer_in_shares(of, NULL) : status;
}

/* An array in a program's buffer may start inside a word. */
static bool fits_inline(const transfer *of) {
    return !of->reader && of->bytes <= INLINE_UPLOAD_BYTES && of->bytes % 4 == 0 &&
           transfer_offset_in_block(of) % 4 == 0;
}

static vkern_status upload_inline(const transfer *of) {
    gpu *gpu = of->gpu;
    TRY(transfer_enter_stream(of, 0, of->bytes));
    gpu->vk.CmdUpdateBuffer(gpu->stream.commands.open, of->buffer->block->buffer,
                            transfer_offset_in_block(of), (VkDeviceSize)of->bytes, of->source);
    return stream_leave(gpu, false);
}

/* It waits once. If another thread has then given the device more to do there, only a place in the
 * stream is sure to come. */
static vkern_status move_bytes(transfer *of) {
    uint64_t awaited = 1;
    if (transfer_place(of)) {
        TRY(move_in_place(of, &awaited));
        if (awaited && !fits_inline(of)) {
            TRY(stream_wait_for(of->gpu, awaited));
            TRY(move_in_place(of, &awaited));
        }
    }
    return !awaited ? VKERN_OK : fits_inline(of) ? upload_inline(of) : staging_move(of);
}

static vkern_status download_nothing(const transfer *of) {
    if (of->offset < of->buffer->bytes) {
        TRY(transfer_enter_stream(of, 0, 1));
        TRY(stream_leave(of->gpu, true));
    }
    return gpu_settle(of->gpu);
}

vkern_status transfer_run(transfer *of) {
    if (!of->reader)
        return of->bytes > 0 ? move_bytes(of) : VKERN_OK;
    const vkern_status status = of->bytes > 0 ? move_bytes(of) : download_nothing(of);
    return faults_end_read(of->gpu, of->reader, status);
}

vkern_status gpu_upload(gpu *gpu, const gpu_buffer *to, int64_t offset, const void *data,
                        int64_t bytes) {
    transfer upload = {.gpu = gpu, .buffer = to, .offset = offset, .bytes = bytes, .source = data};
    TRY(mappings_check_transfer(&upload));
    return transfer_run(&upload);
}

vkern_status gpu_download(gpu *gpu, const gpu_buffer *from, int64_t offset, void *data,
                          int64_t bytes) {
    transfer download = {.gpu = gpu,
                         .buffer = from,
                         .offset = offset,
                         .bytes = bytes,
                         .reader = &(fault_reader){.thread = gpu_thread_number()},
                         .target = data};
    TRY(mappings_check_transfer(&download));
    return transfer_run(&download);
}

vkern_status gpu_settle_for_reading(gpu *gpu, const gpu_buffer *buffer, const gpu_span *span,
                                    double seconds, bool *is_done) {
    const bool is_in_place = buffer->block && buffer->block->mapped && buffer->block->is_cached;
    const bool has_own_queue = gpu->copies.is_used && gpu->copies.queue != gpu->stream.queue;
    if (gpu->faults.is_logging || !(is_in_place || has_own_queue))
        return gpu_settle_for(gpu, seconds, is_done);
    const uint64_t serial = stream_find_conflict(gpu, hazard_range_of(span, false));
    TRY(gpu_flush(gpu));
    TRY(timeline_wait(gpu, &gpu->stream.timeline, serial, os_now() + fmax(seconds, 0)));
    *is_done = gpu->stream.timeline.completed >= serial;
    return VKERN_OK;
}
