/* What the driver has compiled, on disk: one file for each pipeline.
 *
 * A file is read just before its pipeline is made, and written just after. So a process that is
 * killed loses nothing, processes never undo each other's work, and opening a device reads nothing,
 * which matters where a driver compiles all that a VkPipelineCache starts with, as MoltenVK does.
 *
 * A file is an 8-byte hash, the pipeline's statistics and then the driver's data. Drivers have
 * crashed on damaged or foreign data, so the hash covers the rest of the file, the code and the
 * identity of the device. It also keeps out a file that is half written. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include "os/file.h"
#include <inttypes.h>

#define FILE_PREFIX "vkern-pipelines-"
#define MAX_FILE_BYTES (32 * MIB)
#define MAX_FOLDER_BYTES (128 * MIB)

/* Pruning looks at every file, so it follows a device's first write, and then so many bytes. */
#define BYTES_BETWEEN_PRUNINGS (8 * MIB)
#define DISK_BLOCK_BYTES (4 * KIB)

enum { STATISTICS_AT = sizeof(uint64_t), DATA_AT = STATISTICS_AT + sizeof(gpu_statistics) };

static void load(gpu *gpu, pipeline_cache *cache) {
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
    char *file = NULL;
    size_t bytes = 0;
    uint64_t hash = 0;
    if (os_path_kind_of(cache->path) == OS_PATH_FILE &&
        os_read_file(cache->path, MAX_FILE_BYTES, &file, &bytes) == VKERN_OK && bytes > DATA_AT) {
        hash = hash_bytes(cache->key, file + sizeof hash, bytes - sizeof hash);
        if (memcmp(file, &hash, sizeof hash) == 0) {
            memcpy(&cache->statistics, file + STATISTICS_AT, sizeof cache->statistics);
            info.pInitialData = file + DATA_AT;
            info.initialDataSize = bytes - DATA_AT;
            cache->stored_hash = hash;
        }
    }
    if (gpu->vk.CreatePipelineCache(gpu->device, &info, NULL, &cache->handle) != VK_SUCCESS)
        cache->handle = VK_NULL_HANDLE;
    free(file);
}

pipeline_cache pipeline_cache_open(gpu *gpu, uint64_t code_hash) {
    const char *folder = gpu->pipelines.cache_folder;
    pipeline_cache cache = {.key = gpu_hash_of_identity(&gpu->info, code_hash + DATA_AT)};
    const saved_error before = error_save();
    cache.path =
        folder ? text_format("%s/" FILE_PREFIX "%016" PRIx64 ".bin", folder, cache.key) : NULL;
    if (cache.path && os_path_kind_of(cache.path) != OS_PATH_OTHER)
        load(gpu, &cache);
    error_restore(&before);
    return cache;
}

static void prune_at_times(gpu_pipelines *pipelines, int64_t written) {
    written = round_up(written, DISK_BLOCK_BYTES);
    const int64_t before = atomic_fetch_add(&pipelines->written_bytes, written);
    if (ceil_div(before + written, BYTES_BETWEEN_PRUNINGS) >
        ceil_div(before, BYTES_BETWEEN_PRUNINGS))
        os_prune_folder(pipelines->cache_folder, FILE_PREFIX, MAX_FOLDER_BYTES);
}

static void store(gpu *gpu, const pipeline_cache *cache, const gpu_statistics *statistics) {
    size_t bytes = 0;
    if (gpu->vk.GetPipelineCacheData(gpu->device, cache->handle, &bytes, NULL) != VK_SUCCESS ||
        DATA_AT + bytes > MAX_FILE_BYTES)
        return;
    char *file = malloc(DATA_AT + bytes);
    if (file && gpu->vk.GetPipelineCacheData(gpu->device, cache->handle, &bytes, file + DATA_AT) ==
                    VK_SUCCESS) {
        bytes += DATA_AT;
        memcpy(file + STATISTICS_AT, statistics, sizeof *statistics);
        const uint64_t hash = hash_bytes(cache->key, file + sizeof hash, bytes - sizeof hash);
        memcpy(file, &hash, sizeof hash);
        if (hash != cache->stored_hash && os_make_parent_folders(cache->path) == VKERN_OK &&
            os_write_file(cache->path, file, bytes) == VKERN_OK)
            prune_at_times(&gpu->pipelines, (int64_t)bytes);
    }
    free(file);
}

void pipeline_cache_close(gpu *gpu, pipeline_cache *cache, const gpu_statistics *compiled) {
    const saved_error before = error_save();
    if (cache->handle && compiled)
        store(gpu, cache, compiled);
    error_restore(&before);
    gpu->vk.DestroyPipelineCache(gpu->device, cache->handle, NULL);
    free(cache->path);
}
