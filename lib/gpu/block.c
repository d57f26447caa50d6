/* Allocations from the driver. */
#include "gpu/internal.h"

#include "base/numbers.h"

/* No device's nonCoherentAtomSize is larger, and each divides it. */
enum { LARGEST_ATOM_BYTES = 256 };

/* On the device's main heap, and cached if it can be. -1 if there is none. */
static int shared_memory_type(const gpu *gpu, uint32_t allowed) {
    const VkPhysicalDeviceMemoryProperties *memory = &gpu->memory;
    const int first = vk_memory_type(memory, UINT32_MAX, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    for (uint32_t i = 0; i < memory->memoryTypeCount; i++)
        if (memory->memoryTypes[i].heapIndex != memory->memoryTypes[MAX(first, 0)].heapIndex)
            allowed &= ~(1U << i);
    const VkMemoryPropertyFlags both = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                       VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                       VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const int cached = vk_memory_type(memory, allowed, both | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    return cached >= 0 ? cached : vk_memory_type(memory, allowed, both);
}

bool block_memory_is_shared(const gpu *gpu) {
    return (gpu->info.facts.kind == VKERN_DEVICE_INTEGRATED || gpu_is_software(&gpu->info)) &&
           shared_memory_type(gpu, UINT32_MAX) >= 0;
}

static int choose_memory_type(const gpu *gpu, uint32_t allowed, block_kind kind) {
    if (kind == BLOCK_DEVICE)
        return gpu->shares_memory
                   ? shared_memory_type(gpu, allowed)
                   : vk_memory_type(&gpu->memory, allowed, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    /* Every device has coherent host memory, but reading is very slow unless it is cached, and
     * phones have none that is both. */
    const VkMemoryPropertyFlags coherent =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const VkMemoryPropertyFlags cached =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    int type = vk_memory_type(&gpu->memory, allowed, coherent | cached);
    if (type < 0 && kind == BLOCK_STAGING)
        type = vk_memory_type(&gpu->memory, allowed, cached);
    return type >= 0 ? type : vk_memory_type(&gpu->memory, allowed, coherent);
}

uint32_t block_heap(const gpu *gpu, block_kind kind) {
    const int type = choose_memory_type(gpu, UINT32_MAX, kind);
    return gpu->memory.memoryTypes[MAX(type, 0)].heapIndex;
}

static vkern_status fill_block(gpu *gpu, gpu_block *block, block_kind kind) {
    VkBufferCreateInfo buffer_info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                      .size = (VkDeviceSize)block->bytes,
                                      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                               VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (kind != BLOCK_STAGING)
        buffer_info.usage |=
            VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    const uint32_t families[] = {gpu->queue_family, gpu->copies.family};
    if (copy_queue_has_own_family(gpu)) {
        buffer_info.sharingMode = VK_SHARING_MODE_CONCURRENT;
        buffer_info.queueFamilyIndexCount = COUNT_OF(families);
        buffer_info.pQueueFamilyIndices = families;
    }
    VkBuffer buffer = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreateBuffer, gpu->device, &buffer_info, NULL, &buffer));
    block->buffer = buffer;

    VkMemoryRequirements needs;
    gpu->vk.GetBufferMemoryRequirements(gpu->device, buffer, &needs);
    const int type = choose_memory_type(gpu, needs.memoryTypeBits, kind);
    if (type < 0)
        return FAIL(VKERN_ERROR_DEVICE, "the driver offers no memory type for a buffer");
    const VkMemoryAllocateFlagsInfo addressable = {.sType =
                                                       VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                                   .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo memory_info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                              .pNext = kind == BLOCK_STAGING ? NULL : &addressable,
                                              .allocationSize = needs.size,
                                              .memoryTypeIndex = (uint32_t)type};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, AllocateMemory, gpu->device, &memory_info, NULL, &memory));
    block->memory = memory;
    const VkMemoryPropertyFlags flags = gpu->memory.memoryTypes[type].propertyFlags;
    block->is_coherent = flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    block->is_cached = flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    TRY(VK_CALL(gpu->vk, BindBufferMemory, gpu->device, buffer, memory, 0));

    if (kind != BLOCK_DEVICE || gpu->shares_memory)
        TRY(VK_CALL(gpu->vk, MapMemory, gpu->device, memory, 0, VK_WHOLE_SIZE, 0, &block->mapped));
    if (kind == BLOCK_STAGING)
        return VKERN_OK;
    const VkBufferDeviceAddressInfo address_info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
    block->address = gpu->vk.GetBufferDeviceAddress(gpu->device, &address_info);
    /* Vulkan promises less, but an allocation's start is a page's wherever we know of. */
    if (block->address % GPU_VECTOR_BYTES != 0)
        return FAIL(VKERN_ERROR_DEVICE, "the driver placed a buffer off a boundary of 16 bytes");
    return kind == BLOCK_DEVICE ? extents_init(&block->parts, block->bytes) : VKERN_OK;
}

vkern_status block_create(gpu *gpu, int64_t bytes, block_kind kind, gpu_block **created) {
    gpu_block *block = calloc(1, sizeof *block);
    if (!block)
        return FAIL_HOST_MEMORY();
    block->bytes = bytes;
    const vkern_status status = fill_block(gpu, block, kind);
    if (status == VKERN_OK)
        *created = block;
    else
        block_destroy_all(gpu, block);
    return status;
}

void block_destroy_all(gpu *gpu, gpu_block *first) {
    for (gpu_block *block = first, *next; block; block = next) {
        next = block->next;
        gpu->vk.DestroyBuffer(gpu->device, block->buffer, NULL);
        gpu->vk.FreeMemory(gpu->device, block->memory, NULL);
        extents_release(&block->parts);
        free(block);
    }
}

static VkMappedMemoryRange start_of(const gpu_block *block, int64_t bytes) {
    return (VkMappedMemoryRange){.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                 .memory = block->memory,
                                 .size = (VkDeviceSize)round_up(bytes, LARGEST_ATOM_BYTES)};
}

vkern_status block_flush(gpu *gpu, const gpu_block *block, int64_t bytes) {
    const VkMappedMemoryRange range = start_of(block, bytes);
    return block->is_coherent ? VKERN_OK
                              : VK_CALL(gpu->vk, FlushMappedMemoryRanges, gpu->device, 1, &range);
}

vkern_status block_invalidate(gpu *gpu, const gpu_block *block, int64_t bytes) {
    const VkMappedMemoryRange range = start_of(block, bytes);
    return block->is_coherent
               ? VKERN_OK
               : VK_CALL(gpu->vk, InvalidateMappedMemoryRanges, gpu->device, 1, &range);
}
