/* A program of plain Vulkan that oversteps what the layer presents with all its traits. */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include "../c/unit.h"

static PFN_vkGetInstanceProcAddr find;
static VkInstance instance;
static VkPhysicalDevice physical;
static VkDevice device;

#define VK(name, ...) ((PFN_vk##name)find(instance, "vk" #name))(__VA_ARGS__)
#define INFO(tag) .sType = VK_STRUCTURE_TYPE_##tag
#define EXPECT_SUCCESS(call) EXPECT((call) == VK_SUCCESS)

enum { LOCAL_TYPE, CACHED_TYPE, COHERENT_TYPE };

static VkResult create_device(const VkPhysicalDeviceFeatures *features, void *more) {
    VkPhysicalDeviceTimelineSemaphoreFeatures timeline = {
        INFO(PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES), more, VK_TRUE};
    const VkDeviceQueueCreateInfo queue = {INFO(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                           .pQueuePriorities = &(float){1}};
    const VkDeviceCreateInfo info = {INFO(DEVICE_CREATE_INFO), &timeline, .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue, .pEnabledFeatures = features};
    return VK(CreateDevice, physical, &info, NULL, &device);
}

static void start(void) {
    void *symbol = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr");
    memcpy(&find, &symbol, sizeof symbol);
    const VkApplicationInfo application = {INFO(APPLICATION_INFO),
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo info = {INFO(INSTANCE_CREATE_INFO),
                                       .pApplicationInfo = &application};
    EXPECT_SUCCESS(VK(CreateInstance, &info, NULL, &instance));
    EXPECT(VK(EnumeratePhysicalDevices, instance, &(uint32_t){1}, &physical) >= VK_SUCCESS);
    EXPECT_SUCCESS(create_device(NULL, NULL));
}

static void stop(void) {
    VK(DestroyDevice, device, NULL);
    VK(DestroyInstance, instance, NULL);
    instance = VK_NULL_HANDLE;
}

static VkResult allocate(int64_t bytes, uint32_t type, VkDeviceMemory *memory) {
    const VkMemoryAllocateInfo info = {INFO(MEMORY_ALLOCATE_INFO), NULL, (VkDeviceSize)bytes, type};
    return VK(AllocateMemory, device, &info, NULL, memory);
}

typedef struct buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    unsigned char *bytes;
} buffer;

static buffer mapped_buffer(int64_t bytes, uint32_t type) {
    const VkBufferCreateInfo info = {INFO(BUFFER_CREATE_INFO), .size = (VkDeviceSize)bytes,
                                     .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    buffer made;
    EXPECT_SUCCESS(VK(CreateBuffer, device, &info, NULL, &made.handle));
    EXPECT_SUCCESS(allocate(bytes, type, &made.memory));
    EXPECT_SUCCESS(VK(BindBufferMemory, device, made.handle, made.memory, 0));
    EXPECT_SUCCESS(VK(MapMemory, device, made.memory, 0, VK_WHOLE_SIZE, 0, (void **)&made.bytes));
    return made;
}

static void destroy_buffer(buffer gone) {
    VK(DestroyBuffer, device, gone.handle, NULL);
    VK(FreeMemory, device, gone.memory, NULL);
}

/* Copies so many times in one submission, and waits. */
static VkResult copy(buffer from, buffer to, int64_t bytes, int times) {
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkQueue queue;
    VK(GetDeviceQueue, device, 0, 0, &queue);
    const VkCommandPoolCreateInfo pool_info = {INFO(COMMAND_POOL_CREATE_INFO)};
    EXPECT_SUCCESS(VK(CreateCommandPool, device, &pool_info, NULL, &pool));
    const VkCommandBufferAllocateInfo one = {INFO(COMMAND_BUFFER_ALLOCATE_INFO),
                                             .commandPool = pool, .commandBufferCount = 1};
    EXPECT_SUCCESS(VK(AllocateCommandBuffers, device, &one, &commands));
    VK(BeginCommandBuffer, commands, &(VkCommandBufferBeginInfo){INFO(COMMAND_BUFFER_BEGIN_INFO)});
    for (int i = 0; i < times; i++)
        VK(CmdCopyBuffer, commands, from.handle, to.handle, 1,
           &(VkBufferCopy){.size = (VkDeviceSize)bytes});
    VK(EndCommandBuffer, commands);
    const VkSubmitInfo submit = {INFO(SUBMIT_INFO), .commandBufferCount = 1,
                                 .pCommandBuffers = &commands};
    VkResult result = VK(QueueSubmit, queue, 1, &submit, VK_NULL_HANDLE);
    if (result == VK_SUCCESS)
        result = VK(QueueWaitIdle, queue);
    VK(DestroyCommandPool, device, pool, NULL);
    return result;
}

/* A shader that does nothing, in workgroups of this size. */
static VkResult create_module(uint32_t capability, uint32_t invocations, VkShaderModule *module) {
    /* clang-format off */
    const uint32_t words[] = {
        0x07230203, 0x10000, 0, 5, 0,
        2 << 16 | 17, 1,                            /* OpCapability Shader */
        2 << 16 | 17, capability,
        3 << 16 | 14, 0, 1,                         /* OpMemoryModel Logical GLSL450 */
        4 << 16 | 15, 5, 1, 'f',                    /* OpEntryPoint GLCompute %1 "f" */
        6 << 16 | 16, 1, 17, invocations, 1, 1,     /* OpExecutionMode %1 LocalSize */
        2 << 16 | 19, 2, 3 << 16 | 33, 3, 2,        /* %2 is void, and %3 a function of it */
        5 << 16 | 54, 2, 1, 0, 3, 2 << 16 | 248, 4, /* %1 = OpFunction, %4 = OpLabel */
        1 << 16 | 253, 1 << 16 | 56};               /* OpReturn, OpFunctionEnd */
    /* clang-format on */
    const VkShaderModuleCreateInfo info = {INFO(SHADER_MODULE_CREATE_INFO),
                                           .codeSize = sizeof words, .pCode = words};
    return VK(CreateShaderModule, device, &info, NULL, module);
}

static void the_least_is_told(void) {
    start();
    VkPhysicalDeviceVulkan11Properties v11 = {INFO(PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)};
    VkPhysicalDeviceProperties2 all = {INFO(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &v11};
    VK(GetPhysicalDeviceProperties2, physical, &all);
    EXPECT(all.properties.apiVersion == VK_API_VERSION_1_2);
    EXPECT(all.properties.limits.maxComputeSharedMemorySize == 16 * KIB);
    EXPECT(all.properties.limits.nonCoherentAtomSize == 256);
    EXPECT(v11.maxMemoryAllocationSize == GIB);
    EXPECT(v11.subgroupSupportedOperations == VK_SUBGROUP_FEATURE_BASIC_BIT);
    VkQueueFamilyProperties family;
    VK(GetPhysicalDeviceQueueFamilyProperties, physical, &(uint32_t){1}, &family);
    EXPECT(family.timestampValidBits == 0);
    uint32_t extensions = 1;
    VK(EnumerateDeviceExtensionProperties, physical, NULL, &extensions, NULL);
    EXPECT(extensions == 0);
    stop();
}

static void hidden_features_are_refused(void) {
    start();
    VkPhysicalDevice16BitStorageFeatures storage = {INFO(PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES)};
    VkPhysicalDeviceFeatures2 all = {INFO(PHYSICAL_DEVICE_FEATURES_2), .pNext = &storage};
    VK(GetPhysicalDeviceFeatures2, physical, &all);
    EXPECT(!all.features.shaderFloat64 && !storage.storageBuffer16BitAccess);
    VK(DestroyDevice, device, NULL);
    EXPECT(create_device(&(VkPhysicalDeviceFeatures){.shaderFloat64 = VK_TRUE}, NULL) ==
           VK_ERROR_FEATURE_NOT_PRESENT);
    storage.storageBuffer16BitAccess = VK_TRUE;
    EXPECT(create_device(NULL, &storage) == VK_ERROR_FEATURE_NOT_PRESENT);
    EXPECT_SUCCESS(create_device(&all.features, NULL));
    stop();
}

static void hidden_capabilities_are_refused(void) {
    enum { FLOAT_64 = 10, INT_64 = 11, BASIC = 61, ARITHMETIC = 63, STORAGE_16 = 4433 };
    const uint32_t hidden[] = {FLOAT_64, INT_64, ARITHMETIC, STORAGE_16};
    start();
    VkShaderModule module;
    for (size_t i = 0; i < COUNT_OF(hidden); i++)
        EXPECT(create_module(hidden[i], 1, &module) == VK_ERROR_FEATURE_NOT_PRESENT);
    EXPECT_SUCCESS(create_module(BASIC, 1, &module));
    VK(DestroyShaderModule, device, module, NULL);
    stop();
}

static void only_flushing_and_invalidating_carry_data(void) {
    start();
    const buffer cached = mapped_buffer(512, CACHED_TYPE),
                 plain = mapped_buffer(512, COHERENT_TYPE);
    VkMappedMemoryRange range = {INFO(MAPPED_MEMORY_RANGE), NULL, cached.memory, 0, VK_WHOLE_SIZE};
    memset(cached.bytes, 1, 512);
    EXPECT_SUCCESS(VK(FlushMappedMemoryRanges, device, 1, &range));
    memset(cached.bytes, 2, 512);
    range.offset = range.size = 256;
    EXPECT_SUCCESS(VK(FlushMappedMemoryRanges, device, 1, &range));
    EXPECT_SUCCESS(copy(cached, plain, 512, 1));
    EXPECT(plain.bytes[255] == 1 && plain.bytes[256] == 2);

    memset(plain.bytes, 3, 512);
    EXPECT_SUCCESS(copy(plain, cached, 512, 1));
    EXPECT_SUCCESS(VK(InvalidateMappedMemoryRanges, device, 1, &range));
    EXPECT(cached.bytes[255] == 2 && cached.bytes[256] == 3);
    destroy_buffer(cached);
    destroy_buffer(plain);
    stop();
}

static void memory_runs_out(void) {
    start();
    static VkDeviceMemory memories[4097];
    EXPECT_SUCCESS(allocate(200 * MIB, LOCAL_TYPE, &memories[0]));
    EXPECT(allocate(57 * MIB, LOCAL_TYPE, &memories[1]) == VK_ERROR_OUT_OF_DEVICE_MEMORY);
    VK(FreeMemory, device, memories[0], NULL);
    for (int i = 0; i < 4096; i++)
        EXPECT_SUCCESS(allocate(i ? 256 : 57 * MIB, LOCAL_TYPE, &memories[i]));
    EXPECT(allocate(256, LOCAL_TYPE, &memories[4096]) == VK_ERROR_TOO_MANY_OBJECTS);
    for (int i = 0; i < 4096; i++)
        VK(FreeMemory, device, memories[i], NULL);
    stop();
}

/* Doubles the work of a submission until it is too much, which it is at last on any device. */
static void a_long_submission_loses_the_device(void) {
    start();
    const buffer a = mapped_buffer(16 * MIB, COHERENT_TYPE),
                 b = mapped_buffer(16 * MIB, COHERENT_TYPE);
    EXPECT_SUCCESS(copy(a, b, 256, 1));
    VkResult result = VK_SUCCESS;
    for (int times = 1; result == VK_SUCCESS && times <= 16384; times *= 2)
        result = copy(a, b, 16 * MIB, times);
    EXPECT(result == VK_ERROR_DEVICE_LOST);
    EXPECT(copy(a, b, 256, 1) == VK_ERROR_DEVICE_LOST);
    destroy_buffer(a);
    destroy_buffer(b);
    stop();
}

/* The test reads what the validation layer says of it. */
static void overstep_with_a_workgroup(void) {
    start();
    VkComputePipelineCreateInfo info = {INFO(COMPUTE_PIPELINE_CREATE_INFO),
                                        .stage = {INFO(PIPELINE_SHADER_STAGE_CREATE_INFO),
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                  .pName = "f"}};
    EXPECT_SUCCESS(create_module(1, 256, &info.stage.module));
    const VkPipelineLayoutCreateInfo layout = {INFO(PIPELINE_LAYOUT_CREATE_INFO)};
    EXPECT_SUCCESS(VK(CreatePipelineLayout, device, &layout, NULL, &info.layout));
    VkPipeline pipeline = VK_NULL_HANDLE;
    VK(CreateComputePipelines, device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
    VK(DestroyPipeline, device, pipeline, NULL);
    VK(DestroyPipelineLayout, device, info.layout, NULL);
    VK(DestroyShaderModule, device, info.stage.module, NULL);
    stop();
}

UNIT_MAIN(CASE(the_least_is_told), CASE(hidden_features_are_refused),
          CASE(hidden_capabilities_are_refused), CASE(only_flushing_and_invalidating_carry_data),
          CASE(memory_runs_out), CASE(a_long_submission_loses_the_device),
          CASE(overstep_with_a_workgroup))
