/* What the ways of moving bytes between the host and the device share. */
#ifndef GPU_TRANSFER_H
#define GPU_TRANSFER_H

#include "gpu/internal.h"

enum { TRANSFER_MAX_SHARES = 4 };

typedef struct transfer transfer;
struct transfer {
    gpu *gpu;
    const gpu_buffer *buffer;
    int64_t offset, bytes;
    fault_reader *reader; /* NULL for an upload */
    const char *source;   /* the host's memory, one way or the other */
    char *target;

    bool goes_aside; /* on the copy queue */
    vkern_status (*move)(const transfer *of, int64_t begin, int64_t end);
    int64_t share_bytes;
    vkern_status statuses[TRANSFER_MAX_SHARES];
    char messages[TRANSFER_MAX_SHARES][ERROR_MESSAGE_BYTES];
};

static inline gpu_span transfer_span(const transfer *of, int64_t begin, int64_t bytes) {
    return span_of(of->buffer->address + (uint64_t)(of->offset + begin), bytes);
}

static inline VkDeviceSize transfer_offset_in_block(const transfer *of) {
    return of->buffer->address - of->buffer->block->address + (VkDeviceSize)of->offset;
}

/* transfer.c. The first asks neither about mappings nor about recordings. */
vkern_status transfer_run(transfer *of);

/* Where the host finds the bytes in the device's own memory, or NULL. */
void *transfer_place(const transfer *of);

/* Calls `move` on all of it, from several threads if it is large. `most_shares` may be NULL. */
vkern_status transfer_in_shares(transfer *of, int64_t (*most_shares)(gpu *gpu));

/* As stream_enter, with a copy of these bytes ordered and logged. */
vkern_status transfer_enter_stream(const transfer *of, int64_t begin, int64_t bytes);

/* staging.c */
vkern_status staging_move(transfer *of);

typedef struct staged_copy {
    gpu_block *staging;
    VkBuffer buffer;
    VkDeviceSize offset, bytes;
    hazard_range access;
    bool is_upload;
} staged_copy;

void staged_copy_record(gpu *gpu, const staged_copy *copy, VkCommandBuffer commands);

/* copy_queue.c. It needs the stream's lock. */
vkern_status copy_queue_submit(gpu *gpu, const staged_copy *copy);

/* mapping.c */
vkern_status mappings_check_transfer(const transfer *of);

#endif
