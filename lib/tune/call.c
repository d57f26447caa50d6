/* The public call that tunes. */
#include "base/sized.h"
#include "graph/device.h"
#include "kernels/user/user.h"
#include "os/process.h"
#include "tune/tuning.h"
#include "tune/workload.h"

typedef struct listener {
    const vkern_tune_options *options;
    size_t problem_count;
    double start;
} listener;

static bool on_progress(void *context, const outcome *so_far) {
    const listener *listener = context;
    const problem_text text = problem_print(so_far->problem);
    const vkern_tune_progress progress = {.size = sizeof progress,
                                          .problem = text.text,
                                          .problem_index = so_far->place,
                                          .problem_count = listener->problem_count,
                                          .trials = so_far->tried_count,
                                          .planned_trials = so_far->planned_count,
                                          .best_seconds = so_far->seconds,
                                          .elapsed_seconds = os_now() - listener->start};
    return listener->options->progress(&progress, listener->options->context);
}

static vkern_status check_options(const vkern_tune_options *options) {
    if (!(options->budget_seconds > 0))
        return FAIL(VKERN_ERROR_ARGUMENT, "budget_seconds must be above 0");
    if ((unsigned)options->strategy > VKERN_STRATEGY_EXHAUSTIVE)
        return FAIL(VKERN_ERROR_ARGUMENT, "strategy %d is not a vkern_strategy",
                    (int)options->strategy);
    if (options->trials == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "trials must be at least 1");
    if (options->kernel_count > 0 && !options->kernels)
        return FAIL(VKERN_ERROR_ARGUMENT, "kernels is NULL");
    return VKERN_OK;
}

static vkern_status read_problems(vkern_device *device, size_t count, const char *const *problems,
                                  const vkern_tune_options *options, workload *work) {
    for (size_t i = 0; i < options->kernel_count; i++) {
        const user_kernel *kernel = NULL;
        /* A kernel that has been tuned is meant to run, and is never let go. */
        TRY(user_kernel_on(&device->kernels, device->gpu, device->selector, options->kernels[i],
                           &kernel));
        TRY(family_set_add(&work->families, &kernel->family));
    }
    for (size_t i = 0; i < count; i++) {
        const vkern_status status = problems && problems[i]
                                        ? workload_add_problem(work, problems[i])
                                        : FAIL(VKERN_ERROR_ARGUMENT, "it is NULL");
        if (status != VKERN_OK)
            return FAIL(status, "problems[%zu]: %s", i, vkern_last_error());
    }
    return VKERN_OK;
}

static void count_outcomes(const outcome *outcomes, size_t count, vkern_tune_report *report) {
    for (size_t i = 0; i < count; i++) {
        const outcome_kind kind = outcomes[i].kind;
        ++*(kind == TUNED || kind == TUNED_BEFORE ? &report->tuned
            : kind == TUNING_FAILED               ? &report->failed
                                                  : &report->unfinished);
    }
}

static vkern_status tune(vkern_device *device, const workload *work, listener *listener,
                         vkern_tune_report *report) {
    const vkern_tune_options *options = listener->options;
    const size_t count = listener->problem_count = work->list.count;
    outcome *outcomes = calloc(count + 1, sizeof *outcomes);
    if (!outcomes)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < count; i++)
        outcomes[i] = (outcome){.problem = work->list.items[i].problem, .place = i};
    const gpu_info *gpu = gpu_get_info(device->gpu);
    const vkern_memory_info memory = gpu_get_memory(device->gpu);
    runner runner;
    runner_init(&runner, gpu->facts.index, memory.limit_bytes - memory.reserved_bytes,
                work->families.of);
    runner.twin = device->gpu;
    tuning tuning = {
        .gpu = gpu,
        .runner = &runner.link,
        .settings = {.strategy = options->strategy,
                     .trials = options->trials,
                     .fresh = options->fresh != 0,
                     .start = listener->start,
                     .budget_seconds = options->budget_seconds,
                     .has_no_worker = true},
        .observer = {.context = listener, .on_progress = options->progress ? on_progress : NULL}};
    vkern_status status = tuning_open(&tuning, true, device->database);
    const bool has_begun = status == VKERN_OK;
    if (has_begun)
        status = tuning_run(&tuning, outcomes, count);
    if (status == VKERN_OK && tuning.is_cancelled)
        status = FAIL(VKERN_ERROR_CANCELLED, "cancelled; what was measured is stored");
    char cause[ERROR_MESSAGE_BYTES] = "";
    text_append(cause, sizeof cause, "%s", vkern_last_error());
    tuning_close(&tuning);
    runner_release(&runner);
    count_outcomes(outcomes, count, report);
    free(outcomes);
    const vkern_status reloaded = has_begun ? vkern_device_reload_profile(device) : VKERN_OK;
    return status == VKERN_OK ? reloaded : FAIL(status, "%s", cause);
}

vkern_status vkern_tune(vkern_device *device, const char *const *problems, size_t problem_count,
                        const vkern_tune_options *options, vkern_tune_report *report) {
    REQUIRE_ARGUMENT(device);
    const size_t report_size = SIZE_THROUGH(vkern_tune_report, failed);
    vkern_tune_options chosen = VKERN_TUNE_OPTIONS_INIT;
    vkern_tune_report counted = VKERN_TUNE_REPORT_INIT;
    listener listener = {.options = &chosen, .start = os_now()};
    workload work = {.families = family_set_built_in()};
    vkern_status status =
        sized_read("options", options, SIZE_THROUGH(vkern_tune_options, context), &chosen);
    if (status == VKERN_OK)
        status = check_options(&chosen);
    if (status == VKERN_OK)
        status = read_problems(device, problem_count, problems, &chosen, &work);
    if (status == VKERN_OK && report)
        status = sized_write("report", &counted, report_size, report);
    if (status == VKERN_OK) {
        status = tune(device, &work, &listener, &counted);
        if (report)
            sized_write("report", &counted, report_size, report);
    }
    workload_release(&work);
    return error_in(__func__, status);
}
