#include "gpu/internal.h"

#include "base/numbers.h"
#include <inttypes.h>

static vkern_status check_context(const vkern_vulkan_context *context) {
    const char *missing = !context->instance             ? "instance"
                          : !context->physical_device    ? "physical_device"
                          : !context->device             ? "device"
                          : !context->device_create_info ? "device_create_info"
                          : !context->queue              ? "queue"
                                                         : NULL;
    if (missing)
        return FAIL(VKERN_ERROR_ARGUMENT, "context.%s is NULL", missing);
    if (context->device_create_info->sType != VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO)
        return FAIL(VKERN_ERROR_ARGUMENT, "context.device_create_info has the wrong sType");
    if (!context->lock_queue != !context->unlock_queue)
        return FAIL(VKERN_ERROR_ARGUMENT, "context has only one of lock_queue and unlock_queue");
    return VKERN_OK;
}

static void take_handles(gpu *gpu, const vkern_vulkan_context *context) {
    gpu->imported = *context;
    gpu->imported.device_create_info = NULL; /* It need not outlive the call that opens. */
    gpu->device = context->device;
    gpu->queue_family = context->queue_family;
    gpu->instance = &gpu->imported_instance;
}

void imported_share(gpu *gpu, const struct gpu *twin) {
    take_handles(gpu, &twin->imported);
    gpu->imported_instance = twin->imported_instance;
    gpu->info = twin->info;
}

vkern_status imported_adopt(gpu *gpu, const vkern_vulkan_context *context) {
    TRY(check_context(context));
    take_handles(gpu, context);
    const vk_instance *instance = gpu->instance;
    TRY(vk_instance_borrow(context->instance, context->get_instance_proc_addr,
                           &gpu->imported_instance));

    uint32_t index = 0;
    while (index < instance->device_count && instance->devices[index] != context->physical_device)
        index++;
    if (index == instance->device_count)
        return FAIL(VKERN_ERROR_ARGUMENT, "context.physical_device is not one of the instance's");
    TRY(vk_describe(instance, (int)index, &gpu->info));
    const vkern_device_info *facts = &gpu->info.facts;
    if (facts->unusable_reason[0])
        return FAIL(VKERN_ERROR_NO_DEVICE, "%s cannot be used: %s", facts->name,
                    facts->unusable_reason);
    VkQueueFamilyProperties families[VK_MOST_FAMILIES];
    if (context->queue_family >= vk_queue_families(instance, context->physical_device, families) ||
        !(families[context->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "context.queue_family is %" PRIu32 ", which is no family that computes",
                    context->queue_family);
    return vk_features_keep_enabled(context->device_create_info, &gpu->info);
}

vkern_status gpu_wrap(gpu *gpu, const vkern_vulkan_place *place, int64_t bytes, int64_t alignment,
                      gpu_buffer *buffer) {
    *buffer = (gpu_buffer){0};
    if (!gpu->imported.device)
        return FAIL(VKERN_ERROR_ARGUMENT, "the device was not opened by vkern_vulkan_open");
    if (bytes == 0)
        return VKERN_OK;
    if (!place->buffer)
        return FAIL(VKERN_ERROR_ARGUMENT, "place.buffer is VK_NULL_HANDLE");
    if (place->offset % (uint64_t)alignment != 0)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "place.offset is %" PRIu64 ", and must be a multiple of the element's %" PRId64
                    " bytes",
                    place->offset, alignment);
    VkMemoryRequirements needs;
    gpu->vk.GetBufferMemoryRequirements(gpu->device, place->buffer, &needs);
    if (place->buffer_bytes > needs.size)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "place.buffer_bytes is %" PRIu64 ", and the buffer has at most %" PRIu64,
                    place->buffer_bytes, needs.size);
    const uint64_t usable = place->buffer_bytes / GPU_VECTOR_BYTES * GPU_VECTOR_BYTES;
    if (place->offset > usable || (uint64_t)bytes > usable - place->offset)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "%" PRId64 " bytes at offset %" PRIu64 " do not fit a buffer of %" PRIu64
                    ", of which only whole groups of 16 count",
                    bytes, place->offset, place->buffer_bytes);
    const VkBufferDeviceAddressInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                            .buffer = place->buffer};
    const uint64_t address = gpu->vk.GetBufferDeviceAddress(gpu->device, &info);
    if (address % GPU_VECTOR_BYTES != 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "the buffer's address is no multiple of 16");

    gpu_block *block = malloc(sizeof *block);
    if (!block)
        return FAIL_HOST_MEMORY();
    *block = (gpu_block){
        .buffer = place->buffer, .bytes = (int64_t)place->buffer_bytes, .address = address};
    *buffer = (gpu_buffer){.block = block,
                           .address = address + place->offset,
                           .bytes = bytes,
                           .logged_jobs = gpu->faults.logged_jobs};
    return VKERN_OK;
}

vkern_vulkan_place gpu_locate(const gpu_buffer *buffer, uint64_t address) {
    const gpu_block *block = buffer->block;
    return (vkern_vulkan_place){sizeof(vkern_vulkan_place), block->buffer,
                                (VkDeviceSize)block->bytes, address - block->address};
}

/* The program may use the host as well as the device on its side of the semaphore. */
static void record_host_barrier(gpu *gpu, bool is_wait) {
    const VkPipelineStageFlags ours = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                               host = VK_PIPELINE_STAGE_HOST_BIT;
    const VkMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = is_wait ? VK_ACCESS_HOST_WRITE_BIT : VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = is_wait ? VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT
                                 : VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT};
    gpu->vk.CmdPipelineBarrier(gpu->stream.commands.open, is_wait ? host : ours,
                               is_wait ? ours : host, 0, 1, &barrier, 0, NULL, 0, NULL);
}

vkern_status gpu_meet(gpu *gpu, const gpu_meeting *meeting) {
    TRY(stream_enter(gpu));
    /* Earlier calls must not be held up, and their results must be there to read. */
    while (meeting->is_wait && gpu->stream.commands.count > 0) {
        TRY(stream_leave(gpu, true));
        TRY(stream_enter(gpu));
    }
    record_host_barrier(gpu, meeting->is_wait);
    const vkern_status status = batch_submit(gpu, meeting);
    os_unlock(&gpu->stream.lock);
    return status;
}
