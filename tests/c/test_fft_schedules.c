/* Schedules on devices that the tests cannot run on, and folding their shaders. */
#include "gpu/module.h"
#include "kernels/fft/host.h"
#include "kernels/fft/schedule.h"
#include "kernels/registry.h"
#include "mock_devices.h"
#include "unit.h"
#include <inttypes.h>

static fft_problem *parsed(fft_kind kind, bool is_double, const char *shape) {
    problem_text text = {""};
    const char *const types[] = {"f32", "f64", "c64", "c128"};
    text_append(text.text, sizeof text.text, "fft %s %s kind=%s",
                types[2 * (kind == FFT_C2C) + is_double], shape, fft_kind_names[kind]);
    problem *made = NULL;
    EXPECT_OK(problem_parse(all_families, text.text, &made));
    return (fft_problem *)made;
}

static config random_config(uint64_t *seed) {
    config chosen = {{0}};
    for (int i = 0; fft_family.parameters[i].name; i++) {
        const parameter *each = &fft_family.parameters[i];
        chosen.of[i] = each->values[splitmix64(seed) % (uint64_t)each->count];
    }
    return chosen;
}

static void expect_it_fits(const gpu_info *gpu, const fft_schedule *schedule) {
    EXPECT(schedule->launches.count > 0);
    for (size_t i = 0; i < schedule->launches.count; i++) {
        const fft_launch *launch = &schedule->launches.items[i];
        const fft_constants *of = &launch->constants;
        const int64_t bytes = dtype_bytes(schedule->real) * (of->by_parts ? 1 : 2);
        uint32_t length = 1;
        for (uint32_t stage = 0; stage < of->stages; stage++)
            length *= fft_field(of->radices, stage);
        EXPECT(length == of->length && of->points <= FFT_MAX_POINTS);
        EXPECT(of->workgroup > 0 && of->workgroup <= (uint32_t)gpu->max_invocations);
        EXPECT(bytes * launch_lines_per_group(launch) * of->pitch < gpu->max_shared_bytes);
    }
}

/* Half of them have no prime factor above 13. */
static int64_t random_length(uint64_t *seed, int doublings) {
    const int64_t most = INT64_C(2) << splitmix64(seed) % (uint64_t)doublings;
    if (splitmix64(seed) % 2)
        return 2 + (int64_t)(splitmix64(seed) % (uint64_t)(most - 1));
    int64_t length = 2 + (int64_t)(splitmix64(seed) % 2);
    for (int64_t factor = 1; length * factor <= most; factor = 2 + (int64_t)(splitmix64(seed) % 12))
        length *= factor;
    return length;
}

static void every_length_fits_every_device_in_scratch_of_the_arrays_size(void) {
    uint64_t seed = 1;
    for (int i = 0; i < 6000; i++) {
        const gpu_info *gpu = i % 2 ? &poorest : &rich;
        const fft_kind kind = (fft_kind)(splitmix64(&seed) % (FFT_DST4 + 1));
        const int64_t length = random_length(&seed, 26), lines = 1 + i % 3;
        short_text shape = {""};
        text_append(shape.text, sizeof shape.text,
                    i % 5 ? "%" PRId64 "x%" PRId64 " axis=1" : "%" PRId64 "x%" PRId64 " axis=0",
                    i % 5 ? lines : length, i % 5 ? length : lines);
        fft_problem *fft = parsed(kind, i % 7 < 3, shape.text);
        const config chosen = i % 4 < 2 ? fft_fallback(gpu, &fft->base) : random_config(&seed);
        EXPECT(config_is_valid(gpu, &fft->base, &chosen));
        const int64_t core = fft_core_of(kind, length), element = dtype_bytes(fft->base.dtype);
        for (fft_sharing sharing = SHARING_NONE; sharing <= SHARING_IN_PLACE; sharing++) {
            fft_schedule schedule;
            EXPECT_OK(schedule_make(gpu, fft, &chosen, sharing, false, &schedule));
            expect_it_fits(gpu, &schedule);
            const bool is_doubled = sharing == SHARING_IN_PLACE && kind != FFT_C2C && lines <= 2;
            const int64_t allowed =
                MAX(lines * (length + (kind <= FFT_C2R ? 2 : 0)), is_doubled ? 2 * core : 0);
            EXPECT(!is_smooth(core) || schedule.scratch_bytes <= allowed * element);
            schedule_release(&schedule);
        }
        free(fft);
    }
}

static void every_variant_folds(void) {
    uint64_t seed = 2;
    for (int i = 0; i < 300; i++) {
        short_text shape = {""};
        text_append(shape.text, sizeof shape.text, "%dx%" PRId64 " ndim=%d", 2 + i % 40,
                    random_length(&seed, 20), 1 + i % 2);
        fft_problem *fft = parsed((fft_kind)(i % (FFT_DST4 + 1)), i % 3 == 0, shape.text);
        const config chosen = random_config(&seed);
        gpu_job job = {0};
        fft_record(&job, &rich, &fft->base, &chosen, &(operands){.spans = {{.address = 256}}});
        EXPECT_OK(job.status);
        for (size_t step = 0; step < MIN(job.step_count, 3); step++) {
            prepared_module made = {0};
            EXPECT_OK(module_prepare(&rich, &job.steps[step], &made));
            free(made.words);
        }
        job_release(&job);
        free(fft);
    }
}

static void a_shader_that_breaks_the_rules_is_refused(void) {
    extern const gpu_shader shader_matmul_finish_32;
    prepared_module made = {0};
    /* 64 points for one invocation, which has places for 32. */
    gpu_step step = {.variant = {.shader = &shader_fft_32,
                                 .constants = {1, 64, 1, 1, 2, [15] = 1, 1, 1, [19] = 1}},
                     .constant_count = GPU_MAX_CONSTANTS};
    EXPECT(module_prepare(&rich, &step, &made) == VKERN_ERROR_DEVICE);
    EXPECT(strstr(vkern_last_error(), "out of range"));
    gpu_shader with_loops = shader_matmul_finish_32;
    with_loops.is_folded = true;
    step = (gpu_step){.variant.shader = &with_loops};
    EXPECT(module_prepare(&rich, &step, &made) != VKERN_OK);
    EXPECT(!made.words);
}

static vkern_status count_one(void *count, const config *config) {
    (void)config;
    ++*(int *)count;
    return VKERN_OK;
}

static void each_problem_has_variants_worth_trying(void) {
    const char *const shapes[] = {"999x17 ndim=1", "64x4096 ndim=1", "8x64x42 ndim=2", "1000003"};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        fft_problem *fft = parsed(i % 2 ? FFT_R2C : FFT_C2C, false, shapes[i / 2]);
        int count = 0;
        EXPECT_OK(config_for_each(i % 2 ? &poorest : &rich, &fft->base, CONFIGS_PROMISING,
                                  count_one, &count));
        EXPECT(count >= 10 && count < 50000);
        free(fft);
    }
}

UNIT_MAIN(CASE(every_length_fits_every_device_in_scratch_of_the_arrays_size),
          CASE(every_variant_folds), CASE(a_shader_that_breaks_the_rules_is_refused),
          CASE(each_problem_has_variants_worth_trying))
