/* The driver's pipeline cache on disk: one file for each model and driver.
 *
 * A file is an 8-byte hash and then the driver's data. Drivers have crashed on damaged or foreign
 * data, so the hash covers the data and the identity of the device. */
#include "gpu/internal.h"

#include "base/numbers.h"
#include "os/file.h"
#include <inttypes.h>

#define FILE_PREFIX "vkern-pipelines-"
#define MAX_FILE_BYTES (32 * MIB)
#define MAX_FOLDER_BYTES (128 * MIB)

static uint64_t identity_of(const gpu *gpu) {
    const vkern_device_info *facts = &gpu->info.facts;
    uint64_t hash = (uint64_t)facts->vendor_id << 32 | facts->model_id;
    hash = hash_bytes(hash, facts->name, strlen(facts->name));
    return hash_bytes(hash, facts->driver, strlen(facts->driver));
}

static char *path_of(const gpu *gpu) {
    return text_format("%s/" FILE_PREFIX "%04x-%04x-%016" PRIx64 ".bin",
                       gpu->pipelines.cache_folder, gpu->info.facts.vendor_id,
                       gpu->info.facts.model_id, identity_of(gpu));
}

void pipeline_cache_load(gpu *gpu, const char *folder) {
    gpu_pipelines *pipelines = &gpu->pipelines;
    pipelines->cache_folder = text_format("%s", folder);
    char *path = pipelines->cache_folder ? path_of(gpu) : NULL;
    if (!path)
        return;
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
    char *file = NULL;
    size_t bytes = 0;
    uint64_t hash = 0;
    if (os_path_kind_of(path) == OS_PATH_FILE &&
        os_read_file(path, MAX_FILE_BYTES, &file, &bytes) == VKERN_OK && bytes > sizeof hash) {
        hash = hash_bytes(identity_of(gpu), file + sizeof hash, bytes - sizeof hash);
        if (memcmp(file, &hash, sizeof hash) == 0) {
            info.pInitialData = file + sizeof hash;
            info.initialDataSize = bytes - sizeof hash;
            pipelines->stored_hash = hash;
        }
    }
    if (gpu->vk.CreatePipelineCache(gpu->device, &info, NULL, &pipelines->cache) != VK_SUCCESS)
        pipelines->cache = VK_NULL_HANDLE;
    free(file);
    free(path);
}

static void write_cache(gpu *gpu, const char *path, size_t bytes) {
    gpu_pipelines *pipelines = &gpu->pipelines;
    uint64_t hash = 0;
    char *file = malloc(sizeof hash + bytes);
    if (file && gpu->vk.GetPipelineCacheData(gpu->device, pipelines->cache, &bytes,
                                             file + sizeof hash) == VK_SUCCESS) {
        hash = hash_bytes(identity_of(gpu), file + sizeof hash, bytes);
        memcpy(file, &hash, sizeof hash);
        if (hash != pipelines->stored_hash && os_make_parent_folders(path) == VKERN_OK &&
            os_replace_file(path, file, sizeof hash + bytes) == VKERN_OK)
            os_prune_folder(pipelines->cache_folder, FILE_PREFIX, MAX_FOLDER_BYTES);
        pipelines->stored_hash = hash;
    }
    free(file);
}

static void write_or_remove(gpu *gpu) {
    char *path = path_of(gpu);
    size_t bytes = 0;
    if (path && os_path_kind_of(path) != OS_PATH_OTHER &&
        gpu->vk.GetPipelineCacheData(gpu->device, gpu->pipelines.cache, &bytes, NULL) ==
            VK_SUCCESS) {
        /* Vulkan cannot drop single entries, so a full cache starts again. */
        if (bytes + sizeof(uint64_t) > MAX_FILE_BYTES)
            os_remove_file(path);
        else
            write_cache(gpu, path, bytes);
    }
    free(path);
}

void gpu_store_pipeline_cache(gpu *gpu) {
    gpu_pipelines *pipelines = &gpu->pipelines;
    const saved_error before = error_save();
    os_lock(&pipelines->lock);
    if (pipelines->cache && pipelines->by_variant.count > pipelines->stored_count)
        write_or_remove(gpu);
    pipelines->stored_count = pipelines->by_variant.count;
    os_unlock(&pipelines->lock);
    error_restore(&before);
}
