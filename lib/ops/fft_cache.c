/* The public calls on a device's cache of plans. */
#include "ops/definitions.h"

/* Pending transforms go first, since they count. */
static fft_cache *enter(vkern_device *device) {
    graph_flush(device, FLUSH_WORK);
    os_lock(&device->fft_cache.lock);
    return &device->fft_cache;
}

vkern_status vkern_fft_cache_get_info(vkern_device *device, vkern_fft_cache_info *info) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(info);
    fft_cache *cache = enter(device);
    vkern_fft_cache_info counts = cache->counts;
    os_unlock(&cache->lock);
    const gpu_lookup_use tables = gpu_get_lookup_use(device->gpu);
    counts.table_bytes = (uint64_t)tables.bytes;
    counts.table_limit_bytes = (uint64_t)tables.limit_bytes;
    return error_in(__func__,
                    sized_write("info", &counts, SIZE_THROUGH(vkern_fft_cache_info, misses), info));
}

vkern_status vkern_fft_cache_set_limits(vkern_device *device, uint64_t plans,
                                        uint64_t table_bytes) {
    REQUIRE_ARGUMENT(device);
    fft_cache *cache = enter(device);
    cache->counts.plan_limit = plans;
    fft_cache_keep_newest(cache, plans);
    os_unlock(&cache->lock);
    gpu_limit_lookups(device->gpu, (int64_t)MIN(table_bytes, INT64_MAX));
    return VKERN_OK;
}

vkern_status vkern_fft_cache_clear(vkern_device *device) {
    REQUIRE_ARGUMENT(device);
    fft_cache *cache = enter(device);
    fft_cache_keep_newest(cache, 0);
    os_unlock(&cache->lock);
    gpu_drop_idle_lookups(device->gpu);
    return VKERN_OK;
}
