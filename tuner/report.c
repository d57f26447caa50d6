#include "tuner/report.h"

#include "os/process.h"
#include <math.h>
#include <stdio.h>

#define TERMINAL_SECONDS 0.1
#define LOG_SECONDS 5.0

short_text time_or_dash(double seconds) {
    return isnan(seconds) ? (short_text){"-"} : text_of_seconds(seconds);
}

void progress_pause(progress *progress) {
    if (progress->line_is_open)
        fputs("\r\033[K", stderr);
    progress->line_is_open = false;
}

static void on_begin(void *context, const outcome *next, size_t turn) {
    progress *progress = context;
    progress_pause(progress);
    progress->last_shown = os_now();
    fprintf(stderr, "%s[%zu/%zu] %s%s\n", progress->label.text, turn + 1, progress->problem_count,
            problem_print(next->problem).text, next->kind == UNFINISHED ? ", continued" : "");
}

static bool on_progress(void *context, const outcome *so_far) {
    progress *progress = context;
    const bool overwrites = os_stderr_is_terminal() && !progress->label.text[0];
    if (os_now() - progress->last_shown >= (overwrites ? TERMINAL_SECONDS : LOG_SECONDS)) {
        progress_pause(progress);
        fprintf(stderr, "%s      %zu of %zu trials, best %s%s", progress->label.text,
                so_far->tried_count, MAX(so_far->planned_count, so_far->tried_count),
                time_or_dash(so_far->seconds).text, overwrites ? "" : "\n");
        progress->line_is_open = overwrites;
        progress->last_shown = os_now();
    }
    return !os_interrupted();
}

static void on_rejection(void *context, const problem *problem, const config *config,
                         const char *cause) {
    progress *progress = context;
    progress_pause(progress);
    command_say(progress->command, "%srejected %s: %s", progress->label.text,
                config_print(problem->family, config).text, cause);
}

static void on_failure(void *context, const problem *problem, const char *cause) {
    progress *progress = context;
    progress_pause(progress);
    command_say(progress->command, "%s%s: %s", progress->label.text, problem_print(problem).text,
                cause);
}

tuning_observer progress_observer(progress *progress) {
    return (tuning_observer){progress, on_begin, on_progress, on_rejection, on_failure};
}

static void print_result(const outcome *result) {
    char speed_up[32] = "-", tried[48];
    if (!isnan(result->before_seconds))
        snprintf(speed_up, sizeof speed_up, "%.2fx", result->before_seconds / result->seconds);
    snprintf(tried, sizeof tried, "%zu/%zu", result->tried_count, result->variant_count);
    printf("%9s  %9s  %8s  %9s  %8zu  %s\n", time_or_dash(result->before_seconds).text,
           time_or_dash(result->seconds).text, speed_up, tried, result->rejected_count,
           config_print(result->problem->family, &result->winner).text);
}

void print_outcomes(const gpu_info *gpu, const outcome *outcomes, size_t count) {
    static const char *const without_winner[] = {[NOT_REACHED] = "not reached",
                                                 [NOT_REACHED_SLOW] = "not reached",
                                                 [NOT_REACHED_AGAIN] = "keeps its earlier winner",
                                                 [UNFINISHED] = "unfinished",
                                                 [TUNING_FAILED] = "failed"};
    size_t width = strlen("problem");
    for (size_t i = 0; i < count; i++)
        width = MAX(width, strlen(problem_print(outcomes[i].problem).text));
    printf("%s, driver %s\n\n", gpu->facts.name, gpu->facts.driver);
    printf("%-*s  %9s  %9s  %8s  %9s  %8s  %s\n", (int)width, "problem", "before", "after",
           "speed-up", "tried", "rejected", "winner");
    for (size_t i = 0; i < count; i++) {
        printf("%-*s  ", (int)width, problem_print(outcomes[i].problem).text);
        if (outcomes[i].has_winner && outcomes[i].kind != TUNING_FAILED)
            print_result(&outcomes[i]);
        else
            puts(without_winner[outcomes[i].kind]);
    }
    fflush(stdout);
}
