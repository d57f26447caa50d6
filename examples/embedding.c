/* A program with a Vulkan device of its own, which lends it to vkern. Three pieces of work follow
 * each other on the GPU, ordered by one timeline semaphore, and the host waits only for the last:
 *
 *   1  the program writes a matrix into its buffer
 *   2  vkern squares it, into an array of vkern's
 *   3  the program copies that back into its buffer
 */
#include <stdio.h>
#include <stdlib.h>
#include <vkern/vkern.h>
#include <vkern/vulkan.h>

#define VK(call) require((call) >= VK_SUCCESS, #call)
#define VKERN(call) require((call) == VKERN_OK, NULL)

static const float matrix[] = {1, 2, 3, 4};

static void require(bool holds, const char *call) {
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", call ? call : vkern_last_error());
    exit(1);
}

/* The program's own Vulkan. */

static vkern_vulkan_context ours = VKERN_VULKAN_CONTEXT_INIT;
static VkBuffer buffer;
static VkDeviceMemory memory;
static VkSemaphore timeline;
static VkCommandPool pool;

static void create_device(void) {
    const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                           .pApplicationInfo = &application};
    VK(vkCreateInstance(&instance, NULL, &ours.instance));
    VK(vkEnumeratePhysicalDevices(ours.instance, &(uint32_t){1}, &ours.physical_device));
    require(ours.physical_device, "finding a GPU");

    VkQueueFamilyProperties families[16];
    uint32_t count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(ours.physical_device, &count, families);
    while (ours.queue_family + 1 < count &&
           !(families[ours.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        ours.queue_family++;

    static const float priority = 1;
    static VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                            .queueCount = 1, .pQueuePriorities = &priority};
    queue.queueFamilyIndex = ours.queue_family;
    /* The two features that vkern needs. */
    static const VkPhysicalDeviceVulkan12Features features = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .bufferDeviceAddress = VK_TRUE,
        .timelineSemaphore = VK_TRUE};
    static const VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features,
                                              .queueCreateInfoCount = 1,
                                              .pQueueCreateInfos = &queue};
    ours.device_create_info = &device;
    VK(vkCreateDevice(ours.physical_device, &device, NULL, &ours.device));
    vkGetDeviceQueue(ours.device, ours.queue_family, 0, &ours.queue);

    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo semaphore = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                             .pNext = &type};
    VK(vkCreateSemaphore(ours.device, &semaphore, NULL, &timeline));
    const VkCommandPoolCreateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                              .queueFamilyIndex = ours.queue_family};
    VK(vkCreateCommandPool(ours.device, &commands, NULL, &pool));
}

static void create_buffer(void) {
    const VkBufferCreateInfo info = {
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = sizeof matrix,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VK(vkCreateBuffer(ours.device, &info, NULL, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(ours.device, buffer, &needs);
    VkPhysicalDeviceMemoryProperties offered;
    vkGetPhysicalDeviceMemoryProperties(ours.physical_device, &offered);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           !(offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    const VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags,
                                             needs.size, type};
    VK(vkAllocateMemory(ours.device, &allocation, NULL, &memory));
    VK(vkBindBufferMemory(ours.device, buffer, memory, 0));
}

static VkCommandBuffer begin_commands(void) {
    const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              .commandPool = pool, .commandBufferCount = 1};
    VkCommandBuffer commands = NULL;
    VK(vkAllocateCommandBuffers(ours.device, &info, &commands));
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK(vkBeginCommandBuffer(commands, &begin));
    return commands;
}

/* They start when the semaphore has reached step - 1, and then raise it to `step`. */
static void submit(VkCommandBuffer commands, uint64_t step) {
    VK(vkEndCommandBuffer(commands));
    const VkTimelineSemaphoreSubmitInfo values = {
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, .waitSemaphoreValueCount = 1,
        .pWaitSemaphoreValues = &(uint64_t){step - 1}, .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &step};
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               &values,
                               .waitSemaphoreCount = 1,
                               .pWaitSemaphores = &timeline,
                               .pWaitDstStageMask =
                                   &(VkPipelineStageFlags){VK_PIPELINE_STAGE_TRANSFER_BIT},
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands,
                               .signalSemaphoreCount = 1,
                               .pSignalSemaphores = &timeline};
    VK(vkQueueSubmit(ours.queue, 1, &info, VK_NULL_HANDLE));
}

static void show_to_host(VkCommandBuffer commands) {
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &barrier, 0, NULL, 0, NULL);
}

static void print_buffer_after(uint64_t step) {
    const VkSemaphoreWaitInfo wait = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, .semaphoreCount = 1,
                                      .pSemaphores = &timeline, .pValues = &step};
    VK(vkWaitSemaphores(ours.device, &wait, UINT64_MAX));
    void *mapped = NULL;
    VK(vkMapMemory(ours.device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    const float *values = mapped;
    printf("a @ a is [[%g, %g], [%g, %g]]\n", values[0], values[1], values[2], values[3]);
}

static void destroy_device(void) {
    VK(vkDeviceWaitIdle(ours.device));
    vkDestroyCommandPool(ours.device, pool, NULL);
    vkDestroySemaphore(ours.device, timeline, NULL);
    vkDestroyBuffer(ours.device, buffer, NULL);
    vkFreeMemory(ours.device, memory, NULL);
    vkDestroyDevice(ours.device, NULL);
    vkDestroyInstance(ours.instance, NULL);
}

/* Where the two meet. */

int main(void) {
    create_device();
    create_buffer();
    vkern_device *gpu = NULL;
    vkern_array *a = NULL, *square = NULL;
    vkern_vulkan_place place = VKERN_VULKAN_PLACE_INIT;
    place.buffer = buffer;
    place.buffer_bytes = sizeof matrix;
    VKERN(vkern_vulkan_open(&ours, NULL, &gpu));
    VKERN(vkern_vulkan_wrap(gpu, &place, VKERN_F32, 2, (size_t[]){2, 2}, &a));

    VkCommandBuffer commands = begin_commands();
    vkCmdUpdateBuffer(commands, buffer, 0, sizeof matrix, matrix);
    submit(commands, 1);

    VKERN(vkern_vulkan_wait_semaphore(gpu, timeline, 1));
    VKERN(vkern_matmul(a, a, NULL, &square));
    VKERN(vkern_vulkan_signal_semaphore(gpu, timeline, 2));

    VKERN(vkern_vulkan_locate(square, &place));
    commands = begin_commands();
    vkCmdCopyBuffer(commands, place.buffer, buffer, 1,
                    &(VkBufferCopy){place.offset, 0, sizeof matrix});
    show_to_host(commands);
    submit(commands, 3);
    print_buffer_after(3);

    vkern_array_release(a);
    vkern_array_release(square);
    vkern_device_close(gpu);
    destroy_device();
    return 0;
}
