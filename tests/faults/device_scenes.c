/* Opening a device, its profile and pipeline cache, large transfers, measuring and tuning. */
#include "scene.h"

#include "axpy_kernel.h"
#include "graph/device.h"
#include "kernels/registry.h"
#include "os/file.h"
#include "stage.h"
#include <glob.h>

static void set_up_profile(void) {
    if (!stage_exists("seed.db"))
        stage_seed("seed.db", "another GPU");
    stage_copy("seed.db", DATABASE);
}

static void open_with(scene *s, const char *cache) {
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    options.cache = cache;
    CALL(vkern_device_open(&options, &s->held.device));
    s->device = s->held.device;
}

static void set_up_opening(void) {
    set_up_profile();
    setenv("VKERN_DB", DATABASE, 1);
    setenv("VKERN_RECORD", "recorded.txt", 1);
    stage_write("recorded.txt", "fft c64 8\n", 10);
}

static void record_nothing(const void *context, const config *config, gpu_job *job) {
    (void)context;
    (void)config;
    (void)job;
}

/* Without memory a call may get the fallback, but the next one must get the winner. */
static selection_source source_of(scene *s, const char *text) {
    const compiler compiler = {s->device->gpu, record_nothing, NULL, .way = 0};
    problem *wanted = NULL;
    fault_pause();
    EXPECT_OK(problem_parse(all_families, text, &wanted));
    fault_resume();
    const selection first = selector_choose(s->device->selector, wanted, &compiler);
    fault_pause();
    const selection second = selector_choose(s->device->selector, wanted, &compiler);
    fault_resume();
    free(wanted);
    EXPECT(first.source == second.source || first.source == SOURCE_FALLBACK);
    return second.source;
}

static void note_device(scene *s) {
    const gpu_info *gpu = gpu_get_info(s->device->gpu);
    vkern_profile_info profile = VKERN_PROFILE_INFO_INIT;
    CALL(vkern_device_get_profile(s->device, &profile));
    const uint64_t facts[] = {gpu->features, (uint64_t)gpu->matrix_shape_count,
                              (uint64_t)gpu->processors, profile.winners, profile.shipped_winners};
    scene_note(s, facts, sizeof facts);
    EXPECT(source_of(s, TUNED_PROBLEM) == SOURCE_USER);
    EXPECT(source_of(s, BARRED_PROBLEM) != SOURCE_USER);
}

static void play_opening(scene *s) {
    int count = 0;
    vkern_device_info info = VKERN_DEVICE_INFO_INIT;
    CALL(vkern_device_count(&count));
    CALL(vkern_device_describe(count - 1, &info));
    scene_note(s, info.unusable_reason, strlen(info.unusable_reason));
    open_with(s, NULL);
    CALL(vkern_device_get_info(s->device, &info));
    CALL(vkern_device_get_memory(s->device, &(vkern_memory_info)VKERN_MEMORY_INFO_INIT));
    vkern_precision precision = VKERN_PRECISION_FULL;
    CALL(vkern_device_set_precision(s->device, VKERN_PRECISION_SPLIT));
    CALL(vkern_device_get_precision(s->device, &precision));
    EXPECT(precision == VKERN_PRECISION_SPLIT);
    note_device(s);
    CALL(vkern_device_reload_profile(s->device));
    note_device(s);
}

/* What the file held stays, and each new line is whole or absent. */
static void inspect_recorded(bool is_whole) {
    (void)is_whole;
    char *text = NULL;
    size_t bytes = 0;
    EXPECT_OK(os_read_file("recorded.txt", MIB, &text, &bytes));
    EXPECT(strncmp(text, "fft c64 8\n", 10) == 0 && text[bytes - 1] == '\n');
    free(text);
}

static void set_up_shipped(void) {
    set_up_opening();
    setenv("VKERN_SHIPPED", "1", 1);
}

static void play_shipped(scene *s) {
    open_with(s, NULL);
    note_device(s);
}

static void reopen_with_the_cache(scene *s) {
    vkern_array_release(s->held.arrays[0]);
    vkern_device_close(s->held.device);
    s->held = (handles){0};
    s->array_count = 0;
    open_with(s, "cache/pipelines");
    vkern_array *a = scene_reals(s, SHAPE(4, 6));
    CALL(vkern_add(a, a, &a));
}

static void set_up_cache(void) {
    os_remove_folder("cache/pipelines");
    os_remove_folder("cache");
}

/* The stand-in for the driver ends the program if it is given a damaged cache. */
static void play_cache(scene *s) {
    reopen_with_the_cache(s);
    reopen_with_the_cache(s);
}

static void inspect_cache(bool is_whole) {
    (void)is_whole;
    glob_t found;
    EXPECT(glob("cache/pipelines/*.tmp", GLOB_PERIOD, NULL, &found) == GLOB_NOMATCH);
}

/* Each bit is flipped, and the file is cut to each length and made longer. */
static void play_damage(scene *s) {
    play_cache(s);
    glob_t found;
    char *sound = NULL;
    size_t bytes = 0;
    EXPECT(glob("cache/pipelines/*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
    const char *path = found.gl_pathv[0];
    const uint64_t digest = stage_file_digest(path);
    EXPECT_OK(os_read_file(path, MIB, &sound, &bytes));
    for (size_t damage = 0; damage <= 9 * bytes; damage++) {
        const size_t at = damage / 9;
        const int bit = at < bytes ? 1 << damage % 9 & 0xff : 0;
        sound[at] = (char)(sound[at] ^ bit);
        stage_write(path, sound, bit ? bytes : at < bytes ? at : bytes + 1);
        sound[at] = (char)(sound[at] ^ bit);
        play_cache(s);
        EXPECT(stage_file_digest(path) == digest);
    }
    free(sound);
    globfree(&found);
}

/* Large enough for several staging blocks, and for threads to share them. */
static void play_transfers(scene *s) {
    static uint32_t sent[8 * MIB + 3], received[COUNT_OF(sent)];
    for (size_t i = 0; i < COUNT_OF(sent); i += 1024) {
        sent[i] = (uint32_t)i + 1;
        received[i] = 0;
    }
    NEW(large, vkern_array_from_host(s->device, VKERN_U32, SHAPE(COUNT_OF(sent)), sent, OUT));
    CALL(vkern_array_read(large, received, sizeof received));
    EXPECT(memcmp(sent, received, sizeof sent) == 0);
    vkern_array_release(large);
    *OUT = NULL;
    CALL(vkern_device_trim(s->device));
}

static void set_up_watchdog(void) {
    setenv("VKERN_WATCHDOG_MS", "1", 1);
}

/* One call takes several submissions. */
static void play_long_work(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(20000));
    INTO(a, vkern_add(a, a, &a));
    OPERATION(vkern_reduce(a, VKERN_SUM, NULL, OUT));
}

static vkern_measure_options briefly(void) {
    vkern_measure_options options = VKERN_MEASURE_OPTIONS_INIT;
    options.cache = VKERN_CACHE_WARM;
    options.quick = 1;
    options.max_seconds = 0;
    return options;
}

#define MEASURE(call)                                                                              \
    found = (vkern_measurement)VKERN_MEASUREMENT_INIT;                                             \
    CALL(call);                                                                                    \
    EXPECT(found.seconds > 0 && found.samples >= 3)

static void play_measuring(scene *s) {
    const vkern_measure_options options = briefly();
    vkern_measurement found;
    MEASURE(vkern_measure(s->device, "map f32 64 op=copy", &options, &found));
    MEASURE(vkern_measure_fft(s->device, 1, (size_t[]){16}, 0, NULL, &options, &found));
    MEASURE(vkern_measure_ceiling(s->device, VKERN_CEILING_DISPATCH, &options, &found));
}

static void play_ceilings(scene *s) {
    const vkern_measure_options options = briefly();
    vkern_measurement found;
    MEASURE(vkern_measure_ceiling(s->device, VKERN_CEILING_UPLOAD, &options, &found));
    MEASURE(vkern_measure_ceiling(s->device, VKERN_CEILING_CHAINED_CALL, &options, &found));
}

static void play_benchmarks(scene *s) {
    const vkern_measure_options options = briefly();
    vkern_measurement found;
    MEASURE(vkern_measure_bandwidth(s->device, &options, &found));
    MEASURE(vkern_measure_matmul(s->device, &options, &found));
}

/* A device that cannot be measured is listed with the reason. */
static vkern_status rank_this_device(scene *s) {
    const vkern_measure_options measuring = briefly();
    const char *uuid = gpu_get_info(s->device->gpu)->facts.uuid;
    vkern_rank_options options = VKERN_RANK_OPTIONS_INIT;
    options.measuring = &measuring;
    options.name_count = 1;
    options.fft_ndim = 1;
    options.names = &uuid;
    options.fft_shape = (size_t[]){16};
    vkern_device_rank best = VKERN_DEVICE_RANK_INIT;
    size_t count = 0;
    const vkern_status status = vkern_rank_devices(&options, &best, 1, &count);
    return status == VKERN_ERROR_NO_DEVICE && best.standing == VKERN_STANDING_FAILED
               ? scene_usual_failure()
               : status;
}

static void play_ranking(scene *s) {
    CALL(rank_this_device(s));
}

static vkern_status tune(vkern_device *device, uint64_t trials) {
    vkern_tune_options options = VKERN_TUNE_OPTIONS_INIT;
    options.kernels = (const vkern_kernel *[]){&axpy_kernel};
    options.kernel_count = 1;
    options.trials = trials;
    vkern_tune_report report = VKERN_TUNE_REPORT_INIT;
    TRY(vkern_tune(device, (const char *[]){"user.axpy f32 N N=64"}, 1, &options, &report));
    EXPECT(report.tuned == 1);
    return VKERN_OK;
}

/* The seed has a winner already, which no fault may cost. */
static void set_up_tuning(void) {
    if (!stage_exists("tuned.db")) {
        set_up_profile();
        setenv("VKERN_DB", DATABASE, 1);
        vkern_device *device = NULL;
        EXPECT_OK(vkern_device_open(NULL, &device));
        EXPECT_OK(tune(device, 1));
        vkern_device_close(device);
        stage_copy(DATABASE, "tuned.db");
    }
    stage_copy("tuned.db", DATABASE);
}

/* A lost device is held against the variant that was running, which may be the only one. */
static void play_tuning(scene *s) {
    if (fault_armed().kind != FAULT_LOSS) {
        CALL(tune(s->device, 3));
    } else if (tune(s->device, 3) != VKERN_OK) {
        EXPECT(strstr(vkern_last_error(), "VK_ERROR_DEVICE_LOST"));
    }
}

#define SEED "ATTACH 'tuned.db' AS seed;"
#define LOST "(SELECT config FROM measurements WHERE verdict = 'lost')"

static void inspect_tuning(bool is_whole) {
    (void)is_whole;
    const uint64_t lost =
        stage_query(DATABASE, "SELECT 1 FROM measurements WHERE verdict = 'lost'");
    EXPECT(lost == 0 || (fault_armed().kind == FAULT_LOSS && lost == hash_text(0, "1")));
    EXPECT(!stage_query(DATABASE,
                        SEED "SELECT * FROM measurements WHERE verdict NOT IN"
                             " ('right', 'lost') EXCEPT SELECT * FROM seed.measurements"));
    EXPECT(!stage_query(DATABASE, SEED "SELECT * FROM seed.measurements WHERE config NOT IN " LOST
                                       " EXCEPT SELECT * FROM measurements"));
    EXPECT(!stage_query(DATABASE, SEED "SELECT device, problem FROM seed.winners"
                                       " WHERE config NOT IN " LOST
                                       " EXCEPT SELECT device, problem FROM winners"));
}

const script device_scripts[] = {
    {"opening", play_opening, true, set_up_opening, inspect_recorded},
    {"shipped", play_shipped, true, set_up_shipped, NULL},
    {"cache", play_cache, true, set_up_cache, inspect_cache},
    {"damage", play_damage, true, set_up_cache, inspect_cache},
    {.name = "transfers", .play = play_transfers},
    {"long_work", play_long_work, false, set_up_watchdog, NULL},
    {.name = "measuring", .play = play_measuring},
    {.name = "ceilings", .play = play_ceilings},
    {.name = "benchmarks", .play = play_benchmarks},
    {.name = "ranking", .play = play_ranking},
    {"tuning", play_tuning, false, set_up_tuning, inspect_tuning},
    {0},
};
