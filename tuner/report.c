#include "tuner/report.h"

#include "os/process.h"
#include <math.h>
#include <stdio.h>

#define TERMINAL_SECONDS 0.1
#define LOG_SECONDS 5.0

static short_text time_or_dash(double seconds) {
    return isnan(seconds) ? (short_text){"-"} : text_of_seconds(seconds);
}

void progress_pause(progress *progress) {
    if (progress->line_is_open)
        fputs("\r\033[K", stderr);
    progress->line_is_open = false;
}

void progress_begin(progress *progress, size_t turn, size_t count, const problem *problem) {
    progress_pause(progress);
    progress->last_shown = os_now();
    fprintf(stderr, "[%zu/%zu] %s\n", turn + 1, count, problem_print(problem).text);
}

void progress_update(progress *progress, const search_result *so_far) {
    const bool on_terminal = os_stderr_is_terminal();
    if (os_now() - progress->last_shown < (on_terminal ? TERMINAL_SECONDS : LOG_SECONDS))
        return;
    progress_pause(progress);
    fprintf(stderr, "      %zu of %zu variants, best %s%s", so_far->tried_count,
            so_far->variant_count, time_or_dash(so_far->seconds).text, on_terminal ? "" : "\n");
    progress->line_is_open = on_terminal;
    progress->last_shown = os_now();
}

static void print_result(const family *family, const search_result *result) {
    char speed_up[32] = "-", tried[48];
    if (!isnan(result->before_seconds))
        snprintf(speed_up, sizeof speed_up, "%.2fx", result->before_seconds / result->seconds);
    snprintf(tried, sizeof tried, "%zu/%zu", result->tried_count, result->variant_count);
    printf("%9s  %9s  %8s  %9s  %8zu  %s\n", time_or_dash(result->before_seconds).text,
           text_of_seconds(result->seconds).text, speed_up, tried, result->rejected_count,
           config_print(family, &result->winner).text);
}

void print_outcomes(const gpu_info *gpu, const workload *work, const outcome *outcomes) {
    const int width = problem_column_width(work);
    printf("%s, driver %s\n\n", gpu->facts.name, gpu->facts.driver);
    printf("%-*s  %9s  %9s  %8s  %9s  %8s  %s\n", width, "problem", "before", "after", "speed-up",
           "tried", "rejected", "winner");
    for (size_t i = 0; i < work->list.count; i++) {
        const problem *problem = work->list.items[i].problem;
        printf("%-*s  ", width, problem_print(problem).text);
        if (outcomes[i].kind == TUNED)
            print_result(problem->family, &outcomes[i].result);
        else
            puts(outcomes[i].kind == TUNING_FAILED ? "failed" : "not reached");
    }
    fflush(stdout);
}
