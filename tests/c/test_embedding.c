/* vkern on a program's own device. A device that vkern opened plays the program's, so that these
 * tests need not link the loader. */
#include "gpu/internal.h"
#include "graph/device.h"
#include "unit.h"

enum { BUFFER_BYTES = 4096, POISON = 0x5a };

static gpu *host;
static gpu_block *block;
static unsigned char *mapped;
static VkSemaphore timeline;
static vk_features enabled;
static VkDeviceCreateInfo created;
static vkern_vulkan_context context;
static vkern_device *device;

static void set_up(uint32_t features) {
    EXPECT_OK(
        gpu_open(&(gpu_options){.wanted = getenv("VKERN_GPU"), .memory_limit = UINT64_MAX}, &host));
    EXPECT_OK(block_create(host, BUFFER_BYTES, BLOCK_SHARED, &block));
    mapped = memset(block->mapped, POISON, BUFFER_BYTES);
    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
    EXPECT_OK(VK_CALL(host->vk, CreateSemaphore, host->device, &info, NULL, &timeline));
    vk_features_request(features & host->info.features, &enabled);
    created = (VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .pNext = &enabled.all};
    context = (vkern_vulkan_context){sizeof context,
                                     host->instance->handle,
                                     host->instance->devices[host->info.facts.index],
                                     host->device,
                                     &created,
                                     host->stream.queue,
                                     .queue_family = host->queue_family};
}

static void open_device(void) {
    EXPECT_OK(vkern_vulkan_open(&context, NULL, &device));
}

static void close_device(void) {
    vkern_device_close(device);
    device = NULL;
}

static void tear_down(void) {
    close_device();
    stream_drain(host);
    host->vk.DestroySemaphore(host->device, timeline, NULL);
    block_destroy_all(host, block);
    gpu_close(host);
}

static vkern_status try_to_wrap(size_t offset, vkern_dtype dtype, size_t count,
                                vkern_array **array) {
    const vkern_vulkan_place place = {sizeof place, block->buffer, BUFFER_BYTES, offset};
    return vkern_vulkan_wrap(device, &place, dtype, 1, &count, array);
}

static vkern_array *wrapped(size_t offset, vkern_dtype dtype, size_t count) {
    vkern_array *array = NULL;
    EXPECT_OK(try_to_wrap(offset, dtype, count, &array));
    return array;
}

static bool reaches(uint64_t value, uint64_t nanoseconds) {
    const VkSemaphoreWaitInfo wait = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, .semaphoreCount = 1,
                                      .pSemaphores = &timeline, .pValues = &value};
    return host->vk.WaitSemaphores(host->device, &wait, nanoseconds) == VK_SUCCESS;
}

static void raise_to(uint64_t value) {
    const VkSemaphoreSignalInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, timeline,
                                        value};
    const PFN_vkSignalSemaphore signal =
        (PFN_vkSignalSemaphore)host->instance->GetDeviceProcAddr(host->device, "vkSignalSemaphore");
    EXPECT(signal(host->device, &info) == VK_SUCCESS);
}

#define EXPECT_REFUSED(call, status, words)                                                        \
    EXPECT((call) == (status) && strstr(vkern_last_error(), words))

static void calls_wait_for_the_program_and_it_for_them(void) {
    set_up(0);
    open_device();
    vkern_array *in = wrapped(0, VKERN_I32, 5), *out = wrapped(64, VKERN_I32, 5),
                *early = wrapped(128, VKERN_I32, 1);
    EXPECT_OK(vkern_fill(early, 7));
    EXPECT_OK(vkern_vulkan_signal_semaphore(device, timeline, 1));
    EXPECT_OK(vkern_vulkan_wait_semaphore(device, timeline, 2));
    EXPECT_OK(vkern_add(in, in, &out));
    EXPECT_OK(vkern_vulkan_signal_semaphore(device, timeline, 3));

    int32_t *words = block->mapped;
    EXPECT(reaches(1, UINT64_MAX) && words[32] == 7);
    EXPECT(!reaches(3, 200000000) && mapped[64] == POISON);
    for (int i = 0; i < 5; i++)
        words[i] = 100 + i;
    raise_to(2);
    EXPECT(reaches(3, UINT64_MAX));
    for (int i = 0; i < 5; i++)
        EXPECT(words[16 + i] == 200 + 2 * i);
    vkern_array_release(in);
    vkern_array_release(out);
    vkern_array_release(early);
    tear_down();
}

static void a_lazy_reads_the_buffer_before_it_is_handed_back(void) {
    set_up(0);
    open_device();
    int32_t *words = block->mapped, seen = 0;
    words[0] = 6;
    vkern_array *in = wrapped(0, VKERN_I32, 1), *result = NULL;
    vkern_lazy *lazy = NULL;
    EXPECT_OK(vkern_lazy_map(VKERN_OP_SQUARE, (vkern_operand[]){vkern_of_array(in)}, 1, &lazy));
    EXPECT_OK(vkern_vulkan_signal_semaphore(device, timeline, 1));
    EXPECT(reaches(1, UINT64_MAX));
    words[0] = 9;
    EXPECT_OK(vkern_lazy_compute(lazy, &result));
    EXPECT_OK(vkern_array_read(result, &seen, sizeof seen));
    EXPECT(seen == 36);
    vkern_lazy_release(lazy);
    vkern_array_release(in);
    vkern_array_release(result);
    tear_down();
}

static void only_an_arrays_own_bytes_change(void) {
    set_up(0);
    open_device();
    const unsigned char truths[5] = {1, 1, 1, 1, 1};
    unsigned char seen[5] = {0};
    vkern_array *filled = wrapped(3, VKERN_BOOL, 7),
                *written = wrapped(BUFFER_BYTES - 5, VKERN_BOOL, 5);
    EXPECT_OK(vkern_fill(filled, 1));
    EXPECT_OK(vkern_array_write(written, truths, sizeof truths));
    EXPECT_OK(vkern_array_read(written, seen, sizeof seen));
    EXPECT_OK(vkern_vulkan_signal_semaphore(device, timeline, 1));
    EXPECT(reaches(1, UINT64_MAX) && memcmp(seen, truths, sizeof seen) == 0);
    for (int i = 0; i < BUFFER_BYTES; i++)
        EXPECT(mapped[i] == ((i >= 3 && i < 10) || i >= BUFFER_BYTES - 5 ? 1 : POISON));

    vkern_array *tail = NULL;
    vkern_vulkan_place place = VKERN_VULKAN_PLACE_INIT;
    vkern_memory_info memory = VKERN_MEMORY_INFO_INIT;
    EXPECT_OK(vkern_array_slice(filled, 0, 6, 3, -2, &tail));
    EXPECT_OK(vkern_vulkan_locate(tail, &place));
    EXPECT(place.buffer == block->buffer && place.offset == 9 &&
           place.buffer_bytes == BUFFER_BYTES);
    vkern_array_release(tail);
    vkern_array_release(filled);
    vkern_array_release(written);
    EXPECT_OK(vkern_device_get_memory(device, &memory));
    EXPECT(memory.used_bytes == 0);
    tear_down();
}

static void whole_words_are_written_to_an_array_that_starts_inside_one(void) {
    set_up(0);
    open_device();
    const uint16_t halves[4] = {1, 2, 3, 4};
    vkern_array *array = wrapped(2, VKERN_F16, 4);
    EXPECT_OK(vkern_array_write(array, halves, sizeof halves));
    EXPECT_OK(vkern_vulkan_signal_semaphore(device, timeline, 1));
    EXPECT(reaches(1, UINT64_MAX) && memcmp(mapped + 2, halves, sizeof halves) == 0);
    EXPECT(mapped[1] == POISON && mapped[10] == POISON);
    vkern_array_release(array);
    tear_down();
}

static void closing_runs_the_calls_that_were_gathered(void) {
    set_up(0);
    open_device();
    vkern_array *array = wrapped(0, VKERN_I32, 1);
    EXPECT_OK(vkern_fill(array, 7));
    vkern_array_release(array);
    close_device();
    EXPECT(*(int32_t *)block->mapped == 7);
    tear_down();
}

static void a_recording_outlives_the_array_that_it_writes(void) {
    set_up(0);
    open_device();
    vkern_array *out = wrapped(16, VKERN_I32, 1);
    vkern_recording *recording = NULL;
    EXPECT_OK(vkern_recording_begin(device, &recording));
    EXPECT_OK(vkern_array_write(out, &(int32_t){21}, 4));
    EXPECT_OK(vkern_add(out, out, &out));
    EXPECT_REFUSED(vkern_vulkan_signal_semaphore(device, timeline, 1), VKERN_ERROR_ARGUMENT,
                   "recording");
    EXPECT_OK(vkern_recording_end(recording));
    EXPECT_OK(vkern_fill(out, 0));
    vkern_array_release(out);
    EXPECT_OK(vkern_recording_replay(recording));
    EXPECT_OK(vkern_vulkan_signal_semaphore(device, timeline, 1));
    EXPECT(reaches(1, UINT64_MAX) && ((int32_t *)block->mapped)[4] == 42);
    vkern_recording_release(recording);
    tear_down();
}

static void only_enabled_features_are_used(void) {
    set_up(UINT32_MAX);
    open_device();
    EXPECT(gpu_get_info(device->gpu)->features == host->info.features);
    EXPECT(gpu_get_info(device->gpu)->matrix_shape_count == host->info.matrix_shape_count);
    close_device();

    VkPhysicalDeviceTimelineSemaphoreFeatures timelines = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES,
        .timelineSemaphore = VK_TRUE};
    VkPhysicalDeviceBufferDeviceAddressFeatures addresses = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES, &timelines,
        .bufferDeviceAddress = VK_TRUE};
    created.pNext = &addresses;
    open_device();
    EXPECT(gpu_get_info(device->gpu)->features == 0 && !vkern_device_supports(device, VKERN_F64));
    EXPECT(gpu_get_info(device->gpu)->matrix_shape_count == 0);
    close_device();

    created.pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderFloat64 = VK_TRUE};
    open_device();
    EXPECT(gpu_get_info(device->gpu)->features == (host->info.features & GPU_FLOAT_64));
    close_device();

    timelines.pNext = &(VkPhysicalDeviceVulkanMemoryModelFeatures){
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
        .vulkanMemoryModel = VK_TRUE};
    EXPECT_REFUSED(vkern_vulkan_open(&context, NULL, &device), VKERN_ERROR_NO_DEVICE,
                   "DeviceScope");
    addresses.pNext = NULL;
    EXPECT_REFUSED(vkern_vulkan_open(&context, NULL, &device), VKERN_ERROR_NO_DEVICE,
                   "timelineSemaphore");
    created.pNext = NULL;
    EXPECT_REFUSED(vkern_vulkan_open(&context, NULL, &device), VKERN_ERROR_NO_DEVICE,
                   "bufferDeviceAddress");
    tear_down();
}

typedef struct queue_lock {
    bool is_held;
    uint64_t times_taken;
} queue_lock;

static void lock_queue(void *lock) {
    queue_lock *of = lock;
    EXPECT(!of->is_held);
    *of = (queue_lock){true, of->times_taken + 1};
}

static void unlock_queue(void *lock) {
    queue_lock *of = lock;
    EXPECT(of->is_held);
    of->is_held = false;
}

static void each_submission_takes_the_programs_lock_in_tuning_too(void) {
    set_up(0);
    queue_lock lock = {0};
    context.lock_queue = lock_queue;
    context.unlock_queue = unlock_queue;
    context.lock_context = &lock;
    context.get_instance_proc_addr = host->instance->GetInstanceProcAddr;
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    options.database = "lent.db";
    EXPECT_OK(vkern_vulkan_open(&context, &options, &device));
    vkern_array *array = wrapped(0, VKERN_F32, 4);
    EXPECT_OK(vkern_fill(array, 1));
    EXPECT_OK(vkern_device_wait(device));
    vkern_array_release(array);
    EXPECT(lock.times_taken == 1 && gpu_get_counters(device->gpu).submissions == 1);

    vkern_tune_options briefly = VKERN_TUNE_OPTIONS_INIT;
    briefly.trials = 2;
    vkern_profile_info profile = VKERN_PROFILE_INFO_INIT;
    EXPECT_OK(vkern_tune(device, (const char *[]){"map f32 4096 op=add"}, 1, &briefly, NULL));
    EXPECT_OK(vkern_device_get_profile(device, &profile));
    EXPECT(profile.winners == 1 &&
           lock.times_taken > 1 + gpu_get_counters(device->gpu).submissions);
    tear_down();
    EXPECT(!lock.is_held);
}

static void a_bad_context_is_refused(void) {
    set_up(0);
    const vkern_vulkan_context good = context;
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    options.index = 0;
    EXPECT_REFUSED(vkern_vulkan_open(&context, &options, &device), VKERN_ERROR_ARGUMENT,
                   "chooses a GPU");
    EXPECT_REFUSED(vkern_vulkan_open(NULL, NULL, &device), VKERN_ERROR_ARGUMENT, "context");
#define EXPECT_REFUSED_WITH(field, value)                                                          \
    context = good;                                                                                \
    context.field = value;                                                                         \
    EXPECT_REFUSED(vkern_vulkan_open(&context, NULL, &device), VKERN_ERROR_ARGUMENT, #field)
    EXPECT_REFUSED_WITH(size, 8);
    EXPECT_REFUSED_WITH(instance, NULL);
    EXPECT_REFUSED_WITH(physical_device, (VkPhysicalDevice)&options);
    EXPECT_REFUSED_WITH(device_create_info, NULL);
    EXPECT_REFUSED_WITH(queue, NULL);
    EXPECT_REFUSED_WITH(queue_family, 99);
    EXPECT_REFUSED_WITH(lock_queue, lock_queue);
    EXPECT(!device);
    tear_down();
}

static void a_bad_place_is_refused(void) {
    set_up(0);
    vkern_array *array = NULL;
    EXPECT_OK(vkern_device_open(NULL, &device));
    EXPECT_REFUSED(try_to_wrap(0, VKERN_F32, 1, &array), VKERN_ERROR_ARGUMENT, "vkern_vulkan_open");
    close_device();
    open_device();
    EXPECT_REFUSED(try_to_wrap(2, VKERN_F32, 1, &array), VKERN_ERROR_ARGUMENT, "multiple");
    EXPECT_REFUSED(try_to_wrap(4, VKERN_F32, BUFFER_BYTES / 4, &array), VKERN_ERROR_ARGUMENT,
                   "do not fit");
    EXPECT_REFUSED(try_to_wrap(SIZE_MAX - 3, VKERN_F32, 2, &array), VKERN_ERROR_ARGUMENT,
                   "do not fit");
    vkern_vulkan_place place = {sizeof place, block->buffer, 20, 0};
    EXPECT_REFUSED(vkern_vulkan_wrap(device, &place, VKERN_F32, 1, (size_t[]){5}, &array),
                   VKERN_ERROR_ARGUMENT, "groups of 16");
    place.buffer_bytes = GIB;
    EXPECT_REFUSED(vkern_vulkan_wrap(device, &place, VKERN_F32, 0, NULL, &array),
                   VKERN_ERROR_ARGUMENT, "at most");
    EXPECT_REFUSED(vkern_vulkan_wait_semaphore(device, VK_NULL_HANDLE, 1), VKERN_ERROR_ARGUMENT,
                   "semaphore");
    EXPECT(!array);

    array = wrapped(0, VKERN_F32, 0);
    EXPECT_OK(vkern_vulkan_locate(array, &place));
    EXPECT(place.buffer == VK_NULL_HANDLE);
    vkern_array_release(array);
    tear_down();
}

UNIT_MAIN(CASE(calls_wait_for_the_program_and_it_for_them),
          CASE(a_lazy_reads_the_buffer_before_it_is_handed_back),
          CASE(only_an_arrays_own_bytes_change),
          CASE(whole_words_are_written_to_an_array_that_starts_inside_one),
          CASE(closing_runs_the_calls_that_were_gathered),
          CASE(a_recording_outlives_the_array_that_it_writes), CASE(only_enabled_features_are_used),
          CASE(each_submission_takes_the_programs_lock_in_tuning_too),
          CASE(a_bad_context_is_refused), CASE(a_bad_place_is_refused))
