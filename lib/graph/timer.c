/* The public timer. */
#include "graph/graph.h"

#include <vkern/timer.h>

struct vkern_timer {
    vkern_device *device;
    gpu_timer *timer;
};

vkern_status vkern_timer_create(vkern_device *device, vkern_timer **timer) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(timer);
    vkern_timer *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->device = device_retain(device);
    const vkern_status status = gpu_timer_create(device->gpu, &made->timer);
    if (status == VKERN_OK)
        *timer = made;
    else
        vkern_timer_release(made);
    return error_in(__func__, status);
}

void vkern_timer_release(vkern_timer *timer) {
    if (!timer)
        return;
    gpu_timer_destroy(timer->timer);
    device_release(timer->device);
    free(timer);
}

vkern_status vkern_timer_start(vkern_timer *timer) {
    REQUIRE_ARGUMENT(timer);
    graph_flush(timer->device, FLUSH_QUIET);
    return error_in(__func__, gpu_timer_start(timer->timer));
}

vkern_status vkern_timer_stop(vkern_timer *timer) {
    REQUIRE_ARGUMENT(timer);
    graph_flush(timer->device, FLUSH_QUIET);
    return error_in(__func__, gpu_timer_stop(timer->timer));
}

vkern_status vkern_timer_read(vkern_timer *timer, double *seconds) {
    REQUIRE_ARGUMENT(timer);
    REQUIRE_ARGUMENT(seconds);
    return error_in(__func__, gpu_timer_read(timer->timer, seconds));
}
