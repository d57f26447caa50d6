/* The public calls of vulkan.h. */
#include "base/sized.h"
#include "gpu/imported.h"
#include "graph/graph.h"
#include "graph/recording.h"
#include "kernels/matmul/matmul.h"

/* Above any count of mappings. */
enum { EXPOSED_FOR_GOOD = 1 << 30 };

#define FIRST_PLACE_SIZE SIZE_THROUGH(vkern_vulkan_place, offset)

vkern_status vkern_vulkan_open(const vkern_vulkan_context *context,
                               const vkern_device_options *options, vkern_device **device) {
    REQUIRE_ARGUMENT(context);
    REQUIRE_ARGUMENT(device);
    vkern_vulkan_context imported = VKERN_VULKAN_CONTEXT_INIT;
    TRY(error_in(__func__,
                 sized_read("context", context, SIZE_THROUGH(vkern_vulkan_context, lock_context),
                            &imported)));
    TRY(error_in(__func__, device_open(options, &imported, device)));
    /* Later, the check's work could queue behind a semaphore that the caller has yet to signal. */
    selector_learn_accelerators((*device)->selector, &matmul_family, (*device)->gpu);
    return VKERN_OK;
}

static vkern_status wrap(vkern_device *device, const vkern_vulkan_place *given, vkern_dtype dtype,
                         int ndim, const size_t *shape, vkern_array **array) {
    vkern_vulkan_place place = VKERN_VULKAN_PLACE_INIT;
    TRY(sized_read("place", given, FIRST_PLACE_SIZE, &place));
    layout dense;
    TRY(layout_from_caller(dtype, ndim, shape, &dense));
    gpu_buffer buffer;
    TRY(gpu_wrap(device->gpu, &place, layout_count(&dense) * dtype_bytes(dtype), dtype_bytes(dtype),
                 &buffer));
    TRY(array_adopt(device, buffer, dtype, &dense, array));
    (*array)->storage->exposures = EXPOSED_FOR_GOOD;
    return VKERN_OK;
}

vkern_status vkern_vulkan_wrap(vkern_device *device, const vkern_vulkan_place *place,
                               vkern_dtype dtype, int ndim, const size_t *shape,
                               vkern_array **array) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(place);
    REQUIRE_ARGUMENT(array);
    return error_in(__func__, wrap(device, place, dtype, ndim, shape, array));
}

vkern_status vkern_vulkan_locate(const vkern_array *array, vkern_vulkan_place *place) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(place);
    vkern_vulkan_place found = VKERN_VULKAN_PLACE_INIT;
    /* From now on the program may change it unseen, so what is pending reads it first. */
    TRY(error_in(__func__, graph_materialize(array)));
    if (array->storage->exposures < EXPOSED_FOR_GOOD) {
        recording_pause();
        const vkern_status status = graph_prepare_write(array);
        recording_resume();
        TRY(error_in(__func__, status));
    }
    array->storage->exposures |= EXPOSED_FOR_GOOD;
    if (array_bytes(array) > 0)
        found = gpu_locate(&array->storage->buffer, array_view(array).span.address);
    return error_in(__func__, sized_write("place", &found, FIRST_PLACE_SIZE, place));
}

static vkern_status meet(vkern_device *device, gpu_meeting meeting) {
    TRY(recording_refuse(
        device,
        "a semaphore cannot be part of a recording, since a replay would repeat its value"));
    TRY(graph_flush(device, FLUSH_ALL));
    return gpu_meet(device->gpu, &meeting);
}

vkern_status vkern_vulkan_wait_semaphore(vkern_device *device, VkSemaphore semaphore,
                                         uint64_t value) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(semaphore);
    return error_in(__func__, meet(device, (gpu_meeting){semaphore, value, .is_wait = true}));
}

vkern_status vkern_vulkan_signal_semaphore(vkern_device *device, VkSemaphore semaphore,
                                           uint64_t value) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(semaphore);
    return error_in(__func__, meet(device, (gpu_meeting){semaphore, value, .is_wait = false}));
}
