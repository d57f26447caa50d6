/* Loses the device when one submission runs too long.
 *
 * A thread looks every few milliseconds at which submission is running. A device that is the CPU
 * is charged the process's CPU time for each core, so that other programs' load counts for nothing.
 * Lavapipe compiles a pipeline during its first dispatch, so an empty one comes first, and an event
 * is set while that runs. The device needs timeline semaphores, and may use one queue. */
#include "layer.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { LOOK_EVERY_NANOSECONDS = 5000000 };

static double seconds_of_work(const poor_watchdog *watchdog) {
    struct timespec now;
    clock_gettime(watchdog->is_on_cpu ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC, &now);
    const double seconds = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    return watchdog->is_on_cpu ? seconds / (double)sysconf(_SC_NPROCESSORS_ONLN) : seconds;
}

/* The number of the submission that runs, from 1, or 0 if none does. */
static uint64_t running_submission(const poor_device *device) {
    uint64_t ended = 0;
    device->GetSemaphoreCounterValue(device->handle, device->watchdog.ended, &ended);
    return ended < device->watchdog.submitted ? ended + 1 : 0;
}

static void *watch(void *context) {
    poor_device *device = context;
    poor_watchdog *watchdog = &device->watchdog;
    uint64_t watched = 0;
    double charged = 0;
    while (!watchdog->must_stop && !watchdog->has_bitten) {
        const uint64_t running = running_submission(device);
        const VkResult compiled = device->GetEventStatus(device->handle, watchdog->compiling);
        charged = running == watched ? charged : 0;
        watched = running;
        const double before = running ? seconds_of_work(watchdog) : 0;
        nanosleep(&(struct timespec){.tv_nsec = LOOK_EVERY_NANOSECONDS}, NULL);
        if (!running || compiled == VK_EVENT_SET)
            continue;
        const double after = seconds_of_work(watchdog);
        if (running_submission(device) == running &&
            device->GetEventStatus(device->handle, watchdog->compiling) != VK_EVENT_SET)
            charged += after - before;
        if (charged > device->instance->watchdog_seconds) {
            fprintf(stderr, "The watchdog bites after %.3g s\n", charged);
            watchdog->has_bitten = true;
        }
    }
    return NULL;
}

VkResult watchdog_start(poor_device *device, VkPhysicalDevice physical) {
    if (!(device->instance->traits & TRAIT_WATCHDOG))
        return VK_SUCCESS;
    poor_watchdog *watchdog = &device->watchdog;
    VkPhysicalDeviceProperties properties;
    device->instance->GetPhysicalDeviceProperties(physical, &properties);
    watchdog->is_on_cpu = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo semaphore = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0};
    const VkEventCreateInfo event = {.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};
    watchdog->is_running =
        device->CreateSemaphore(device->handle, &semaphore, NULL, &watchdog->ended) == VK_SUCCESS &&
        device->CreateEvent(device->handle, &event, NULL, &watchdog->compiling) == VK_SUCCESS &&
        pthread_create(&watchdog->thread, NULL, watch, device) == 0;
    return watchdog->is_running ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED;
}

static void let_work_end(poor_device *device) {
    const uint64_t last = device->watchdog.submitted;
    const VkSemaphoreWaitInfo wait = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                      .semaphoreCount = 1,
                                      .pSemaphores = &device->watchdog.ended,
                                      .pValues = &last};
    device->WaitSemaphores(device->handle, &wait, UINT64_MAX);
}

void watchdog_stop(poor_device *device) {
    poor_watchdog *watchdog = &device->watchdog;
    watchdog->must_stop = true;
    if (watchdog->is_running) {
        pthread_join(watchdog->thread, NULL);
        let_work_end(device);
    }
    device->DestroyEvent(device->handle, watchdog->compiling, NULL);
    device->DestroySemaphore(device->handle, watchdog->ended, NULL);
}

/* A program may free what a lost device was using, so the real one must be done with it. */
static VkResult unless_lost(poor_device *device, VkResult result) {
    if (!device->watchdog.has_bitten)
        return result;
    let_work_end(device);
    return VK_ERROR_DEVICE_LOST;
}

static void CmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point,
                            VkPipeline pipeline) {
    const poor_device *device = device_of(commands);
    device->CmdBindPipeline(commands, point, pipeline);
    if (!device->watchdog.is_on_cpu || point != VK_PIPELINE_BIND_POINT_COMPUTE)
        return;
    device->CmdSetEvent(commands, device->watchdog.compiling, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
    device->CmdDispatch(commands, 0, 0, 0);
    device->CmdResetEvent(commands, device->watchdog.compiling, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits,
                            VkFence fence) {
    poor_device *device = device_of(queue);
    const uint64_t number = device->watchdog.submitted + 1;
    const VkTimelineSemaphoreSubmitInfo signal = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &number};
    const VkSubmitInfo end = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                              .pNext = &signal,
                              .signalSemaphoreCount = 1,
                              .pSignalSemaphores = &device->watchdog.ended};
    VkResult result = unless_lost(device, VK_SUCCESS);
    if (result == VK_SUCCESS)
        result = device->QueueSubmit(queue, count, submits, fence);
    if (result == VK_SUCCESS)
        result = device->QueueSubmit(queue, 1, &end, VK_NULL_HANDLE);
    if (result == VK_SUCCESS)
        device->watchdog.submitted = number;
    return result;
}

static VkResult GetSemaphoreCounterValue(VkDevice handle, VkSemaphore semaphore, uint64_t *value) {
    poor_device *device = device_of(handle);
    return unless_lost(device, device->GetSemaphoreCounterValue(handle, semaphore, value));
}

static VkResult WaitSemaphores(VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    poor_device *device = device_of(handle);
    return unless_lost(device, device->WaitSemaphores(handle, info, timeout));
}

static VkResult WaitForFences(VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all,
                              uint64_t timeout) {
    poor_device *device = device_of(handle);
    return unless_lost(device, device->WaitForFences(handle, count, fences, all, timeout));
}

static VkResult QueueWaitIdle(VkQueue queue) {
    return unless_lost(device_of(queue), device_of(queue)->QueueWaitIdle(queue));
}

static VkResult DeviceWaitIdle(VkDevice handle) {
    return unless_lost(device_of(handle), device_of(handle)->DeviceWaitIdle(handle));
}

const hook watchdog_hooks[] = {HOOK(CmdBindPipeline, TRAIT_WATCHDOG),
                               HOOK(QueueSubmit, TRAIT_WATCHDOG),
                               HOOK(GetSemaphoreCounterValue, TRAIT_WATCHDOG),
                               HOOK(WaitSemaphores, TRAIT_WATCHDOG),
                               HOOK(WaitForFences, TRAIT_WATCHDOG),
                               HOOK(QueueWaitIdle, TRAIT_WATCHDOG),
                               HOOK(DeviceWaitIdle, TRAIT_WATCHDOG),
                               {0}};
