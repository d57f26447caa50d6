/* The share of a heap that the driver grants this process, by VK_EXT_memory_budget. It changes as
 * other programs come and go, and allocations beyond it fail or are slow. */
#include "gpu/internal.h"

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
