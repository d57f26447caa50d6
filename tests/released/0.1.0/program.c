/* A program of release 0.1.0, which uses every header and checks its results. It must never be
 * edited to suit a later release. It runs in a copy of the folder stored/. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vkern/vkern.h>
#include <vkern/vulkan.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))
#define OK(call) CHECK((call) == VKERN_OK)
#define COUNT(...) (sizeof((double[]){__VA_ARGS__}) / sizeof(double))
#define HOLDS(array, ...) CHECK(holds(array, COUNT(__VA_ARGS__), (double[]){__VA_ARGS__}))

enum { MOST_ARRAYS = 64, MOST_ELEMENTS = 16 };

static vkern_device *gpu;
static vkern_array *arrays[MOST_ARRAYS];
static size_t array_count;

static _Noreturn void fail(const char *text, int line) {
    fprintf(stderr, "line %d: %s\n%s\n", line, text, vkern_last_error());
    exit(1);
}

/* A place for a new array, which is released at the end. */
static vkern_array **next(void) {
    CHECK(array_count < MOST_ARRAYS);
    return &arrays[array_count++];
}

/* The array that a call puts in next(). */
#define MADE(call) (OK(call), arrays[array_count - 1])

static bool holds(const vkern_array *array, size_t count, const double *expected) {
    float reals[MOST_ELEMENTS];
    int64_t integers[MOST_ELEMENTS];
    uint32_t words[MOST_ELEMENTS];
    const vkern_dtype dtype = vkern_array_dtype(array);
    const size_t parts = dtype == VKERN_C64 ? 2 : 1;
    void *data = dtype == VKERN_I64 ? (void *)integers : dtype == VKERN_U32 ? (void *)words : reals;
    OK(vkern_array_read(array, data, count / parts * vkern_dtype_size(dtype)));
    for (size_t i = 0; i < count; i++) {
        const double value = data == integers ? (double)integers[i]
                             : data == words  ? (double)words[i]
                                              : reals[i];
        if (!(fabs(value - expected[i]) <= 1e-4))
            return false;
    }
    return true;
}

/* 1 2 3 / 4 5 6 */
static vkern_array *matrix(void) {
    return MADE(vkern_array_from_host(gpu, VKERN_F32, 2, (size_t[]){2, 3},
                                      (float[]){1, 2, 3, 4, 5, 6}, next()));
}

static void open_device(void) {
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    options.database = "profiles.db";
    options.cache = "off";
    OK(vkern_device_open(&options, &gpu));

    /* The library fills no more of a struct than the program knows. */
    struct {
        vkern_device_info info;
        uint64_t after;
    } device = {VKERN_DEVICE_INFO_INIT, 7};
    OK(vkern_device_get_info(gpu, &device.info));
    CHECK(device.info.name[0] && device.info.max_array_bytes > 0 && device.after == 7);
    vkern_profile_info profile = VKERN_PROFILE_INFO_INIT;
    OK(vkern_device_get_profile(gpu, &profile));
    CHECK(profile.status == VKERN_OK && profile.winners > 0);
    vkern_memory_info memory = VKERN_MEMORY_INFO_INIT;
    OK(vkern_device_get_memory(gpu, &memory));
    CHECK(memory.limit_bytes >= memory.reserved_bytes && memory.limit_bytes > 0);
}

static void close_device(void) {
    for (; array_count > 0; arrays[array_count] = NULL)
        vkern_array_release(arrays[--array_count]);
    vkern_device_close(gpu);
}

static void compute(vkern_array *a) {
    vkern_array *refused = NULL;
    CHECK(vkern_matmul(a, a, NULL, &refused) == VKERN_ERROR_SHAPE && !refused);
    CHECK(strcmp(vkern_status_name(VKERN_ERROR_SHAPE), "VKERN_ERROR_SHAPE") == 0);

    vkern_matmul_options product = VKERN_MATMUL_OPTIONS_INIT;
    product.transpose_b = 1;
    product.alpha = 2;
    HOLDS(MADE(vkern_matmul(a, a, &product, next())), 28, 64, 64, 154);

    const vkern_operand operands[] = {vkern_of_array(a), vkern_of_real(0.5)};
    HOLDS(MADE(vkern_fuse("add(mul(a,a),s0)", operands, 2, next())), 1.5, 4.5, 9.5, 16.5, 25.5,
          36.5);

    vkern_reduce_options along = VKERN_REDUCE_OPTIONS_INIT;
    along.axis_count = 1;
    along.axes[0] = -1;
    HOLDS(MADE(vkern_reduce(a, VKERN_SUM, &along, next())), 6, 15);
    vkern_lazy *halves = NULL;
    OK(vkern_lazy_map(VKERN_OP_MUL, operands, 2, &halves));
    HOLDS(MADE(vkern_lazy_reduce(halves, VKERN_MAX, NULL, next())), 3);
    vkern_lazy_release(halves);

    HOLDS(MADE(vkern_cumsum(a, 1, next())), 1, 3, 6, 4, 9, 15);
    vkern_sort_options down = VKERN_SORT_OPTIONS_INIT;
    down.descending = 1;
    const vkern_array *order = MADE(vkern_argsort(a, &down, next()));
    HOLDS(order, 2, 1, 0, 2, 1, 0);
    HOLDS(MADE(vkern_gather_along(a, order, 1, next())), 3, 2, 1, 6, 5, 4);

    vkern_fft_options real = VKERN_FFT_OPTIONS_INIT;
    real.kind = VKERN_FFT_REAL;
    real.axis_count = 1;
    real.axes[0] = 1;
    real.lengths[0] = 4;
    HOLDS(MADE(vkern_fft(a, &real, next())), 6, 0, -2, -2, 2, 0, 15, 0, -2, -5, 5, 0);
}

static void use_functions_of_networks(vkern_array *a) {
    const vkern_array *image = MADE(vkern_array_reshape(a, 4, (size_t[]){1, 1, 2, 3}, next()));
    vkern_conv_options padded = VKERN_CONV_OPTIONS_INIT;
    padded.padding_after[1] = 1;
    HOLDS(MADE(vkern_conv2d(image, image, &padded, next())), 91, 58);
    vkern_pool_options overhanging = VKERN_POOL_OPTIONS_INIT;
    overhanging.ceil_mode = 1;
    HOLDS(MADE(vkern_pool(image, VKERN_POOL_AVERAGE, &overhanging, next())), 3, 4.5);

    vkern_softmax_options doubling = VKERN_SOFTMAX_OPTIONS_INIT;
    doubling.scale = log(2);
    const vkern_array *p = MADE(vkern_softmax(a, &doubling, next()));
    HOLDS(p, 1 / 7., 2 / 7., 4 / 7., 1 / 7., 2 / 7., 4 / 7.);
    vkern_loss_options summed = VKERN_LOSS_OPTIONS_INIT;
    summed.reduction = VKERN_LOSS_SUM;
    HOLDS(MADE(vkern_loss(VKERN_LOSS_MSE, p, a, &summed, next())), 91 + 6 / 7. - 110 / 7.);
}

/* Each step along the gradient of w^2 halves w. */
static void train(vkern_generator *generator, const vkern_array *a) {
    vkern_layer_options without_bias = VKERN_LAYER_OPTIONS_INIT;
    without_bias.has_bias = 0;
    vkern_layer *layer = NULL;
    OK(vkern_layer_create_dense(generator, 3, 1, &without_bias, &layer));
    vkern_array *weight = vkern_weights_find(vkern_layer_weights(layer), "weight");
    OK(vkern_array_write(weight, (float[]){4, 8, 16}, sizeof(float[3])));
    vkern_optimizer_options rate = VKERN_OPTIMIZER_OPTIONS_INIT;
    rate.learning_rate = 0.25;
    vkern_optimizer *optimizer = NULL;
    OK(vkern_optimizer_create(VKERN_SGD, vkern_layer_weights(layer), &rate, &optimizer));

    vkern_recording *step = NULL;
    vkern_tape *tape = NULL;
    OK(vkern_recording_begin(gpu, &step));
    OK(vkern_tape_begin(&tape));
    const vkern_array *loss = MADE(vkern_penalty(weight, 0, 1, next()));
    OK(vkern_optimizer_minimize(optimizer, tape, loss));
    vkern_tape_release(tape);
    OK(vkern_recording_end(step));
    OK(vkern_recording_replay(step));
    HOLDS(weight, 1, 2, 4);
    HOLDS(MADE(vkern_layer_forward(layer, a, false, next())), 17, 38);
    vkern_recording_release(step);
    vkern_optimizer_release(optimizer);
    vkern_layer_release(layer);
}

static size_t read_file(const char *path, void *data, size_t capacity) {
    FILE *file = fopen(path, "rb");
    CHECK(file != NULL);
    const size_t bytes = fread(data, 1, capacity, file);
    fclose(file);
    CHECK(bytes < capacity);
    return bytes;
}

static bool count_steps(const vkern_tune_progress *progress, void *steps) {
    CHECK(progress->size >= sizeof *progress && progress->problem_count == 1);
    ++*(int *)steps;
    return true;
}

static void use_stored_files(const vkern_array *a) {
    vkern_weights *weights = NULL;
    OK(vkern_weights_load(gpu, "types.safetensors", &weights));
    HOLDS(vkern_weights_find(weights, "float32"), 0, 1, 2, 3, 4, 5);
    vkern_weights_release(weights);

    static char description[4096];
    static uint32_t spirv[4096];
    vkern_kernel kernel = VKERN_KERNEL_INIT;
    read_file("row_sums.json", description, sizeof description);
    kernel.description = description;
    kernel.spirv = spirv;
    kernel.spirv_bytes = read_file("row_sums.spv", spirv, sizeof spirv);
    HOLDS(MADE(vkern_kernel_run(gpu, &kernel, &a, 1, (double[]){10}, 1, next(), 1)), 60, 150);

    int steps = 0;
    vkern_tune_options options = VKERN_TUNE_OPTIONS_INIT;
    options.trials = 1;
    options.kernels = (const vkern_kernel *[]){&kernel};
    options.kernel_count = 1;
    options.progress = count_steps;
    options.context = &steps;
    vkern_tune_report report = VKERN_TUNE_REPORT_INIT;
    OK(vkern_tune(gpu, (const char *[]){"user.row_sums f32 9x5"}, 1, &options, &report));
    CHECK(report.tuned == 1 && report.failed == 0 && steps > 0);
}

static void measure(void) {
    vkern_measure_options briefly = VKERN_MEASURE_OPTIONS_INIT;
    briefly.quick = 1;
    briefly.max_seconds = 0.001;
    vkern_measurement found = VKERN_MEASUREMENT_INIT;
    OK(vkern_measure(gpu, "map f32 1000 op=add", &briefly, &found));
    CHECK(found.samples >= 3 && fabs(found.gbytes_per_s * found.seconds / 12e-6 - 1) < 1e-9);

    vkern_rank_options unmeasured = VKERN_RANK_OPTIONS_INIT;
    unmeasured.ranking = VKERN_RANKING_NONE;
    vkern_device_rank best = VKERN_DEVICE_RANK_INIT;
    size_t count = 0;
    OK(vkern_rank_devices(&unmeasured, &best, 1, &count));
    CHECK(count == 1 && best.standing == VKERN_STANDING_RANKED);
}

#define VULKAN(name) ((PFN_##name)look_up(#name))

static vkern_vulkan_context lent = VKERN_VULKAN_CONTEXT_INIT;

static PFN_vkVoidFunction look_up(const char *name) {
    CHECK(lent.get_instance_proc_addr != NULL);
    const PFN_vkVoidFunction found = lent.get_instance_proc_addr(lent.instance, name);
    CHECK(found != NULL);
    return found;
}

static void find_a_queue(void) {
    void *symbol = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr");
    memcpy(&lent.get_instance_proc_addr, &symbol, sizeof symbol);
    const VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &(VkApplicationInfo){.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                                 .apiVersion = VK_API_VERSION_1_2}};
    CHECK(VULKAN(vkCreateInstance)(&info, NULL, &lent.instance) == VK_SUCCESS);
    VULKAN(vkEnumeratePhysicalDevices)(lent.instance, &(uint32_t){1}, &lent.physical_device);
    VkQueueFamilyProperties all[8];
    uint32_t count = 8;
    VULKAN(vkGetPhysicalDeviceQueueFamilyProperties)(lent.physical_device, &count, all);
    while (!(all[lent.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        CHECK(++lent.queue_family < count);
}

static void count_locks(void *locks) {
    ++*(int *)locks;
}

static void lend_a_device(void) {
    find_a_queue();
    const VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext =
            &(VkPhysicalDeviceVulkan12Features){
                .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                .bufferDeviceAddress = VK_TRUE,
                .timelineSemaphore = VK_TRUE},
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos =
            &(VkDeviceQueueCreateInfo){.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = lent.queue_family,
                                       .queueCount = 1,
                                       .pQueuePriorities = &(float){1}}};
    CHECK(VULKAN(vkCreateDevice)(lent.physical_device, &info, NULL, &lent.device) == VK_SUCCESS);
    VULKAN(vkGetDeviceQueue)(lent.device, lent.queue_family, 0, &lent.queue);
    static int locks;
    lent.device_create_info = &info;
    lent.lock_queue = lent.unlock_queue = count_locks;
    lent.lock_context = &locks;
    OK(vkern_vulkan_open(&lent, NULL, &gpu));
    lent.device_create_info = NULL;

    vkern_vulkan_place place = VKERN_VULKAN_PLACE_INIT;
    OK(vkern_vulkan_locate(matrix(), &place));
    place.offset += sizeof(float);
    HOLDS(MADE(vkern_vulkan_wrap(gpu, &place, VKERN_F32, 1, (size_t[]){2}, next())), 2, 3);
    close_device();
    CHECK(locks > 0 && locks % 2 == 0);
    VULKAN(vkDestroyDevice)(lent.device, NULL);
    VULKAN(vkDestroyInstance)(lent.instance, NULL);
}

int main(void) {
    open_device();
    vkern_timer *timer = NULL;
    OK(vkern_timer_create(gpu, &timer));
    OK(vkern_timer_start(timer));

    /* The first block of Philox4x32-10 under a key of zeros, as its authors give it. */
    const vkern_generator_options philox = VKERN_GENERATOR_OPTIONS_INIT;
    vkern_generator *generator = NULL;
    OK(vkern_generator_create(gpu, &philox, &generator));
    HOLDS(MADE(vkern_random_bits(generator, VKERN_U32, 1, (size_t[]){4}, next())), 0x6627e8d5,
          0xe169c58d, 0xbc57ac4c, 0x9b00dbd8);
    vkern_generator_state state = VKERN_GENERATOR_STATE_INIT;
    OK(vkern_generator_get_state(generator, &state, NULL, 0));
    CHECK(state.algorithm == VKERN_PHILOX && state.position == 4);

    vkern_array *a = matrix();
    compute(a);
    use_functions_of_networks(a);
    train(generator, a);
    use_stored_files(a);
    measure();

    double seconds = 0;
    OK(vkern_timer_stop(timer));
    OK(vkern_timer_read(timer, &seconds));
    CHECK(seconds > 0);
    vkern_timer_release(timer);
    vkern_generator_release(generator);
    close_device();
    lend_a_device();
    printf("all is right with vkern %s\n", vkern_version());
    return 0;
}
