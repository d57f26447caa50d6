/* Bad indices, which kernels find and the host reports at its next read or wait.
 *
 * Each batch has a record of its own in host memory, which the host looks at only once the batch
 * has run. So the two never share it, and no fault is lost or reported twice. */
#include "gpu/internal.h"

#include <inttypes.h>

vkern_status faults_create(gpu *gpu) {
    const size_t bytes = STREAM_BATCHES * sizeof(index_fault);
    TRY(block_create(gpu, (int64_t)bytes, BLOCK_SHARED, &gpu->faults.records));
    memset(gpu->faults.records->mapped, 0, bytes);
    return VKERN_OK;
}

uint64_t faults_open_record(gpu *gpu) {
    const uint64_t serial = gpu->stream.begun, slot = serial % STREAM_BATCHES;
    gpu->faults.writers[slot] = serial;
    gpu->faults.needs_a_look = true;
    return gpu->faults.records->address + slot * sizeof(index_fault);
}

void faults_end_batch(gpu *gpu, VkCommandBuffer commands) {
    if (!gpu->faults.writers[gpu->stream.begun % STREAM_BATCHES])
        return;
    const VkMemoryBarrier for_host = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                      .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                      .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    gpu->vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                               VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &for_host, 0, NULL, 0, NULL);
}

void faults_collect(gpu *gpu) {
    gpu_faults *faults = &gpu->faults;
    if (!faults->needs_a_look)
        return;
    const uint64_t completed = gpu->stream.completed;
    bool awaits_more = false;
    for (uint64_t age = 1; age <= STREAM_BATCHES; age++) { /* oldest first */
        const size_t slot = (gpu->stream.begun + age) % STREAM_BATCHES;
        awaits_more |= faults->writers[slot] > completed;
        if (!faults->writers[slot] || faults->writers[slot] > completed)
            continue;
        index_fault *record = (index_fault *)faults->records->mapped + slot;
        if (!faults->unreported.is_set)
            faults->unreported = *record;
        record->is_set = 0;
        faults->writers[slot] = 0;
    }
    faults->needs_a_look = awaits_more || faults->unreported.is_set;
}

vkern_status faults_report(gpu *gpu) {
    if (!gpu->faults.needs_a_look)
        return VKERN_OK;
    os_lock(&gpu->stream.lock);
    faults_collect(gpu);
    const index_fault fault = gpu->faults.unreported;
    gpu->faults.unreported.is_set = 0;
    os_unlock(&gpu->stream.lock);
    if (!fault.is_set)
        return VKERN_OK;
    return FAIL(VKERN_ERROR_INDEX,
                "an earlier call was given the index %" PRId64
                ", which is out of range for an axis of length %" PRIu32,
                fault.index, fault.length);
}
