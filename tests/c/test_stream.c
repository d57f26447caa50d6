/* Barriers and submissions of real calls, counted. */
#include "base/numbers.h"
#include "gpu/internal.h"
#include "graph/device.h"
#include "os/thread.h"
#include "unit.h"

enum { ARRAYS = 4, LENGTH = 64 };

static vkern_device *device;
static vkern_array *arrays[ARRAYS];
static gpu_counters before;

static void set_up(void) {
    EXPECT_OK(vkern_device_open(NULL, &device));
    for (int i = 0; i < ARRAYS; i++) {
        EXPECT_OK(vkern_array_create(device, VKERN_F32, 1, (size_t[]){LENGTH}, &arrays[i]));
        EXPECT_OK(vkern_fill(arrays[i], i));
    }
    EXPECT_OK(vkern_device_wait(device));
    before = gpu_get_counters(device->gpu);
}

static void tear_down(void) {
    for (int i = 0; i < ARRAYS; i++)
        vkern_array_release(arrays[i]);
    vkern_device_close(device);
}

static uint64_t barriers(void) {
    return gpu_get_counters(device->gpu).barriers - before.barriers;
}

static float first_of(const vkern_array *array) {
    float values[LENGTH];
    EXPECT_OK(vkern_array_read(array, values, sizeof values));
    return values[0];
}

static void only_conflicts_cost_a_barrier(void) {
    set_up();
    EXPECT_OK(vkern_add(arrays[0], arrays[1], &arrays[2]));
    EXPECT_OK(vkern_add(arrays[1], arrays[0], &arrays[3]));
    EXPECT(barriers() == 0);
    EXPECT_OK(vkern_copy(arrays[2], &arrays[0])); /* reads what was written */
    EXPECT(barriers() == 1);
    EXPECT_OK(vkern_fill(arrays[2], 5)); /* writes what was read */
    EXPECT(barriers() == 2);
    EXPECT_OK(vkern_fill(arrays[2], 6)); /* writes what was written */
    EXPECT(barriers() == 3);
    EXPECT(first_of(arrays[2]) == 6);
    EXPECT(barriers() == 3 + gpu_get_counters(device->gpu).copies - before.copies);
    tear_down();
}

static void views_conflict_only_where_they_meet(void) {
    set_up();
    const size_t starts[] = {0, 32, 16};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        vkern_array *half = NULL;
        EXPECT_OK(vkern_array_slice(arrays[0], 0, starts[i], 32, 1, &half));
        EXPECT_OK(vkern_fill(half, 1));
        vkern_array_release(half);
        EXPECT(barriers() == (i == 2));
    }
    tear_down();
}

static void memory_that_is_reused_at_once_is_ordered(void) {
    set_up();
    EXPECT_OK(vkern_copy(arrays[3], &arrays[0]));
    vkern_array_release(arrays[3]);
    EXPECT_OK(vkern_array_create(device, VKERN_F32, 1, (size_t[]){LENGTH}, &arrays[3]));
    EXPECT_OK(vkern_fill(arrays[3], 9));
    EXPECT(barriers() == 1);
    EXPECT(first_of(arrays[0]) == 3);
    tear_down();
}

static vkern_array *running_sum(vkern_array *of) {
    vkern_array *made = NULL;
    EXPECT_OK(vkern_cumsum(of, 0, &made));
    return made;
}

/* Each write ends a batch, as those into a cache of keys do. */
static void a_replay_runs_independent_branches_side_by_side(void) {
    set_up();
    vkern_recording *recording = NULL;
    EXPECT_OK(vkern_recording_begin(device, &recording));
    for (int i = 0; i < 3; i++) {
        vkern_array *once = running_sum(arrays[3]), *twice = running_sum(once);
        vkern_array_release(once);
        EXPECT_OK(vkern_copy(twice, &arrays[i]));
        vkern_array_release(twice);
    }
    EXPECT_OK(vkern_recording_end(recording));
    EXPECT_OK(vkern_device_wait(device));
    before = gpu_get_counters(device->gpu);
    EXPECT_OK(vkern_recording_replay(recording));
    EXPECT(gpu_get_counters(device->gpu).dispatches - before.dispatches == 9);
    EXPECT(barriers() <= 3);
    EXPECT(first_of(arrays[2]) == 3);
    vkern_recording_release(recording);
    tear_down();
}

static void small_calls_share_submissions(void) {
    set_up();
    for (int i = 0; i < 5000; i++)
        EXPECT_OK(vkern_add(arrays[0], arrays[1], &arrays[0]));
    EXPECT(first_of(arrays[0]) == 5000);
    const gpu_counters after = gpu_get_counters(device->gpu);
    EXPECT(after.dispatches - before.dispatches == 5000);
    EXPECT(after.submissions - before.submissions <= 5000 / 200);
    tear_down();
}

static void work_on_the_side(void *context, size_t task) {
    (void)context;
    for (int turn = 0; turn < 20; turn++) {
        vkern_array *twice = NULL;
        EXPECT_OK(vkern_add(arrays[1 + task % 3], arrays[1 + task % 3], &twice));
        EXPECT_OK(vkern_add(arrays[0], arrays[1], &arrays[0]));
        EXPECT(first_of(twice) == (float)(2 + 2 * (task % 3)));
        vkern_array_release(twice);
        if (turn % 7 == 0)
            EXPECT_OK(vkern_device_trim(device));
        vkern_device_reload_profile(device);
    }
}

static void threads_share_a_device(void) {
    set_up();
    os_all_at_once(16, work_on_the_side, NULL);
    EXPECT(first_of(arrays[0]) == 16 * 20);
    tear_down();
}

static void cleaning_up_keeps_the_last_error(void) {
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    options.cache = "/dev/null/unwritable";
    vkern_timer *timer = NULL;
    EXPECT_OK(vkern_device_open(&options, &device));
    EXPECT_OK(vkern_timer_create(device, &timer));
    EXPECT_OK(vkern_array_create(device, VKERN_F32, 0, NULL, &arrays[0]));
    EXPECT_OK(vkern_fill(arrays[0], 1));
    EXPECT(vkern_timer_stop(timer) == VKERN_ERROR_ARGUMENT);
    device->gpu->stream.failure = VK_ERROR_DEVICE_LOST;
    vkern_timer_release(timer);
    EXPECT(strstr(vkern_last_error(), "not running"));
    tear_down();
    EXPECT(strstr(vkern_last_error(), "not running"));
}

/* Lavapipe keeps them in Mesa 22, and flushes them in Mesa 26. */
static void asking_about_subnormals_leaves_nothing_behind(void) {
    for (uint64_t limit = 0; limit <= GIB; limit += GIB) {
        gpu *asked = NULL;
        EXPECT_OK(gpu_open(&(gpu_options){getenv("VKERN_GPU"), .memory_limit = limit}, &asked));
        asked->info.keeps_subnormals = asked->info.may_keep_subnormals = true;
        asked->info.keeps_fragment_layouts = true;
        EXPECT_OK(probes_run(asked));
        const gpu_info *info = &asked->info;
        const bool is_lavapipe = info->driver_id == VK_DRIVER_ID_MESA_LLVMPIPE;
        if (limit == 0 || (is_lavapipe && strstr(info->facts.driver, "Mesa 26")))
            EXPECT(!info->keeps_subnormals);
        else if (is_lavapipe && strstr(info->facts.driver, "Mesa 22"))
            EXPECT(info->keeps_subnormals);
        EXPECT(gpu_get_memory(asked).peak_bytes == 0);
        gpu_close(asked);
    }
}

static void the_drivers_can_be_loaded_again_and_again(void) {
    for (int i = 0; i < 64; i++) {
        EXPECT_OK(gpu_hold_drivers());
        gpu_let_go_of_drivers();
    }
}

UNIT_MAIN(CASE(the_drivers_can_be_loaded_again_and_again), CASE(only_conflicts_cost_a_barrier),
          CASE(views_conflict_only_where_they_meet), CASE(memory_that_is_reused_at_once_is_ordered),
          CASE(a_replay_runs_independent_branches_side_by_side),
          CASE(small_calls_share_submissions), CASE(threads_share_a_device),
          CASE(cleaning_up_keeps_the_last_error),
          CASE(asking_about_subnormals_leaves_nothing_behind))
