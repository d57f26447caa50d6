/* The statistics on known samples, the bounds on known ceilings, and the public calls. */
#include "kernels/registry.h"
#include "measure/ceilings.h"
#include "tune/trial.h"
#include "unit.h"
#include <math.h>

static const method usual = {.max_noise = 0.005, .min_samples = 11};

static bool is_near(double value, double expected) {
    return fabs(value - expected) <= 1e-9 * fabs(expected);
}

static void a_figure_is_the_median_and_the_quartiles(void) {
    const figure found = figure_of(&usual, (double[]){9, 2, 4, 1000, 1, 5}, NULL, 6);
    EXPECT(is_near(found.seconds, 4.5) && is_near(found.spread, (8 - 2.5) / 4.5));
    EXPECT(found.samples == 6 && !found.is_steady && found.has_steady_clock);
    EXPECT(!figure_of(&usual, (double[]){1}, NULL, 1).is_steady);
}

static void noise_takes_more_samples_and_drift_never_settles(void) {
    double noisy[400], drifting[400];
    for (int i = 0; i < 400; i++) {
        noisy[i] = 1 + 0.01 * (i % 5);
        drifting[i] = 1 + 0.0001 * i;
    }
    noisy[7] = 50;
    EXPECT(!figure_of(&usual, noisy, NULL, 10).is_steady);
    EXPECT(figure_of(&usual, noisy, NULL, 40).is_steady);
    const figure drifted = figure_of(&usual, drifting, NULL, 400);
    EXPECT(drifted.spread < 0.02 && !drifted.is_steady);
}

static void samples_inside_a_dip_do_not_end_the_sampling(void) {
    const double flat[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    const double one_hiccup[] = {1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 1};
    const double sagging[] = {1, 1, 1, 1, 1, 1, 1, 1, 1.1, 1.1, 1.1};
    figure found = figure_of(&usual, flat, one_hiccup, 11);
    EXPECT(figure_is_settled(&usual, &found, 1.01) && figure_is_settled(&usual, &found, NAN));
    EXPECT(!figure_is_settled(&usual, &found, 0.9));
    found = figure_of(&usual, flat, flat, 10);
    EXPECT(found.is_steady && !figure_is_settled(&usual, &found, 1));
    found = figure_of(&usual, flat, sagging, 11);
    EXPECT(found.is_steady && !found.has_steady_clock && !figure_is_settled(&usual, &found, 1));
}

static void expect_bound(uint32_t features, const char *text, vkern_ceiling ceiling,
                         double seconds) {
    static const figure ceilings[CEILING_COUNT] = {
        [VKERN_CEILING_COPY] = {.samples = 1, .seconds = 2, .bytes = 2e12},
        [VKERN_CEILING_F32] = {.samples = 1, .seconds = 1, .flops = 1e13},
        [VKERN_CEILING_F64] = {.samples = 1, .seconds = 1, .flops = 1e11},
        [VKERN_CEILING_MATRIX_F16] = {.samples = 1, .seconds = 1, .flops = 1e14},
        [VKERN_CEILING_DISPATCH] = {.samples = 1, .seconds = 2e-6}};
    problem *parsed = NULL;
    EXPECT_OK(problem_parse(all_families, text, &parsed));
    const bound found = bound_of(&(gpu_info){.features = features}, parsed, ceilings);
    EXPECT(found.ceiling == ceiling && is_near(found.seconds, seconds));
    free(parsed);
}

static void the_tightest_ceiling_bounds_a_problem(void) {
    const uint32_t all = GPU_FLOAT_64 | GPU_MATRIX_F16;
    expect_bound(all, "map f32 1000 op=add", VKERN_CEILING_DISPATCH, 2e-6);
    expect_bound(all, "map f32 1000000 op=add", VKERN_CEILING_COPY, 12e-6);
    expect_bound(all, "matmul f32 1x2000x2000", VKERN_CEILING_COPY, 4 * 4004000e-12);
    expect_bound(all, "matmul f32 2000x2000x2000", VKERN_CEILING_F32, 16e-4);
    expect_bound(all, "matmul f16 2000x2000x2000", VKERN_CEILING_MATRIX_F16, 16e-5);
    expect_bound(0, "matmul f16 2000x2000x2000", VKERN_CEILING_F32, 16e-4);
    expect_bound(all, "matmul bf16 2000x2000x2000", VKERN_CEILING_F32, 16e-4);
    expect_bound(all, "matmul f32 2000x2000x2000 precision=split", VKERN_CEILING_MATRIX_F16, 48e-5);
    expect_bound(all, "fft c128 1000x1024 ndim=1", VKERN_CEILING_F64, 5 * 1024000 * 10 / 1e11);
}

static void a_cold_cache_takes_more_calls_and_gives_its_memory_back(void) {
    vkern_device_options opening = VKERN_DEVICE_OPTIONS_INIT;
    opening.memory_limit = 16 * MIB;
    vkern_device *device = NULL;
    EXPECT_OK(vkern_device_open(&opening, &device));
    problem *parsed = NULL;
    EXPECT_OK(problem_parse(all_families, "map f32 65536 op=copy", &parsed));
    trial trial;
    EXPECT_OK(trial_create(device->gpu, parsed, false, &trial));
    EXPECT_OK(trial_add_sets(&trial, 1024));
    EXPECT(trial.set_count == 8 &&
           trial.sets[7][0].buffer.address != trial.sets[0][0].buffer.address);
    trial_release(&trial);
    free(parsed);

    vkern_measure_options options = VKERN_MEASURE_OPTIONS_INIT;
    options.cache = VKERN_CACHE_COLD;
    options.max_seconds = 0;
    vkern_measurement found = VKERN_MEASUREMENT_INIT;
    EXPECT_OK(vkern_measure(device, "map f32 65536 op=copy", &options, &found));
    EXPECT(found.samples == 3 && is_near(found.gbytes_per_s * found.seconds * 1e9, 8 * 65536));
    EXPECT(gpu_get_memory(device->gpu).used_bytes == 0);
    vkern_device_close(device);
}

static bool is_refused(vkern_status status, vkern_status expected, const char *cause) {
    return status == expected && strstr(vkern_last_error(), cause);
}

static void bad_arguments_are_named(void) {
    vkern_device *device = NULL;
    EXPECT_OK(vkern_device_open(NULL, &device));
    vkern_measurement found = VKERN_MEASUREMENT_INIT;
    vkern_measure_options options = VKERN_MEASURE_OPTIONS_INIT;
    options.max_seconds = NAN;
    EXPECT(is_refused(vkern_measure_matmul(device, &options, &found), VKERN_ERROR_ARGUMENT,
                      "max_seconds"));
    EXPECT(is_refused(vkern_measure_bandwidth(device, NULL, &(vkern_measurement){0}),
                      VKERN_ERROR_ARGUMENT, "_INIT"));
    EXPECT(is_refused(vkern_measure(device, NULL, NULL, &found), VKERN_ERROR_ARGUMENT, "problem"));
    EXPECT(is_refused(vkern_measure_ceiling(device, (vkern_ceiling)CEILING_COUNT, NULL, &found),
                      VKERN_ERROR_ARGUMENT, "no vkern_ceiling"));
    EXPECT(is_refused(vkern_measure_fft(device, 1, (size_t[]){8}, 1, (int[]){-2}, NULL, &found),
                      VKERN_ERROR_SHAPE, "axis -2"));
    EXPECT(found.samples == 0);
    vkern_device_close(device);
}

static void a_ranking_fills_structs_of_a_later_version(void) {
    struct {
        vkern_device_rank known;
        double added;
    } ranks[2] = {{.added = 7}};
    ranks[0].known.size = sizeof ranks[0];
    vkern_rank_options options = VKERN_RANK_OPTIONS_INIT;
    options.fft_ndim = 3;
    options.fft_shape = (size_t[]){2, 4, 8};
    size_t count = 0;
    EXPECT_OK(vkern_rank_devices(&options, &ranks[0].known, 2, &count));
    const vkern_device_rank *best = &ranks[0].known;
    EXPECT(count >= 1 && best->standing == VKERN_STANDING_RANKED && !best->reason[0] &&
           ranks[0].added == 7);
    EXPECT(is_near(best->gflops * best->seconds * 1e9, 5 * 64 * 5));

    options.min_memory_bytes = UINT64_MAX;
    EXPECT(is_refused(vkern_rank_devices(&options, &ranks[0].known, 1, &count),
                      VKERN_ERROR_NO_DEVICE, "memory"));
    EXPECT(count == 1 && best->standing == VKERN_STANDING_LEFT_OUT && best->seconds == 0);
    EXPECT(is_refused(vkern_rank_devices(NULL, &ranks[0].known, 0, &count), VKERN_ERROR_ARGUMENT,
                      "capacity"));
}

UNIT_MAIN(CASE(a_figure_is_the_median_and_the_quartiles),
          CASE(noise_takes_more_samples_and_drift_never_settles),
          CASE(samples_inside_a_dip_do_not_end_the_sampling),
          CASE(the_tightest_ceiling_bounds_a_problem),
          CASE(a_cold_cache_takes_more_calls_and_gives_its_memory_back),
          CASE(bad_arguments_are_named), CASE(a_ranking_fills_structs_of_a_later_version))
