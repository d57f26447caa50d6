/* Measuring problems. */
#include "bench/measure.h"

#include "ops/registry.h"
#include "tune/check.h"
#include "tune/timing.h"
#include <inttypes.h>

enum { SAMPLES = 11, FEWEST_SAMPLES = 3 };

#define SAMPLE_SECONDS 0.02

/* Slow calls get fewer samples. */
#define SAMPLING_SECONDS 1.0

static vkern_status require_right(checker *checker, const config *config, double *error) {
    const trial *trial = checker->trial;
    /* Only a user's kernel can fail here, and it leaves the reason. */
    if (family_is_users(trial->problem->family) &&
        !config_is_valid(gpu_get_info(trial->gpu), trial->problem, config))
        return VKERN_ERROR_ARGUMENT;
    verdict verdict;
    TRY(checker_judge(checker, config, &verdict));
    if (verdict.fault)
        return FAIL(VKERN_ERROR_DEVICE, "%s is wrong: %s%s (error %.3g)",
                    verdict.blames_witness ? "the fallback"
                                           : config_print(trial->problem->family, config).text,
                    verdict.fault, verdict.detail.text, verdict.error);
    *error = verdict.error;
    return VKERN_OK;
}

static vkern_status time_warm(trial *trial, const config *config, double *seconds) {
    timed variant = {.config = *config};
    TRY(warm_up(trial, &variant));
    const double samples = CLAMP(SAMPLING_SECONDS / variant.seconds, FEWEST_SAMPLES, SAMPLES);
    TRY(time_median(trial, &variant, (int)samples, SAMPLE_SECONDS));
    *seconds = variant.seconds;
    return VKERN_OK;
}

static vkern_status check_and_time(trial *trial, checker *checker, row *result) {
    const config *chosen = &result->chosen.config;
    config fallback = trial->problem->family->fallback(trial->for_kernels, trial->problem);
    /* A user's default need not suit every size that a winner does. */
    if (family_is_users(trial->problem->family) &&
        !config_is_valid(gpu_get_info(trial->gpu), trial->problem, &fallback))
        fallback = *chosen;
    const bool differ = config_distance(chosen, &fallback) > 0;
    TRY(require_right(checker, &fallback, &result->error));
    if (differ)
        TRY(require_right(checker, chosen, &result->error));
    TRY(time_warm(trial, chosen, &result->seconds));
    result->fallback_seconds = result->seconds;
    return differ ? time_warm(trial, &fallback, &result->fallback_seconds) : VKERN_OK;
}

vkern_status measure_row(vkern_device *device, const problem *problem, row *result) {
    *result = (row){.problem = problem,
                    .chosen = selector_choose(device->selector, problem),
                    .cost = problem->family->cost(problem)};
    trial trial;
    checker checker = {0};
    vkern_status status = trial_create(device->gpu, problem, true, &trial);
    trial.for_kernels = &device->for_kernels;
    if (status == VKERN_OK)
        status = checker_create(&trial, &checker);
    if (status == VKERN_OK)
        status = check_and_time(&trial, &checker, result);
    checker_release(&checker);
    trial_release(&trial);
    return error_in(problem_print(problem).text, status);
}

vkern_status measure_copy_bandwidth(vkern_device *device, double *bytes_per_second) {
    short_text text = {""};
    text_append(text.text, sizeof text.text, "map f32 %" PRId64 " op=copy",
                large_array_elements(gpu_get_info(device->gpu)));
    problem *copy = NULL;
    TRY(problem_parse(all_families, text.text, &copy));
    row result;
    const vkern_status status = measure_row(device, copy, &result);
    free(copy);
    if (status == VKERN_OK)
        *bytes_per_second = result.cost.bytes / result.seconds;
    return status;
}
