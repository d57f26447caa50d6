/* vktune: finds the fastest variant of each problem, and stores it in the profile database. */
#include "base/numbers.h"
#include "os/process.h"
#include "tuner/report.h"
#include <math.h>

#define BUILT_IN_BUDGET_SECONDS 170.0

/* With less, a problem's time would all go on its fallback. It is better to tune fewer. */
#define LEAST_SHARE_SECONDS 1.0

enum { BUDGET };

static command_option options[] = {
    [BUDGET] = {"--budget", "SECONDS", "default: 170 for the built-in problems, else no limit",
                NULL},
    {0},
};

static command vktune = {
    .name = "vktune",
    .summary = "Times the variants of each problem, and stores the fastest right one in the\n"
               "profile database. With no problem named, it tunes a built-in spread of shapes.",
    .own_options = options};

typedef struct tuning {
    db_writer *database;
    double deadline;
    progress progress;
} tuning;

static bool on_progress(void *context, const search_result *so_far) {
    progress_update(&((tuning *)context)->progress, so_far);
    return !os_interrupted();
}

static void on_rejection(void *context, const problem *problem, const config *config,
                         const char *cause) {
    progress_pause(&((tuning *)context)->progress);
    command_say(&vktune, "rejected %s: %s", config_print(problem->family, config).text, cause);
}

/* A family whose algorithms have more parameters has more variants to try, and more to gain. */
static double weight_of(const problem *problem) {
    double parameters = 0;
    for (const parameter *each = problem->family->parameters; each->name; each++)
        parameters += each->algorithms == 0 || (each->algorithms & 1);
    return parameters;
}

static size_t place_in_family(const workload *work, size_t index) {
    size_t place = 0;
    for (size_t i = 0; i < index; i++)
        place += work->list.items[i].problem->family == work->list.items[index].problem->family;
    return place;
}

/* Named problems go in the user's order. Of the built-in ones the families take turns, so that a
 * budget that runs out has reached them all. */
static size_t problem_at_turn(const workload *work, size_t turn) {
    if (vktune.names_problems)
        return turn;
    for (size_t place = 0;; place++)
        for (size_t i = 0; i < work->list.count; i++)
            if (place_in_family(work, i) == place && turn-- == 0)
                return i;
}

static int tune_problems(const device_run *run, tuning *tuning, outcome *outcomes) {
    const size_t count = run->work->list.count;
    const double start = os_now();
    const double deadline = start + (tuning->deadline - start) / run->devices_left;
    double weight_left = 0;
    for (size_t i = 0; i < count; i++) {
        const problem *problem = run->work->list.items[i].problem;
        weight_left += weight_of(problem);
        outcomes[i].incumbent = selector_choose(run->device->selector, problem).config;
    }

    int exit_status = EXIT_DONE;
    for (size_t turn = 0; turn < count && !os_interrupted(); turn++) {
        const size_t i = problem_at_turn(run->work, turn);
        const problem *problem = run->work->list.items[i].problem;
        const double now = os_now(), left = deadline - now;
        if (turn > 0 && left <= 0) {
            command_say(&vktune, "the budget ran out with %zu of %zu problems left", count - turn,
                        count);
            break;
        }
        const double share = MAX(left * weight_of(problem) / weight_left, LEAST_SHARE_SECONDS);
        weight_left -= weight_of(problem);
        const search_options search = {.database = tuning->database,
                                       .incumbent = outcomes[i].incumbent,
                                       .deadline = now + MIN(share, left),
                                       .context = tuning,
                                       .on_progress = on_progress,
                                       .on_rejection = on_rejection};
        /* This run's winners are good places to start. If they cannot be read, the old ones do. */
        vkern_device_reload_profile(run->device);
        progress_begin(&tuning->progress, turn, count, problem);
        const vkern_status status =
            search_problem(run->device, problem, &search, &outcomes[i].result);
        progress_pause(&tuning->progress);
        outcomes[i].kind = status == VKERN_OK ? TUNED : TUNING_FAILED;
        if (status == VKERN_OK)
            continue;
        exit_status = command_fail(&vktune);
        if (status == VKERN_ERROR_DATABASE || vkern_device_wait(run->device) != VKERN_OK)
            break;
    }
    return exit_status;
}

static int tune_device(const device_run *run, void *context) {
    tuning *tuning = context;
    const char *path = run->device->database;
    if (!path) {
        command_say(&vktune, "there is no place for the profile database: give --db, or set HOME");
        return EXIT_FAILED;
    }
    if (!tuning->database && db_writer_open(path, &tuning->database) != VKERN_OK)
        return command_fail(&vktune);
    outcome *outcomes = calloc(run->work->list.count, sizeof *outcomes);
    if (!outcomes) {
        command_say(&vktune, "the host is out of memory");
        return EXIT_FAILED;
    }
    const gpu_info *gpu = gpu_get_info(run->device->gpu);
    command_say(&vktune, "tuning %s into %s", gpu->facts.name, path);

    const int exit_status = tune_problems(run, tuning, outcomes);
    print_outcomes(gpu, run->work, outcomes);
    free(outcomes);
    return exit_status;
}

static int tune(void) {
    double budget = vktune.names_problems ? INFINITY : BUILT_IN_BUDGET_SECONDS;
    if (options[BUDGET].value) {
        char *end = NULL;
        budget = strtod(options[BUDGET].value, &end);
        if (*end != '\0' || !(budget > 0))
            return command_fail_usage(&vktune, "--budget takes a number of seconds above 0");
    }
    tuning tuning = {.deadline = os_now() + budget};
    os_catch_interrupt();
    /* Thousands of losing pipelines would push every program's own out of the cache. */
    int exit_status = command_for_each_device(&vktune, "off", tune_device, &tuning);
    db_writer_close(tuning.database);
    if (os_interrupted()) {
        command_say(&vktune, "interrupted; what was measured is stored");
        exit_status = EXIT_FAILED;
    }
    return exit_status;
}

int main(int argc, char **argv) {
    int exit_status = EXIT_DONE;
    if (command_parse(&vktune, argc, argv, &exit_status))
        exit_status = tune();
    workload_release(&vktune.work);
    return command_finish(&vktune, exit_status);
}
