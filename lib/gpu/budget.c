/* The share of a heap that the driver grants this process, by VK_EXT_memory_budget. It changes as
 * other programs come and go, and allocations beyond it fail or are slow. */
#include "gpu/internal.h"

#include "base/numbers.h"

#define MOST_SPARED_BYTES (33 * MIB)

/* The query is the physical device's, so the extension need not have been enabled. */
heap_budget vk_heap_budget(const vk_instance *instance, int index, uint32_t heap) {
    VkPhysicalDeviceMemoryBudgetPropertiesEXT told = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 all = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &told};
    instance->GetPhysicalDeviceMemoryProperties2(instance->devices[index], &all);
    /* Lavapipe's usage is its heap less the host's free memory, which may wrap. So does this. */
    return (heap_budget){(int64_t)told.heapBudget[heap],
                         (int64_t)(told.heapBudget[heap] - told.heapUsage[heap])};
}

int64_t budget_spared_of(int64_t bytes) {
    return MIN(bytes / 4, MOST_SPARED_BYTES);
}

heap_budget budget_for(gpu *gpu, block_kind kind) {
    if (!gpu->info.budget_bytes)
        return (heap_budget){INT64_MAX, INT64_MAX};
    const uint32_t heap = block_heap(gpu, kind);
    heap_budget budget = vk_heap_budget(gpu->instance, gpu->info.facts.index, heap);
    const int64_t spared = MAX(budget_spared_of(budget.bytes), 2 * STAGING_BYTES);
    if (kind == BLOCK_DEVICE && heap == block_heap(gpu, BLOCK_STAGING))
        budget.free_bytes -= MAX(spared - gpu->staging.block_count * STAGING_BYTES, 0);
    budget.free_bytes = MAX(budget.free_bytes, 0);
    return budget;
}
