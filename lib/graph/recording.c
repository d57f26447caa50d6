/* The public calls on recordings. Lazies are computed at each edge of one, so that each is wholly
 * inside or outside, and none sees what a replay writes. */
#include "ops/lazy/lazy.h"

struct vkern_recording {
    vkern_device *device;
    gpu_recording *recorded;
    enum { OPEN, WHOLE, FAILED } state;
};

vkern_status vkern_recording_begin(vkern_device *device, vkern_recording **recording) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(recording);
    TRY(error_in(__func__, lazies_settle(device, NULL)));
    vkern_recording *made = calloc(1, sizeof *made);
    const vkern_status status =
        made ? gpu_recording_begin(device->gpu, &made->recorded) : FAIL_HOST_MEMORY();
    if (status != VKERN_OK) {
        free(made);
        return error_in(__func__, status);
    }
    made->device = device_retain(device);
    *recording = made;
    return VKERN_OK;
}

vkern_status vkern_recording_end(vkern_recording *recording) {
    REQUIRE_ARGUMENT(recording);
    if (recording->state != OPEN || !gpu_is_capturing(recording->device->gpu))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: the recording is not open on this thread", __func__);
    const vkern_status settled = lazies_settle(recording->device, NULL);
    const vkern_status ended = gpu_recording_end(recording->recorded);
    const vkern_status status = ended != VKERN_OK ? ended : settled;
    recording->state = status == VKERN_OK ? WHOLE : FAILED;
    return error_in(__func__, status);
}

vkern_status vkern_recording_replay(vkern_recording *recording) {
    REQUIRE_ARGUMENT(recording);
    if (recording->state != WHOLE)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: the recording %s", __func__,
                    recording->state == OPEN ? "has not ended" : "failed");
    if (thread_observer)
        return FAIL(
            VKERN_ERROR_ARGUMENT,
            "%s: a replay has no derivative; pause the tape, if its results are to be constants",
            __func__);
    TRY(error_in(__func__, lazies_settle(recording->device, NULL)));
    return error_in(__func__, gpu_recording_replay(recording->recorded));
}

void vkern_recording_release(vkern_recording *recording) {
    if (!recording)
        return;
    gpu_recording_release(recording->recorded);
    device_release(recording->device);
    free(recording);
}
