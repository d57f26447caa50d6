/* Eight threads play the scenes, on one device and on several, and then work on shared handles.
 * It checks their results, and is built with ThreadSanitizer too. Its database is VKERN_DB. */
#include "scene.h"

#include "axpy_kernel.h"
#include "os/thread.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 8, MOST_SCRIPTS = 32, ROUNDS = 20, LENGTH = 16 };

static const script *scripts[MOST_SCRIPTS];
static size_t script_count;
static uint64_t digests[THREADS][MOST_SCRIPTS];

static void gather(const script *list) {
    for (; list->name; list++) {
        EXPECT(script_count < MOST_SCRIPTS);
        scripts[script_count++] = list;
    }
}

/* A device has one open recording at most. */
static uint64_t play_on(vkern_device *device, const script *script) {
    static os_mutex recording = OS_MUTEX_INIT;
    const bool records =
        strcmp(script->name, "recordings") == 0 || strcmp(script->name, "training") == 0;
    uint64_t digest = 0;
    if (records)
        os_lock(&recording);
    EXPECT(scene_play(script, device, &digest));
    if (records)
        os_unlock(&recording);
    return digest;
}

/* The database does not exist yet. */
static void disturb(vkern_device *device) {
    EXPECT(vkern_device_reload_profile(device) == VKERN_ERROR_FILE);
    EXPECT_OK(vkern_device_get_profile(device, &(vkern_profile_info)VKERN_PROFILE_INFO_INIT));
    EXPECT_OK(vkern_device_trim(device));
    EXPECT_OK(vkern_device_get_memory(device, &(vkern_memory_info)VKERN_MEMORY_INFO_INIT));
}

/* Threads start in pairs, which race to make the same pipelines and tables. */
static void play_all(void *device, size_t thread) {
    for (size_t turn = 0; turn < script_count; turn++) {
        const size_t i = (thread / 2 * 2 * script_count / THREADS + turn) % script_count;
        digests[thread][i] = play_on(device, scripts[i]);
        disturb(device);
    }
}

static void on_one_device(vkern_device *device) {
    os_all_at_once(THREADS, play_all, device);
    for (size_t i = 0; i < script_count; i++) {
        const uint64_t alone = play_on(device, scripts[i]);
        for (size_t thread = 0; thread < THREADS; thread++)
            if (digests[thread][i] != alone)
                scene_give_up(scripts[i]->name, 0, "the results that one thread gets");
    }
}

/* Each scene opens and closes a device of its own. */
static void play_a_share(void *context, size_t thread) {
    (void)context;
    for (size_t i = thread; i < script_count; i += THREADS)
        EXPECT(play_on(NULL, scripts[i]) == digests[0][i]);
}

typedef struct common {
    vkern_device *device;
    vkern_array *ones, *total, *weight;
    vkern_generator *generator;
    vkern_fft_plan *plan;
    vkern_lazy *twos;
    vkern_recording *addition;
    vkern_optimizer *optimizer;
} common;

static vkern_array *filled(vkern_device *device, float value) {
    vkern_array *array = NULL;
    EXPECT_OK(vkern_array_create(device, VKERN_F32, SHAPE(LENGTH), &array));
    EXPECT_OK(vkern_fill(array, value));
    return array;
}

static void expect_all(const vkern_array *array, float value) {
    float values[LENGTH];
    EXPECT_OK(vkern_array_read(array, values, sizeof values));
    for (int i = 0; i < LENGTH; i++)
        EXPECT(values[i] == value);
}

static void tune_meanwhile(vkern_device *device) {
    vkern_tune_options options = VKERN_TUNE_OPTIONS_INIT;
    options.kernels = (const vkern_kernel *[]){&axpy_kernel};
    options.kernel_count = 1;
    options.trials = 2;
    EXPECT_OK(vkern_tune(device, (const char *[]){"user.axpy f32 16"}, 1, &options, NULL));
}

static void meet_a_bad_index(const common *all, size_t thread) {
    const int32_t index = LENGTH + (int32_t)thread;
    char said[32];
    snprintf(said, sizeof said, "index %d,", index);
    vkern_array *indices = NULL, *picked = NULL;
    float value = 1;
    EXPECT_OK(vkern_array_from_host(all->device, VKERN_I32, SHAPE(1), &index, &indices));
    EXPECT_OK(vkern_gather(all->ones, indices, 0, &picked));
    expect_all(all->ones, 1);
    EXPECT((thread % 2 ? vkern_array_read(picked, &value, sizeof value)
                       : vkern_device_wait(all->device)) == VKERN_ERROR_INDEX);
    EXPECT(strstr(vkern_last_error(), said));
    EXPECT_OK(vkern_array_read(picked, &value, sizeof value));
    EXPECT(value == 0);
    vkern_array_release(indices);
    vkern_array_release(picked);
}

/* Each round adds 5 to the total. */
static void use_shared_handles(void *context, size_t thread) {
    const common *all = context;
    vkern_array *total = all->total, *spectrum = NULL, *drawn = NULL, *twos = NULL;
    const vkern_array *ones = all->ones;
    if (thread < 2)
        tune_meanwhile(all->device);
    for (int round = 0; round < ROUNDS; round++) {
        EXPECT_OK(vkern_add(total, ones, &total));
        EXPECT_OK(vkern_map(VKERN_OP_ADD, OPERANDS(OF(total), vkern_of_lazy(all->twos)), &total));
        EXPECT_OK(
            vkern_kernel_run(all->device, &axpy_kernel, &ones, 1, &(double){1}, 1, &total, 1));
        EXPECT_OK(vkern_recording_replay(all->addition));
        EXPECT_OK(vkern_random_bits(all->generator, VKERN_U32, SHAPE(LENGTH), &drawn));
        EXPECT_OK(vkern_fft_plan_run(all->plan, ones, &spectrum));
        EXPECT_OK(vkern_optimizer_step(all->optimizer, &ones, 1));
        meet_a_bad_index(all, thread);
    }
    EXPECT_OK(vkern_lazy_compute(all->twos, &twos));
    expect_all(twos, 2);
    vkern_array_release(twos);
    vkern_array_release(drawn);
    vkern_array_release(spectrum);
}

static void on_shared_handles(vkern_device *device) {
    common all = {.device = device,
                  .ones = filled(device, 1),
                  .total = filled(device, -1),
                  .weight = filled(device, 0)};
    EXPECT_OK(vkern_generator_create(device, NULL, &all.generator));
    vkern_fft_options real = VKERN_FFT_OPTIONS_INIT;
    real.kind = VKERN_FFT_REAL;
    EXPECT_OK(vkern_fft_plan_create(all.ones, &real, NULL, &all.plan));
    EXPECT_OK(vkern_recording_begin(device, &all.addition));
    EXPECT_OK(vkern_add(all.total, all.ones, &all.total));
    EXPECT_OK(vkern_recording_end(all.addition));
    EXPECT_OK(vkern_lazy_map(VKERN_OP_ADD, OPERANDS(OF(all.ones), OF(all.ones)), &all.twos));
    vkern_weights *weights = NULL;
    vkern_optimizer_options descent = VKERN_OPTIMIZER_OPTIONS_INIT;
    descent.learning_rate = 1;
    EXPECT_OK(vkern_array_set_trainable(all.weight, true));
    EXPECT_OK(vkern_weights_create(&weights));
    EXPECT_OK(vkern_weights_add(weights, "weight", all.weight));
    EXPECT_OK(vkern_optimizer_create(VKERN_SGD, weights, &descent, &all.optimizer));

    os_all_at_once(THREADS, use_shared_handles, &all);

    vkern_generator_state state = VKERN_GENERATOR_STATE_INIT;
    EXPECT_OK(vkern_generator_get_state(all.generator, &state, NULL, 0));
    EXPECT(state.position == (uint64_t)THREADS * ROUNDS * LENGTH);
    expect_all(all.total, 5 * THREADS * ROUNDS);
    expect_all(all.weight, -THREADS * ROUNDS);
    vkern_optimizer_release(all.optimizer);
    vkern_weights_release(weights);
    vkern_lazy_release(all.twos);
    vkern_recording_release(all.addition);
    vkern_fft_plan_release(all.plan);
    vkern_generator_release(all.generator);
    vkern_array_release(all.weight);
    vkern_array_release(all.total);
    vkern_array_release(all.ones);
}

int main(void) {
    const char *database = getenv("VKERN_DB");
    EXPECT(database && access(database, F_OK) != 0);
    gather(array_scripts);
    gather(network_scripts);
    vkern_device *device = NULL;
    EXPECT_OK(vkern_device_open(NULL, &device));
    on_one_device(device);
    vkern_device_close(device);

    os_all_at_once(THREADS, play_a_share, NULL);

    EXPECT_OK(vkern_device_open(NULL, &device));
    on_shared_handles(device);
    vkern_device_close(device);
    printf("%d threads played %zu scenes\n", THREADS, script_count);
    return 0;
}
