/* vkbench: checks and times the kernels that a program would get, and shows what came of it. */
#include "bench/accuracy/accuracy.h"
#include "bench/runs/run.h"
#include "os/file.h"

static command_option options[] = {
    [OPTION_JSON] = OPTION("--json", ONE_VALUE, "FILE",
                           "write the results there too; with -, in place of the table"),
    [OPTION_CSV] = OPTION("--csv", ONE_VALUE, "FILE", "likewise"),
    [OPTION_MARKDOWN] = OPTION("--markdown", ONE_VALUE, "FILE", "likewise"),
    [OPTION_OUTPUT] = OPTION("--output", ONE_VALUE, "PATH", "plot: the folder; report: the page"),
    [OPTION_QUICK] = FLAG("--quick", "fewer samples: a minute for the built-in problems"),
    [OPTION_CACHE] =
        OPTION("--cache", ONE_VALUE, "cold|warm", "default: cold, but warm on a software device"),
    [OPTION_MAX_NOISE] = OPTION("--max-noise", ONE_VALUE, "PERCENT",
                                "sample until the median is this sure; default 0.5"),
    [OPTION_MAX_TIME] =
        OPTION("--max-time", ONE_VALUE, "SECONDS", "or for so long; default 1 on a GPU"),
    [OPTION_ROWS_ONLY] = FLAG("--rows-only", "measure only the problems and their own ceilings"),
    [OPTION_DRY_RUN] = FLAG("--dry-run", "print the problems or devices, and measure nothing"),
    [OPTION_LABEL] =
        OPTION("--label", ONE_VALUE, "TEXT", "a name for the run, in pictures and for run:TEXT"),
    [OPTION_SAVE] = FLAG("--save", "keep the run, or the files read, in the database of runs"),
    [OPTION_RUNS] =
        OPTION("--runs", ONE_VALUE, "PATH", "that database; default: runs.db beside the profiles"),
    [OPTION_FAIL_BELOW] = OPTION("--fail-below", ONE_VALUE, "RATIO",
                                 "compare: exit 1 if a row is slower than this, missing or wrong"),
    [OPTION_THRESHOLD] = OPTION("--threshold", ONE_VALUE, "PERCENT",
                                "compare, report: the least difference that counts; default 3"),
    [OPTION_RANKING] =
        OPTION("--ranking", ONE_VALUE, "NAME", "devices: fft (default), bandwidth, matmul or none"),
    [OPTION_MIN_MEM] =
        OPTION("--min-mem", ONE_VALUE, "BYTES", "devices: the least memory, such as 8G or 512M"),
    [OPTION_ONLY_GPU] = FLAG("--only-gpu", "devices: leave software devices out"),
    [OPTION_FFT_SHAPE] = OPTION("--fft-shape", NUMBERS, "N N ...", "devices: default 16x256x256"),
    [OPTION_FFT_AXES] = OPTION("--fft-axes", NUMBERS, "AXIS AXIS ...", "devices: default -1,-2"),
    ACCURACY_OPTIONS,
    {0},
};

static command vkbench = {
    .name = "vkbench",
    .arguments = "[COMMAND [RUN...]]",
    .summary =
        "Without a command, measures the device's ceilings, and then checks and times each\n"
        "problem as a program would run it, beside the untuned fallback. With no problem named,\n"
        "it runs those that vktune tunes by default.\n\n"
        "  devices              rank the devices; --gpu then takes several parts of names\n"
        "  compare BASE RUN...  each row's speed as a ratio to the first run\n"
        "  show RUN             print a run again, or convert it\n"
        "  runs                 list the saved runs\n"
        "  plot RUN...          draw pictures with gnuplot, as PNG and SVG\n"
        "  report RUN...        write one HTML page with the pictures and the tables\n"
        "  accuracy             time nothing: check the problems, and FFTs of each kind\n"
        "  inspect [FILE]       run nothing: print each pipeline's registers and spills, or those\n"
        "                       of a program that ran with VKERN_INSPECT=FILE\n\n"
        "A RUN is a file from --json, or a saved one: run:ID, run:LABEL or run:last.",
    .own_options = options};

#define WITH(name) (UINT64_C(1) << OPTION_##name)
#define FORMS (WITH(JSON) | WITH(CSV) | WITH(MARKDOWN))
#define SAMPLING (WITH(QUICK) | WITH(CACHE) | WITH(MAX_NOISE) | WITH(MAX_TIME))
#define STORING (WITH(SAVE) | WITH(RUNS))
#define RANKING (WITH(RANKING) | WITH(MIN_MEM) | WITH(ONLY_GPU) | WITH(FFT_SHAPE) | WITH(FFT_AXES))

enum { TAKES_GPU = 1, TAKES_PROBLEMS = 2 };

typedef struct action {
    const char *name;
    int (*run)(const request *request);
    uint64_t options;
    size_t fewest_words, most_words;
    unsigned takes;
} action;

static const action timing = {"a timed run",
                              time_problems,
                              FORMS | SAMPLING | STORING | WITH(ROWS_ONLY) | WITH(DRY_RUN) |
                                  WITH(LABEL),
                              0,
                              0,
                              TAKES_GPU | TAKES_PROBLEMS};
static const action commands[] = {
    {"devices", rank_devices, FORMS | SAMPLING | RANKING | WITH(DRY_RUN), 0, GPU_MAX_DEVICES,
     TAKES_GPU},
    {"compare", compare_runs, FORMS | STORING | WITH(FAIL_BELOW) | WITH(THRESHOLD), 2, MAX_RUNS, 0},
    {"show", show_run, FORMS | STORING | WITH(LABEL), 1, 1, 0},
    {"runs", list_runs, FORMS | WITH(RUNS), 0, 0, 0},
    {"plot", plot_runs, WITH(OUTPUT) | WITH(RUNS), 1, MAX_RUNS, 0},
    {"report", report_runs, WITH(OUTPUT) | WITH(RUNS) | WITH(THRESHOLD), 1, MAX_RUNS, 0},
    {"accuracy", check_accuracy, WITH(JSON) | ~(WITH(FIRST_OF_ACCURACY) - 1), 0, 0,
     TAKES_GPU | TAKES_PROBLEMS},
    {"inspect", inspect_problems, WITH(JSON) | WITH(MARKDOWN), 0, 1, TAKES_GPU | TAKES_PROBLEMS},
};

static vkern_status find_action(request *request, const action **found) {
    *found = &timing;
    if (vkbench.words.count == 0)
        return VKERN_OK;
    request->words = vkbench.words.items + 1;
    request->word_count = vkbench.words.count - 1;
    for (*found = commands; *found < commands + COUNT_OF(commands); ++*found)
        if (strcmp(vkbench.words.items[0], (*found)->name) == 0)
            return VKERN_OK;
    return FAIL(VKERN_ERROR_ARGUMENT,
                "unknown argument \"%.100s\"; the commands are devices, compare, show, runs, plot, "
                "report, accuracy and inspect",
                vkbench.words.items[0]);
}

static vkern_status check_fit(const action *action, const request *request) {
    for (int i = 0; options[i].name; i++)
        if (options[i].value && !(action->options >> i & 1))
            return FAIL(VKERN_ERROR_ARGUMENT, "%s does not go with %s%s", options[i].name,
                        action->name,
                        i >= OPTION_FIRST_OF_ACCURACY ? ": it is for vkbench accuracy" : "");
    if (vkbench.gpu && !(action->takes & TAKES_GPU))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes no device", action->name);
    if ((vkbench.names_problems || vkbench.work.kernels || vkbench.templates) &&
        !(action->takes & TAKES_PROBLEMS))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes no kernel or problem", action->name);
    if (request->word_count < action->fewest_words)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s needs %s to read", action->name,
                    action->fewest_words > 1 ? "at least two runs" : "a run");
    if (request->word_count > action->most_words && action->most_words > 1)
        return FAIL(VKERN_ERROR_LIMIT, "the limit of %s is %zu arguments", action->name,
                    action->most_words);
    if (request->word_count > action->most_words)
        return FAIL(VKERN_ERROR_ARGUMENT, "unknown argument \"%.100s\"",
                    request->words[action->most_words]);
    if (action->options & WITH(OUTPUT) && !options[OPTION_OUTPUT].value)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s needs --output", action->name);
    const char *label = options[OPTION_LABEL].value;
    if (label && (strcmp(label, "last") == 0 || text_to_integer(label, &(int64_t){0})))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "a label is neither a whole number nor \"last\", since "
                    "run:%.40s means something else",
                    label);
    return VKERN_OK;
}

/* Leaves the default if the option is absent. */
static vkern_status read_number(bench_option option, double most, double *number) {
    const char *text = options[option].value;
    if (!text)
        return VKERN_OK;
    const bool is_percent = option == OPTION_MAX_NOISE || option == OPTION_THRESHOLD;
    char *end = NULL;
    const double read = strtod(text, &end);
    if (end == text || end[is_percent && *end == '%'] || !(read >= 0 && read <= most))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes a number from 0 to %g, and not \"%.40s\"",
                    options[option].name, most, text);
    *number = is_percent ? read / 100 : read;
    return VKERN_OK;
}

static vkern_status read_settings(request *request) {
    vkern_measure_options *measuring = &request->measuring;
    const char *cache = options[OPTION_CACHE].value;
    if (cache && strcmp(cache, "cold") != 0 && strcmp(cache, "warm") != 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "--cache takes cold or warm");
    if (cache)
        measuring->cache = strcmp(cache, "cold") == 0 ? VKERN_CACHE_COLD : VKERN_CACHE_WARM;
    measuring->quick = options[OPTION_QUICK].value != NULL;
    TRY(read_number(OPTION_MAX_NOISE, 100, &measuring->max_noise));
    TRY(read_number(OPTION_MAX_TIME, 600, &measuring->max_seconds));
    TRY(read_number(OPTION_THRESHOLD, 100, &request->threshold));
    return read_number(OPTION_FAIL_BELOW, 1000, &request->fail_below);
}

static bool is_the_same_place(const char *first, const char *second) {
    return second && os_same_place(first, second);
}

static vkern_status check_outputs_apart(const request *request, const char *profiles) {
    for (bench_option i = OPTION_JSON; i <= OPTION_OUTPUT; i++) {
        const char *path = options[i].value;
        if (!path)
            continue;
        for (bench_option other = OPTION_JSON; other < i; other++)
            if (is_the_same_place(path, options[other].value))
                return FAIL(VKERN_ERROR_ARGUMENT, "%s and %s both write to %s", options[other].name,
                            options[i].name, path);
        bool is_read =
            is_the_same_place(path, profiles) || is_the_same_place(path, request->runs_database);
        for (size_t word = 0; word < request->word_count; word++)
            is_read |= is_the_same_place(path, request->words[word]);
        for (size_t file = 0; file < vkbench.files_read.count; file++)
            is_read |= is_the_same_place(path, vkbench.files_read.items[file]);
        if (is_read && strcmp(path, "-") != 0)
            return FAIL(VKERN_ERROR_ARGUMENT, "%s would overwrite %s, which vkbench reads",
                        options[i].name, path);
    }
    return VKERN_OK;
}

static vkern_status read_request(request *request, const char *profiles, const action **action) {
    TRY(find_action(request, action));
    TRY(check_fit(*action, request));
    TRY(read_settings(request));
    return check_outputs_apart(request, profiles);
}

/* So that no long run ends with nowhere to go. */
static vkern_status check_writable(const request *request) {
    for (bench_option form = OPTION_JSON; form <= OPTION_MARKDOWN; form++)
        if (options[form].value && strcmp(options[form].value, "-") != 0)
            TRY(os_check_replaceable(options[form].value));
    return options[OPTION_SAVE].value && !options[OPTION_DRY_RUN].value ? run_save(request, NULL)
                                                                        : VKERN_OK;
}

static char *runs_database_beside(const char *profiles) {
    if (options[OPTION_RUNS].value)
        return text_format("%s", options[OPTION_RUNS].value);
    return profiles ? text_format("%.*sruns.db", (int)(os_path_name(profiles) - profiles), profiles)
                    : NULL;
}

static int act(void) {
    char *profiles = device_database_path(vkbench.database);
    char *runs = runs_database_beside(profiles);
    request request = {.command = &vkbench,
                       .measuring = VKERN_MEASURE_OPTIONS_INIT,
                       .threshold = 0.03,
                       .runs_database = runs};
    const action *action = NULL;
    const int exit_status = read_request(&request, profiles, &action) != VKERN_OK
                                ? command_fail_usage(&vkbench, vkern_last_error())
                            : check_writable(&request) != VKERN_OK ? command_fail(&vkbench)
                                                                   : action->run(&request);
    free(profiles);
    free(runs);
    return exit_status;
}

int main(int argc, char **argv) {
    int exit_status = EXIT_DONE;
    if (command_parse(&vkbench, argc, argv, &exit_status))
        exit_status = act();
    return command_finish(&vkbench, exit_status);
}
