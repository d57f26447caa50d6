/* A semaphore that counts a queue's submissions as they end. Any thread can wait without a lock. */
#include "gpu/internal.h"

#include "os/process.h"

/* Waking from a blocking wait can take 0.1 ms, which matters until the work is much longer. */
#define POLL_SECONDS 1e-3

vkern_status timeline_create(gpu *gpu, gpu_timeline *timeline) {
    const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                        .pNext = &type};
    VkSemaphore semaphore = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreateSemaphore, gpu->device, &info, NULL, &semaphore));
    timeline->semaphore = semaphore;
    return VKERN_OK;
}

static void note_completed(gpu_timeline *timeline, uint64_t serial) {
    uint64_t known = timeline->completed;
    while (known < serial && !atomic_compare_exchange_weak(&timeline->completed, &known, serial))
        continue;
}

bool timeline_has_reached(gpu *gpu, gpu_timeline *timeline, uint64_t serial) {
    if (timeline->completed >= serial)
        return true;
    uint64_t reached = 0;
    const VkResult result =
        gpu->vk.GetSemaphoreCounterValue(gpu->device, timeline->semaphore, &reached);
    /* Some drivers set the semaphore of a lost device to its highest value. */
    if (result == VK_ERROR_DEVICE_LOST || (result == VK_SUCCESS && reached > timeline->begun))
        gpu->stream.failure = VK_ERROR_DEVICE_LOST;
    else if (result == VK_SUCCESS)
        note_completed(timeline, reached);
    return timeline->completed >= serial;
}

static uint64_t nanoseconds_in(double seconds) {
    return seconds < 1e9 ? (uint64_t)(seconds * 1e9) : UINT64_MAX;
}

vkern_status timeline_wait(gpu *gpu, gpu_timeline *timeline, uint64_t serial, double deadline) {
    /* On a software device, polling would take a core from the work that it waits for. */
    const double stop_polling = os_now() + (gpu_is_software(&gpu->info) ? 0 : POLL_SECONDS);
    const VkSemaphoreWaitInfo wait = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                      .semaphoreCount = 1,
                                      .pSemaphores = &timeline->semaphore,
                                      .pValues = &serial};
    while (!timeline_has_reached(gpu, timeline, serial)) {
        TRY(gpu_check_health(gpu));
        const double now = os_now();
        if (now >= deadline)
            break;
        if (now < stop_polling)
            continue;
        const VkResult result =
            gpu->vk.WaitSemaphores(gpu->device, &wait, nanoseconds_in(deadline - now));
        TRY(stream_check_wait(gpu, result, "vkWaitSemaphores"));
        if (result == VK_SUCCESS && !timeline_has_reached(gpu, timeline, serial) &&
            !gpu->stream.failure)
            note_completed(timeline, serial); /* Only the look at its value has failed. */
    }
    return gpu_check_health(gpu);
}
