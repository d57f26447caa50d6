/* A small heap, a budget, few allocations, device memory that the host cannot reach, and cached
 * memory that is not coherent.
 *
 * Mapping such memory gives a shadow of it, which starts as rubbish. Only a flush carries the
 * host's writes across, and only an invalidation the device's. */
#include "layer.h"

#include <inttypes.h>

enum { RUBBISH = 0xd5 };

typedef struct allocation {
    struct allocation *next;
    VkDeviceMemory handle;
    VkDeviceSize bytes;
    VkMemoryType type;
    char *mapped, *shadow; /* both of the whole allocation */
} allocation;

static void add_type(memory_types *types, const VkPhysicalDeviceMemoryProperties *real,
                     VkMemoryPropertyFlags needed, VkMemoryPropertyFlags told) {
    uint32_t i = 0;
    while ((real->memoryTypes[i].propertyFlags & needed) != needed) /* Every device has one. */
        i++;
    told |= real->memoryTypes[i].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    types->real[types->told.memoryTypeCount] = i;
    types->told.memoryTypes[types->told.memoryTypeCount++] =
        (VkMemoryType){told, real->memoryTypes[i].heapIndex};
}

static memory_types presented_types(const poor_instance *instance, VkPhysicalDevice physical) {
    VkPhysicalDeviceMemoryProperties real;
    instance->GetPhysicalDeviceMemoryProperties(physical, &real);
    memory_types types = {.told = real};
    for (uint32_t i = 0; i < real.memoryTypeCount; i++)
        types.real[i] = i;
    for (uint32_t i = 0; i < real.memoryHeapCount && (instance->traits & TRAIT_HEAP); i++)
        types.told.memoryHeaps[i].size = MIN(real.memoryHeaps[i].size, instance->heap_bytes);
    if (instance->traits & (TRAIT_COHERENCE | TRAIT_BUS)) {
        const VkMemoryPropertyFlags visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
                                    coherent = visible | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
        types.told.memoryTypeCount = 0;
        add_type(&types, &real, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0);
        add_type(&types, &real, coherent,
                 (instance->traits & TRAIT_COHERENCE ? visible : coherent) |
                     VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
        add_type(&types, &real, coherent, coherent);
        for (uint32_t i = 1; i < types.told.memoryTypeCount && (instance->traits & TRAIT_BUS); i++)
            types.told.memoryTypes[i].propertyFlags &=
                ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    }
    return types;
}

static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical,
                                              VkPhysicalDeviceMemoryProperties *properties) {
    *properties = presented_types(instance_of(physical), physical).told;
}

static VkDeviceSize budget_of(const VkMemoryHeap *heap) {
    return MIN(heap->size, (VkDeviceSize)(number_in("POOR_BUDGET_MIB", 0x1p40) * MIB));
}

static void GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice physical,
                                               VkPhysicalDeviceMemoryProperties2 *all) {
    const poor_instance *instance = instance_of(physical);
    instance->GetPhysicalDeviceMemoryProperties2(physical, all);
    GetPhysicalDeviceMemoryProperties(physical, &all->memoryProperties);
    for (VkBaseOutStructure *part = all->pNext; part; part = part->pNext) {
        if (part->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT ||
            !(instance->traits & TRAIT_BUDGET))
            continue;
        VkPhysicalDeviceMemoryBudgetPropertiesEXT *told = (void *)part;
        for (uint32_t i = 0; i < all->memoryProperties.memoryHeapCount; i++) {
            told->heapBudget[i] = budget_of(&all->memoryProperties.memoryHeaps[i]);
            told->heapUsage[i] = instance->heap_used[i];
        }
    }
}

void memory_start(poor_device *device, VkPhysicalDevice physical) {
    pthread_mutex_init(&device->memory.lock, NULL);
    device->memory.types = presented_types(device->instance, physical);
}

void memory_stop(poor_device *device) {
    if (device->memory.allocations)
        complain("to be destroyed with %u allocations", device->memory.allocation_count);
    pthread_mutex_destroy(&device->memory.lock);
}

static void present_needs(const poor_device *device, VkMemoryRequirements *needs) {
    const memory_types *types = &device->memory.types;
    uint32_t allowed = 0;
    for (uint32_t i = 0; i < types->told.memoryTypeCount; i++)
        allowed |= (needs->memoryTypeBits >> types->real[i] & 1) << i;
    needs->memoryTypeBits = allowed;
    if (device->instance->traits & TRAIT_LIMITS) {
        needs->alignment = MAX(needs->alignment, (VkDeviceSize)LARGEST_ALIGNMENT);
        needs->size = (VkDeviceSize)round_up((int64_t)needs->size, LARGEST_ALIGNMENT);
    }
}

static void GetBufferMemoryRequirements(VkDevice handle, VkBuffer buffer,
                                        VkMemoryRequirements *needs) {
    device_of(handle)->GetBufferMemoryRequirements(handle, buffer, needs);
    present_needs(device_of(handle), needs);
}

static void GetBufferMemoryRequirements2(VkDevice handle,
                                         const VkBufferMemoryRequirementsInfo2 *info,
                                         VkMemoryRequirements2 *needs) {
    device_of(handle)->GetBufferMemoryRequirements2(handle, info, needs);
    present_needs(device_of(handle), &needs->memoryRequirements);
}

static VkResult check_room(const poor_device *device, const allocation *wanted) {
    const poor_memory *memory = &device->memory;
    const unsigned traits = device->instance->traits;
    const uint32_t heap = wanted->type.heapIndex;
    if ((traits & TRAIT_LIMITS) && memory->allocation_count >= LEAST_ALLOCATIONS)
        return VK_ERROR_TOO_MANY_OBJECTS;
    if (((traits & TRAIT_LIMITS) && wanted->bytes > LEAST_ALLOCATION_BYTES) ||
        ((traits & TRAIT_HEAP) &&
         wanted->bytes > memory->types.told.memoryHeaps[heap].size - memory->heap_used[heap]))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    /* A driver may well grant it, and be slow. Without extensions a program cannot know. */
    if ((traits & TRAIT_BUDGET) && !(traits & TRAIT_LIMITS) &&
        device->instance->heap_used[heap] + wanted->bytes >
            budget_of(&memory->types.told.memoryHeaps[heap]))
        complain("%" PRIu64 " bytes past its budget", wanted->bytes);
    return VK_SUCCESS;
}

static VkResult AllocateMemory(VkDevice handle, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDeviceMemory *allocated) {
    poor_device *device = device_of(handle);
    poor_memory *memory = &device->memory;
    allocation *made = calloc(1, sizeof *made);
    if (!made)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    made->bytes = info->allocationSize;
    made->type = memory->types.told.memoryTypes[info->memoryTypeIndex];
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = memory->types.real[info->memoryTypeIndex];

    pthread_mutex_lock(&memory->lock);
    VkResult result = check_room(device, made);
    if (result == VK_SUCCESS)
        result = device->AllocateMemory(handle, &real, allocator, allocated);
    if (result == VK_SUCCESS) {
        made->handle = *allocated;
        made->next = memory->allocations;
        memory->allocations = made;
        memory->allocation_count++;
        memory->heap_used[made->type.heapIndex] += made->bytes;
        device->instance->heap_used[made->type.heapIndex] += made->bytes;
    } else {
        free(made);
    }
    pthread_mutex_unlock(&memory->lock);
    return result;
}

static allocation *look_up(poor_memory *memory, VkDeviceMemory handle, bool forgets) {
    pthread_mutex_lock(&memory->lock);
    allocation **at = &memory->allocations;
    while ((*at)->handle != handle)
        at = &(*at)->next;
    allocation *found = *at;
    if (forgets) {
        *at = found->next;
        memory->allocation_count--;
        memory->heap_used[found->type.heapIndex] -= found->bytes;
    }
    pthread_mutex_unlock(&memory->lock);
    return found;
}

static void FreeMemory(VkDevice handle, VkDeviceMemory freed,
                       const VkAllocationCallbacks *allocator) {
    if (!freed)
        return;
    poor_device *device = device_of(handle);
    allocation *found = look_up(&device->memory, freed, true);
    device->FreeMemory(handle, freed, allocator);
    device->instance->heap_used[found->type.heapIndex] -= found->bytes;
    free(found->shadow);
    free(found);
}

static VkResult MapMemory(VkDevice handle, VkDeviceMemory memory, VkDeviceSize offset,
                          VkDeviceSize bytes, VkMemoryMapFlags flags, void **data) {
    poor_device *device = device_of(handle);
    allocation *found = look_up(&device->memory, memory, false);
    if (!(found->type.propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)) {
        complain("to map memory that the host cannot see");
        return VK_ERROR_MEMORY_MAP_FAILED;
    }
    if (found->type.propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
        return device->MapMemory(handle, memory, offset, bytes, flags, data);
    char *shadow = aligned_alloc(LARGEST_ALIGNMENT,
                                 (size_t)round_up((int64_t)found->bytes, LARGEST_ALIGNMENT));
    const VkResult result = shadow
                                ? device->MapMemory(handle, memory, 0, VK_WHOLE_SIZE, flags, data)
                                : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (result != VK_SUCCESS) {
        free(shadow);
        return result;
    }
    found->mapped = *data;
    found->shadow = memset(shadow, RUBBISH, found->bytes);
    *data = shadow + offset;
    return VK_SUCCESS;
}

static void UnmapMemory(VkDevice handle, VkDeviceMemory memory) {
    poor_device *device = device_of(handle);
    allocation *found = look_up(&device->memory, memory, false);
    free(found->shadow);
    found->shadow = NULL;
    device->UnmapMemory(handle, memory);
}

static VkResult carry(VkDevice handle, uint32_t count, const VkMappedMemoryRange *ranges,
                      bool to_host) {
    for (const VkMappedMemoryRange *range = ranges; range < ranges + count; range++) {
        const allocation *found = look_up(&device_of(handle)->memory, range->memory, false);
        const VkDeviceSize begin = range->offset,
                           end = range->size == VK_WHOLE_SIZE ? found->bytes : begin + range->size;
        if (begin % LARGEST_ALIGNMENT || begin > end || end > found->bytes ||
            (end % LARGEST_ALIGNMENT && end != found->bytes))
            complain("a mapped range from %" PRIu64 " to %" PRIu64, begin, end);
        else if (found->shadow && to_host)
            memcpy(found->shadow + begin, found->mapped + begin, end - begin);
        else if (found->shadow)
            memcpy(found->mapped + begin, found->shadow + begin, end - begin);
    }
    return VK_SUCCESS;
}

static VkResult FlushMappedMemoryRanges(VkDevice handle, uint32_t count,
                                        const VkMappedMemoryRange *ranges) {
    return carry(handle, count, ranges, false);
}

static VkResult InvalidateMappedMemoryRanges(VkDevice handle, uint32_t count,
                                             const VkMappedMemoryRange *ranges) {
    return carry(handle, count, ranges, true);
}

enum { ANY = TRAIT_LIMITS | TRAIT_BUS | TRAIT_COHERENCE | TRAIT_HEAP | TRAIT_BUDGET };

const hook memory_hooks[] = {HOOK(GetPhysicalDeviceMemoryProperties, ANY),
                             HOOK(GetPhysicalDeviceMemoryProperties2, ANY),
                             HOOK(GetBufferMemoryRequirements, ANY),
                             HOOK(GetBufferMemoryRequirements2, ANY),
                             HOOK(AllocateMemory, ANY),
                             HOOK(FreeMemory, ANY),
                             HOOK(MapMemory, TRAIT_COHERENCE),
                             HOOK(UnmapMemory, TRAIT_COHERENCE),
                             HOOK(FlushMappedMemoryRanges, TRAIT_COHERENCE),
                             HOOK(InvalidateMappedMemoryRanges, TRAIT_COHERENCE),
                             {0}};
