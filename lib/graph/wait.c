/* The public calls that send a device's work, and wait for it. */
#include "graph/graph.h"

vkern_status vkern_device_flush(vkern_device *device) {
    REQUIRE_ARGUMENT(device);
    TRY(graph_flush(device, FLUSH_REPORT));
    return gpu_flush(device->gpu);
}

vkern_status vkern_device_wait(vkern_device *device) {
    REQUIRE_ARGUMENT(device);
    TRY(graph_flush(device, FLUSH_REPORT));
    return gpu_wait(device->gpu);
}

static vkern_status finish_within(const char *function, vkern_device *device, bool reports,
                                  double seconds, bool *is_done) {
    if (!(seconds >= 0))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: seconds is %g, and must be 0 or more", function,
                    seconds);
    TRY(graph_flush(device, reports ? FLUSH_REPORT : FLUSH_QUIET));
    TRY(gpu_settle_for(device->gpu, seconds, is_done));
    return *is_done && reports ? gpu_report_faults(device->gpu) : VKERN_OK;
}

vkern_status vkern_device_wait_for(vkern_device *device, double seconds, bool *is_done) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(is_done);
    return finish_within(__func__, device, true, seconds, is_done);
}

vkern_status vkern_device_poll(vkern_device *device, double seconds, bool *is_done) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(is_done);
    return finish_within(__func__, device, false, seconds, is_done);
}
