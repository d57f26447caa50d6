/* vkbench's options and commands. Each command returns its exit status. */
#ifndef BENCH_VKBENCH_H
#define BENCH_VKBENCH_H

#include "cli/command.h"
#include <vkern/measure.h>

typedef enum bench_option {
    OPTION_JSON,
    OPTION_CSV,
    OPTION_MARKDOWN,
    OPTION_OUTPUT,
    OPTION_QUICK,
    OPTION_CACHE,
    OPTION_MAX_NOISE,
    OPTION_MAX_TIME,
    OPTION_ROWS_ONLY,
    OPTION_DRY_RUN,
    OPTION_LABEL,
    OPTION_SAVE,
    OPTION_RUNS,
    OPTION_FAIL_BELOW,
    OPTION_THRESHOLD,
    OPTION_RANKING,
    OPTION_MIN_MEM,
    OPTION_ONLY_GPU,
    OPTION_FFT_SHAPE,
    OPTION_FFT_AXES,
    OPTION_FIRST_OF_ACCURACY
} bench_option;

typedef struct request {
    const command *command;
    const char *const *words; /* those after the command's name */
    size_t word_count;
    vkern_measure_options measuring;
    double fail_below;         /* 0 if it was not given */
    double threshold;          /* as a share */
    const char *runs_database; /* NULL if there is no place for one */
} request;

/* NULL if it was not given. */
static inline const char *option_of(const request *request, bench_option option) {
    return request->command->own_options[option].value;
}

int time_problems(const request *request);
int check_accuracy(const request *request);
int inspect_problems(const request *request);
int rank_devices(const request *request);
int compare_runs(const request *request);
int show_run(const request *request);
int list_runs(const request *request);
int plot_runs(const request *request);
int report_runs(const request *request);

#endif
