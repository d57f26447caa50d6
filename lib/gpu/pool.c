/* Device memory, carved from large blocks.
 *
 * Freed memory is handed out again at once. That is safe because all use of it goes through the
 * one stream, whose barriers follow addresses and not arrays. Only giving a block back to the
 * driver has to wait for the GPU. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include <inttypes.h>

#define MIN_BLOCK_BYTES (16 * MIB)
#define MAX_SHARED_BLOCK_BYTES (256 * MIB)
#define BLOCK_GRANULE (2 * MIB)

/* Of the driver's count of allocations, these are left for staging. */
enum { SPARE_ALLOCATIONS = 128 };

static void release_idle_blocks(gpu *gpu) {
    gpu_pool *pool = &gpu->pool;
    if (!timeline_has_reached(gpu, &gpu->copies.timeline, gpu->copies.timeline.begun))
        return;
    for (gpu_block **link = &pool->blocks; *link;) {
        gpu_block *block = *link;
        if (block->parts.taken_count > 0 || !stream_has_completed(gpu, block->last_use)) {
            link = &block->next;
            continue;
        }
        *link = block->next;
        block->next = NULL;
        pool->reserved_bytes -= block->bytes;
        pool->largest_released_bytes = MAX(pool->largest_released_bytes, block->bytes);
        pool->block_count--;
        block_destroy_all(gpu, block);
    }
}

/* Blocks that stand empty were no use for this request, and other processes may need the memory.
 * Small requests leave them be, since large ones tend to come again. A request that a released
 * block would have served shows a loop, which would give back and take again in every round: the
 * pool then keeps more, until the loop asks the driver for nothing. */
static void make_way_for_block(gpu *gpu, int64_t bytes) {
    gpu_pool *pool = &gpu->pool;
    if (bytes < MIN_BLOCK_BYTES || pool->reserved_bytes + bytes <= pool->kept_bytes)
        return;
    if (bytes <= pool->largest_released_bytes)
        pool->kept_bytes = MAX(pool->reserved_bytes + bytes, 2 * pool->peak_used_bytes);
    else
        release_idle_blocks(gpu);
}

/* How large a new block is: as needed, a whole granule, or with room for other arrays. */
typedef enum block_room { ROOM_NONE, ROOM_LITTLE, ROOM_SHARED } block_room;

/* Blocks grow with the pool, which keeps small programs small and blocks few. A tiny array beside a
 * few large ones tells nothing of more to come. */
static int64_t shared_block_bytes(const gpu_pool *pool, int64_t bytes) {
    const bool is_lone = bytes <= BLOCK_GRANULE / 32 && pool->block_count <= 4 &&
                         pool->reserved_bytes > MIN_BLOCK_BYTES;
    return is_lone ? BLOCK_GRANULE
                   : CLAMP(pool->reserved_bytes / 2, MIN_BLOCK_BYTES, MAX_SHARED_BLOCK_BYTES);
}

static vkern_status add_block(gpu *gpu, int64_t bytes, block_room room) {
    gpu_pool *pool = &gpu->pool;
    if (bytes > pool->limit_bytes - pool->reserved_bytes)
        return FAIL(VKERN_ERROR_OUT_OF_MEMORY, "the limit is %s",
                    text_of_bytes(pool->limit_bytes).text);
    if (pool->block_count >= gpu->info.max_allocations - SPARE_ALLOCATIONS)
        return FAIL(VKERN_ERROR_OUT_OF_MEMORY, "the driver allows no more allocations");
    const heap_budget budget = budget_for(gpu, BLOCK_DEVICE);
    if (bytes > budget.free_bytes)
        return FAIL(VKERN_ERROR_OUT_OF_MEMORY, "the driver's budget of %s leaves %s",
                    text_of_bytes(budget.bytes).text, text_of_bytes(budget.free_bytes).text);
    if (room != ROOM_NONE) {
        const int64_t shared = shared_block_bytes(pool, bytes);
        const bool shares = room == ROOM_SHARED && bytes <= shared / 2;
        const int64_t affordable = MAX(budget.free_bytes / BLOCK_GRANULE * BLOCK_GRANULE, bytes);
        const int64_t roomy = MIN(round_up(shares ? shared : bytes, BLOCK_GRANULE), affordable);
        if (roomy <= pool->limit_bytes - pool->reserved_bytes &&
            (uint64_t)roomy <= gpu->info.facts.max_array_bytes)
            bytes = roomy;
    }
    gpu_block *block = NULL;
    TRY(block_create(gpu, bytes, BLOCK_DEVICE, &block));
    block->next = pool->blocks;
    pool->blocks = block;
    pool->block_count++;
    pool->reserved_bytes += bytes;
    pool->peak_bytes = MAX(pool->peak_bytes, pool->reserved_bytes);
    return VKERN_OK;
}

static gpu_block *find_block(const gpu_pool *pool, int64_t bytes, bool is_choosy) {
    gpu_block *best = NULL;
    int64_t best_bytes = INT64_MAX;
    for (gpu_block *block = pool->blocks; block; block = block->next) {
        /* A small array that outlives its neighbours would pin a very large block. */
        if (is_choosy && block->bytes > MAX_SHARED_BLOCK_BYTES && bytes < block->bytes / 8)
            continue;
        const extent *fit = extents_best_fit(&block->parts, bytes);
        if (fit && fit->bytes < best_bytes) {
            best = block;
            best_bytes = fit->bytes;
        }
    }
    return best;
}

static vkern_status allocate_locked(gpu *gpu, int64_t bytes, block_room room, gpu_buffer *buffer) {
    gpu_pool *pool = &gpu->pool;
    gpu_block *block = find_block(pool, bytes, room != ROOM_NONE);
    if (!block) {
        make_way_for_block(gpu, bytes);
        TRY(add_block(gpu, bytes, room));
        block = pool->blocks;
    }
    int64_t offset = 0;
    TRY(extents_take(&block->parts, extents_best_fit(&block->parts, bytes), bytes, &offset));
    pool->used_bytes += bytes;
    pool->peak_used_bytes = MAX(pool->peak_used_bytes, pool->used_bytes);
    *buffer =
        (gpu_buffer){block, block->address + (uint64_t)offset, bytes, gpu->faults.logged_jobs};
    return VKERN_OK;
}

static vkern_status try_to_allocate(gpu *gpu, int64_t bytes, block_room room, gpu_buffer *buffer) {
    os_lock(&gpu->pool.lock);
    const vkern_status status = allocate_locked(gpu, bytes, room, buffer);
    os_unlock(&gpu->pool.lock);
    return status;
}

static vkern_status allocate(gpu *gpu, int64_t bytes, block_room room, gpu_buffer *buffer) {
    *buffer = (gpu_buffer){0};
    if (bytes == 0)
        return VKERN_OK;
    const vkern_device_info *facts = &gpu->info.facts;
    if ((uint64_t)bytes > facts->max_array_bytes)
        return FAIL(VKERN_ERROR_OUT_OF_MEMORY,
                    "out of device memory: %" PRId64
                    " bytes are needed in one piece, and the limit on %s is %" PRIu64,
                    bytes, facts->name, facts->max_array_bytes);
    bytes = round_up(bytes, GPU_BUFFER_ALIGNMENT);
    vkern_status status = try_to_allocate(gpu, bytes, room, buffer);
    if (status == VKERN_ERROR_OUT_OF_MEMORY) {
        TRY(gpu_trim(gpu));
        status = try_to_allocate(gpu, bytes, ROOM_NONE, buffer);
    }
    if (status == VKERN_ERROR_OUT_OF_MEMORY)
        error_set("out of device memory: %s more are needed with %s in use, and %s",
                  text_of_bytes(bytes).text,
                  text_of_bytes((int64_t)gpu_get_memory(gpu).used_bytes).text, vkern_last_error());
    return status;
}

vkern_status gpu_allocate(gpu *gpu, int64_t bytes, gpu_buffer *buffer) {
    return allocate(gpu, bytes, ROOM_SHARED, buffer);
}

static uint64_t last_user_of(gpu *gpu, const gpu_buffer *buffer) {
    const gpu_span span = span_of(buffer->address, buffer->bytes);
    return stream_find_conflict(gpu, hazard_range_of(&span, true));
}

vkern_status gpu_allocate_for_upload(gpu *gpu, int64_t bytes, gpu_buffer *buffer) {
    TRY(gpu_allocate(gpu, bytes, buffer));
    if (bytes <= INLINE_UPLOAD_BYTES)
        return VKERN_OK;
    const uint64_t last_user = last_user_of(gpu, buffer);
    if (!last_user)
        return VKERN_OK;
    os_lock(&gpu->pool.lock);
    const bool is_plentiful = gpu->pool.used_bytes + bytes <= gpu->pool.limit_bytes / 4;
    os_unlock(&gpu->pool.lock);
    const saved_error before = error_save();
    gpu_buffer spare = {0};
    if (is_plentiful && try_to_allocate(gpu, buffer->bytes, ROOM_SHARED, &spare) == VKERN_OK &&
        last_user_of(gpu, &spare) < last_user) {
        const gpu_buffer first = *buffer;
        *buffer = spare;
        spare = first;
    }
    gpu_free(gpu, &spare);
    error_restore(&before);
    return VKERN_OK;
}

vkern_status pool_allocate_lasting(gpu *gpu, int64_t bytes, gpu_buffer *buffer) {
    return allocate(gpu, bytes, ROOM_LITTLE, buffer);
}

void gpu_free(gpu *gpu, gpu_buffer *buffer) {
    gpu_block *block = buffer->block;
    if (!block)
        return;
    os_lock(&gpu->pool.lock);
    faults_log_free(gpu, buffer);
    if (block->memory) {
        extents_give_back(&block->parts, (int64_t)(buffer->address - block->address),
                          buffer->bytes);
        block->last_use = gpu->stream.timeline.begun;
        gpu->pool.used_bytes -= buffer->bytes;
    } else {
        free(block);
    }
    os_unlock(&gpu->pool.lock);
    *buffer = (gpu_buffer){0};
}

int64_t gpu_memory_limit(const gpu *gpu) {
    return gpu->pool.limit_bytes;
}

vkern_status gpu_trim(gpu *gpu) {
    gpu_drop_idle_lookups(gpu);
    TRY(gpu_settle(gpu));
    os_lock(&gpu->pool.lock);
    release_idle_blocks(gpu);
    os_unlock(&gpu->pool.lock);
    return VKERN_OK;
}

void gpu_forget_peak(gpu *gpu) {
    os_lock(&gpu->pool.lock);
    gpu->pool.peak_bytes = gpu->pool.reserved_bytes;
    gpu->pool.peak_used_bytes = gpu->pool.largest_released_bytes = gpu->pool.kept_bytes = 0;
    os_unlock(&gpu->pool.lock);
}

/* The caller has the lock. A budget is an estimate that never stands still, so only its first
 * digits count. */
static int64_t present_limit(gpu *gpu) {
    const gpu_pool *pool = &gpu->pool;
    const int64_t free_bytes = budget_for(gpu, BLOCK_DEVICE).free_bytes;
    if (free_bytes >= pool->limit_bytes - pool->reserved_bytes)
        return pool->limit_bytes;
    const int64_t exact = pool->reserved_bytes + free_bytes, step = floor_pow2(exact / 32 + 1);
    return MAX(exact / step * step, pool->reserved_bytes);
}

vkern_memory_info gpu_get_memory(gpu *gpu) {
    vkern_memory_info info = VKERN_MEMORY_INFO_INIT;
    os_lock(&gpu->pool.lock);
    info.used_bytes = (uint64_t)(gpu->pool.used_bytes - gpu->lookups.bytes);
    info.reserved_bytes = (uint64_t)gpu->pool.reserved_bytes;
    info.limit_bytes = (uint64_t)present_limit(gpu);
    info.peak_bytes = (uint64_t)gpu->pool.peak_bytes;
    os_unlock(&gpu->pool.lock);
    return info;
}
