#include "graph/batch.h"

#include "base/numbers.h"
#include "base/sized.h"
#include "os/file.h"
#include "os/process.h"
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define FIRST_INFO_SIZE SIZE_THROUGH(vkern_device_info, max_array_bytes)

vkern_status vkern_device_count(int *count) {
    REQUIRE_ARGUMENT(count);
    gpu_list *list = NULL;
    TRY(gpu_enumerate(&list));
    *count = list->count;
    free(list);
    return VKERN_OK;
}

vkern_status vkern_device_describe(int index, vkern_device_info *info) {
    REQUIRE_ARGUMENT(info);
    gpu_list *list = NULL;
    TRY(gpu_enumerate(&list));
    const vkern_status status =
        index >= 0 && index < list->count
            ? sized_write("info", &list->devices[index].facts, FIRST_INFO_SIZE, info)
            : FAIL(VKERN_ERROR_NO_DEVICE, "index is %d, and the devices are 0 to %d", index,
                   list->count - 1);
    free(list);
    return error_in(__func__, status);
}

char *device_database_path(const char *given) {
    const char *named = given ? given : os_setting("VKERN_DB");
    if (named)
        return text_format("%s", named);
    char *folder = os_data_folder();
    char *path = folder ? text_format("%s/profiles.db", folder) : NULL;
    free(folder);
    return path;
}

static char *cache_folder(const char *given) {
    const char *named = given && *given ? given : os_setting("VKERN_CACHE");
    if (!named)
        return os_cache_folder();
    return strcmp(named, "off") == 0 || strcmp(named, "0") == 0 ? NULL : text_format("%s", named);
}

static vkern_status open_gpu(const vkern_device_options *options,
                             const struct vkern_vulkan_context *imported, gpu **opened) {
    const char *wanted = options->name && *options->name ? options->name : NULL;
    if (imported && (wanted || options->index != VKERN_DEFAULT_GPU))
        return FAIL(VKERN_ERROR_ARGUMENT, "options chooses a GPU, and the context has one already");
    char index[32];
    if (options->index != VKERN_DEFAULT_GPU) {
        if (wanted)
            return FAIL(VKERN_ERROR_ARGUMENT, "options has both an index and a name");
        snprintf(index, sizeof index, "#%" PRId64, options->index);
        /* The mark keeps an index that is too large from being looked for in names. */
        wanted = options->index < GPU_MAX_DEVICES ? index + 1 : index;
    }
    char *folder = cache_folder(options->cache);
    const gpu_options request = {.wanted = wanted ? wanted : os_setting("VKERN_GPU"),
                                 .cache_folder = folder,
                                 .memory_limit = options->memory_limit,
                                 .imported = imported};
    const vkern_status status = gpu_open(&request, opened);
    free(folder);
    return status;
}

/* A database that is of no use is no failure, and the profile keeps the message. But one that is
 * good may name variants that are wrong here, so lack of memory to read it is. */
static vkern_status load_profile(vkern_device *device, const char *given) {
    errno = 0;
    device->database = device_database_path(given);
    if ((!device->database && errno == ENOMEM) ||
        selector_load(device->selector, device->database) == VKERN_ERROR_OUT_OF_MEMORY)
        return FAIL_HOST_MEMORY();
    error_set("%s", "");
    return VKERN_OK;
}

/* Families keep their scratch memory within the largest array, and their operands need room too. */
static gpu_info within_budget(const gpu_info *info) {
    gpu_info fitted = *info;
    const uint64_t room = MAX(info->budget_bytes / 2, (uint64_t)(32 * MIB));
    if (info->budget_bytes)
        fitted.facts.max_array_bytes = MIN(info->facts.max_array_bytes, room);
    return fitted;
}

vkern_status device_open(const vkern_device_options *options,
                         const struct vkern_vulkan_context *imported, vkern_device **device) {
    vkern_device_options chosen = VKERN_DEVICE_OPTIONS_INIT;
    TRY(sized_read("options", options, SIZE_THROUGH(vkern_device_options, reproducible), &chosen));
    const char *precision = os_setting("VKERN_PRECISION");
    const bool splits = precision && strcmp(precision, "split") == 0;
    if (precision && !splits && strcmp(precision, "full") != 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "VKERN_PRECISION is \"%s\", and must be full or split",
                    precision);
    vkern_device *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    atomic_init(&made->holders, 1);
    atomic_init(&made->splits, splits);
    fft_cache_init(&made->fft_cache);
    os_mutex_init(&made->kernels.lock);
    os_mutex_init(&made->graph.lock);
    os_mutex_init(&made->graph.state_lock);
    made->graph.is_off = !os_switch("VKERN_GRAPH", true);
    const char *topics = os_setting("VKERN_LOG");
    made->graph.logs = topics && text_contains_folded(topics, "graph");
    const char *inspected = os_setting("VKERN_INSPECT");
    made->graph.inspected_path = inspected ? os_absolute_path(inspected) : NULL;
    made->graph.batch_number = 1;
    made->graph.is_compiling = true;
    made->is_reproducible = chosen.reproducible || os_switch("VKERN_REPRODUCIBLE", false);
    vkern_status status = open_gpu(&chosen, imported, &made->gpu);
    if (status == VKERN_OK) {
        const gpu_info *info = gpu_get_info(made->gpu);
        made->for_kernels = made->is_reproducible ? gpu_made_common(info) : within_budget(info);
        status = selector_create(&made->for_kernels, made->is_reproducible, &made->selector);
    }
    if (status == VKERN_OK)
        status = load_profile(made, chosen.database);
    if (status != VKERN_OK) {
        device_release(made);
        return status;
    }
    *device = made;
    return VKERN_OK;
}

vkern_status vkern_device_open(const vkern_device_options *options, vkern_device **device) {
    REQUIRE_ARGUMENT(device);
    return device_open(options, NULL, device);
}

vkern_device *device_retain(vkern_device *device) {
    atomic_fetch_add_explicit(&device->holders, 1, memory_order_relaxed);
    return device;
}

void vkern_device_close(vkern_device *device) {
    if (device)
        device_release(device);
}

void device_begin_job(vkern_device *device, encoder *encoder) {
    memset(encoder, 0, offsetof(struct encoder, redirected));
    encoder->gpu = device->gpu;
    encoder->info = &device->for_kernels;
    encoder->selector = device->selector;
}

/* Nothing can read what is still pending. */
static void graph_release(graph *graph) {
    while (graph->newest)
        pending_remove(graph, graph->newest);
    schedules_clear(graph);
    table_clear(&graph->inspected, NULL, NULL);
    void *const lists[] = {graph->inspected_path, graph->batch.items,      graph->key.items,
                           graph->shifts.items,   graph->edge_slots.items, graph->slots.items,
                           graph->arenas.items,   graph->views.items};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
    os_mutex_destroy(&graph->lock);
    os_mutex_destroy(&graph->state_lock);
}

void device_release(vkern_device *device) {
    if (atomic_fetch_sub(&device->holders, 1) > 1)
        return;
    graph_release(&device->graph);
    selector_destroy(device->selector);
    gpu_close(device->gpu);
    user_kernels_destroy(device->kernels.newest);
    os_mutex_destroy(&device->kernels.lock);
    fft_cache_release(&device->fft_cache);
    free(device->database);
    free(device);
}

vkern_status vkern_device_get_info(const vkern_device *device, vkern_device_info *info) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(info);
    return error_in(__func__,
                    sized_write("info", &gpu_get_info(device->gpu)->facts, FIRST_INFO_SIZE, info));
}

vkern_status vkern_device_get_memory(vkern_device *device, vkern_memory_info *info) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(info);
    graph_flush(device, FLUSH_WORK);
    const vkern_memory_info memory = gpu_get_memory(device->gpu);
    return error_in(
        __func__, sized_write("info", &memory, SIZE_THROUGH(vkern_memory_info, peak_bytes), info));
}

vkern_status vkern_device_trim(vkern_device *device) {
    REQUIRE_ARGUMENT(device);
    graph_flush(device, FLUSH_WORK);
    os_lock(&device->graph.lock);
    schedules_clear(&device->graph);
    os_unlock(&device->graph.lock);
    TRY(gpu_trim(device->gpu));
    TRY(gpu_drop_idle_pipelines(device->gpu));
    gpu_forget_peak(device->gpu);
    os_trim_heap();
    return VKERN_OK;
}

vkern_status vkern_device_get_profile(vkern_device *device, vkern_profile_info *info) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(info);
    const vkern_profile_info profile = selector_get_profile(device->selector);
    return error_in(__func__,
                    sized_write("info", &profile, SIZE_THROUGH(vkern_profile_info, message), info));
}

vkern_status vkern_device_reload_profile(vkern_device *device) {
    REQUIRE_ARGUMENT(device);
    graph_flush(device, FLUSH_WORK);
    return selector_load(device->selector, device->database);
}
