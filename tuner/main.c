/* vktune: finds the fastest variant of each problem, and keeps the profile database. */
#include "os/process.h"
#include "tuner/vktune.h"
#include "tuner/worker.h"
#include <limits.h>
#include <math.h>

/* With the grace that a budget has, this stays under three minutes. */
#define BUILT_IN_BUDGET_SECONDS 170.0

static command_option options[] = {
    [OPTION_BUDGET] = OPTION("--budget", ONE_VALUE, "SECONDS",
                             "default: 170 for the built-in problems, else no limit"),
    [OPTION_STRATEGY] =
        OPTION("--strategy", ONE_VALUE, "guided|exhaustive", "how to search; default guided"),
    [OPTION_TRIALS] = OPTION("--trials", ONE_VALUE, "COUNT",
                             "for each problem; default: a tenth, from 20 to 200"),
    [OPTION_FRESH] = FLAG("--fresh", "measure again what is stored, instead of resuming"),
    [OPTION_TIMEOUT] = OPTION("--timeout", ONE_VALUE, "SECONDS",
                              "after which a variant has hung; default: 20 or more"),
    [OPTION_SEED] =
        OPTION("--seed", ONE_VALUE, "NUMBER", "of the search's random choices; default 0"),
    [OPTION_SHARE] = OPTION("--share", ONE_VALUE, "RANK/COUNT",
                            "a part of the problems; default: by mpirun or srun"),
    [OPTION_REPLAY] = OPTION("--replay", ONE_VALUE, "FILE.csv",
                             "count the trials that a measured space would take"),
    [OPTION_SHIPPED] = FLAG("--shipped", "show, export, check: the built-in profiles"),
    [OPTION_WINNERS] = FLAG("--winners", "export: leave the measurements out"),
    [OPTION_STALE] = FLAG("--stale", "prune: the rows of other drivers and builds"),
    [OPTION_STALE_WINNERS] = FLAG("--stale-winners", "prune: all of them, even those that serve"),
    [OPTION_MEASUREMENTS] = FLAG("--measurements", "prune: all of them, stale or not"),
    [OPTION_DRY_RUN] = FLAG("--dry-run", "prune, check: change nothing"),
    [OPTION_COUNT] = {0},
};

static command vktune = {
    .name = "vktune",
    .arguments = "[COMMAND [FILE...]]",
    .summary =
        "Without a command, times the variants of each problem, and stores the fastest right\n"
        "one in the profile database. With no problem named, it tunes a built-in spread of\n"
        "shapes. A run that was stopped is resumed by the next.\n\n"
        "  show               list the winners, and which are stale\n"
        "  export [FILE]      write the database as JSON\n"
        "  import FILE...     add exported profiles to the database\n"
        "  merge FILE...      add other databases to it\n"
        "  prune              delete invalid winners, and on request stale rows\n"
        "  check              verify and time the winners again\n"
        "  contribute FILE    check and tune a device, and write its profile for shipping",
    .own_options = options};

#define WITH(name) (1U << OPTION_##name)

typedef struct action {
    const char *name;
    int (*run)(const request *request);
    unsigned options;
    int fewest_files, most_files;
    bool selects_rows; /* by device, kernel or problem */
} action;

static const action tuning_action = {"tuning",
                                     tune_devices,
                                     WITH(BUDGET) | WITH(STRATEGY) | WITH(TRIALS) | WITH(FRESH) |
                                         WITH(TIMEOUT) | WITH(SEED) | WITH(SHARE),
                                     0,
                                     0,
                                     true};
static const action replay_action = {
    "--replay", replay_search, WITH(REPLAY) | WITH(STRATEGY) | WITH(SEED), 0, 0, false};
static const action commands[] = {
    {"show", show_profile, WITH(SHIPPED), 0, 0, true},
    {"export", export_profile, WITH(SHIPPED) | WITH(WINNERS), 0, 1, true},
    {"import", merge_profiles, 0, 1, INT_MAX, false},
    {"merge", merge_profiles, 0, 1, INT_MAX, false},
    {"prune", prune_profile, WITH(STALE) | WITH(STALE_WINNERS) | WITH(MEASUREMENTS) | WITH(DRY_RUN),
     0, 0, true},
    {"check", check_winners, WITH(SHIPPED) | WITH(DRY_RUN) | WITH(BUDGET) | WITH(TIMEOUT), 0, 0,
     true},
    {"contribute", contribute_profile, WITH(BUDGET) | WITH(TRIALS) | WITH(FRESH) | WITH(TIMEOUT), 1,
     1, true},
};

static vkern_status find_action(request *request, const action **found) {
    *found = options[OPTION_REPLAY].value ? &replay_action : &tuning_action;
    if (vktune.words.count == 0)
        return VKERN_OK;
    request->files = vktune.words.items + 1;
    request->file_count = (int)vktune.words.count - 1;
    for (*found = commands; *found < commands + COUNT_OF(commands); ++*found)
        if (strcmp(vktune.words.items[0], (*found)->name) == 0)
            return VKERN_OK;
    return FAIL(VKERN_ERROR_ARGUMENT,
                "unknown argument \"%.100s\"; the commands are show, export, import, merge, prune, "
                "check and contribute",
                vktune.words.items[0]);
}

static vkern_status check_fit(const action *action, const request *request) {
    for (int i = 0; i < OPTION_COUNT; i++)
        if (options[i].value && !(action->options >> i & 1))
            return FAIL(VKERN_ERROR_ARGUMENT, "%s does not go with %s", options[i].name,
                        action->name);
    if (!action->selects_rows && (vktune.gpu || vktune.names_problems || vktune.work.kernels))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes no device, kernel or problem", action->name);
    if (request->file_count < action->fewest_files)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s needs a file to %s", action->name,
                    action->run == contribute_profile ? "write" : "read");
    if (request->file_count > action->most_files)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "unknown argument \"%.100s\"; a database is named by --db",
                    request->files[action->most_files]);
    return VKERN_OK;
}

/* These two leave the default if the option is absent. */
static vkern_status read_seconds(tuner_option option, double *seconds) {
    char *end = NULL;
    if (options[option].value)
        *seconds = strtod(options[option].value, &end);
    if (end && (*end != '\0' || !(*seconds > 0)))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes a number of seconds above 0",
                    options[option].name);
    return VKERN_OK;
}

static vkern_status read_count(tuner_option option, int least, uint64_t *count) {
    int64_t number = 0;
    if (!options[option].value)
        return VKERN_OK;
    if (!text_to_integer(options[option].value, &number) || number < least)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes a whole number from %d up",
                    options[option].name, least);
    *count = (uint64_t)number;
    return VKERN_OK;
}

static vkern_status read_settings(const action *action, tuning_settings *settings) {
    const char *strategy = options[OPTION_STRATEGY].value;
    if (strategy && strcmp(strategy, "exhaustive") == 0)
        settings->strategy = VKERN_STRATEGY_EXHAUSTIVE;
    else if (strategy && strcmp(strategy, "guided") != 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "--strategy takes guided or exhaustive");
    const bool is_built_in =
        action == &tuning_action && !vktune.names_problems && !vktune.templates;
    settings->budget_seconds = is_built_in ? BUILT_IN_BUDGET_SECONDS : INFINITY;
    settings->trials = VKERN_DEFAULT_TRIALS;
    settings->fresh = options[OPTION_FRESH].value;
    settings->wraps_up = true;
    TRY(read_seconds(OPTION_BUDGET, &settings->budget_seconds));
    TRY(read_seconds(OPTION_TIMEOUT, &settings->timeout_seconds));
    TRY(read_count(OPTION_TRIALS, 1, &settings->trials));
    return read_count(OPTION_SEED, 0, &settings->seed);
}

static vkern_status read_request(request *request, const action **action) {
    TRY(find_action(request, action));
    TRY(check_fit(*action, request));
    TRY(read_settings(*action, &request->settings));
    return rank_share_find(options[OPTION_SHARE].value, &request->share);
}

static int act(double start) {
    request request = {.command = &vktune, .settings.start = start};
    const action *action = NULL;
    if (read_request(&request, &action) != VKERN_OK)
        return command_fail_usage(&vktune, vkern_last_error());
    char *pattern = device_database_path(vktune.database);
    char *database = pattern ? rank_path(pattern, &request.share) : NULL;
    request.database = database;
    if (action->options & WITH(BUDGET))
        os_catch_interrupt();
    int exit_status = action->run(&request);
    free(pattern);
    free(database);
    if (os_interrupted()) {
        command_say(&vktune, "interrupted; what was measured is stored");
        exit_status = EXIT_FAILED;
    }
    return exit_status;
}

int main(int argc, char **argv) {
    const double start = os_now();
    if (argc == 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0)
        return worker_serve();
    int exit_status = EXIT_DONE;
    if (command_parse(&vktune, argc, argv, &exit_status))
        exit_status = act(start);
    return command_finish(&vktune, exit_status);
}
