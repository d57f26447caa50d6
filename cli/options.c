/* Reading the command line. */
#include "cli/command.h"

#include "os/process.h"
#include <getopt.h>
#include <stdio.h>

enum { GPU, LIST, DB, KERNEL, PROBLEM, WORKLOAD, TEMPLATE, SPIRV, HELP, VERSION };

static command_option shared_options[] = {
    [GPU] = OPTION("--gpu", VALUE_OR_NONE, "[INDEX|NAME|UUID|all]",
                   "the device; the best one if bare or absent"),
    [LIST] = FLAG("--list", "list the devices"),
    [DB] = OPTION("--db", ONE_VALUE, "PATH", "the profile database"),
    [KERNEL] = OPTION("--kernel", ONE_VALUE, "NAME,...", "only the problems of these kernels"),
    [PROBLEM] =
        OPTION("--problem", ONE_VALUE, "TEXT",
               "\"matmul f32 64x64x64\", or a sweep: \"matmul f32 NxNxN N=64..4096\"; repeatable"),
    [WORKLOAD] =
        OPTION("--workload", ONE_VALUE, "FILE", "a file with one problem a line; repeatable"),
    [TEMPLATE] = OPTION("--template", ONE_VALUE, "FILE.json", "a kernel of your own; repeatable"),
    [SPIRV] = OPTION("--spirv", ONE_VALUE, "FILE",
                     "the last template's shader, instead of running glslc"),
    [HELP] = FLAG("--help", "show this text"),
    [VERSION] = FLAG("--version", "show the version"),
    {0},
};

static void print_options(const command_option *options) {
    for (; options->name; options++)
        printf("  %s %-*s %s\n", options->name, 28 - (int)strlen(options->name),
               options->value_name, options->help);
}

static void print_help(const command *command) {
    printf("Usage: %s [OPTION...] %s\n\n%s\n\n", command->name, command->arguments,
           command->summary);
    print_options(command->own_options);
    print_options(shared_options);
    printf("\nKernels:");
    for (const family *const *each = all_families; *each; each++)
        printf(" %s", (*each)->name);
    printf("\nEnvironment: VKERN_GPU, VKERN_DB, VKERN_CACHE, VKERN_SHIPPED=0, VKERN_LOG=select\n"
           "Exit status: 0 done, 1 failed, 2 wrong usage\n");
}

typedef struct given_option {
    const command_option *option;
    char *value;
} given_option;

/* getopt_long gives 1 for a plain word, and here FIRST_CODE and its place for an option. */
enum { PLAIN_WORD = 1, FIRST_CODE = 256, SHARED_COUNT = VERSION + 1, MOST_OPTIONS = 80 };

static command_option *option_at(const command *command, int place) {
    return place < SHARED_COUNT ? &shared_options[place]
                                : &command->own_options[place - SHARED_COUNT];
}

/* getopt_long knows neither an optional value as a word of its own, nor several numbers. */
static char *take_value(arity takes, int argc, char **argv) {
    if (takes == VALUE_OR_NONE && !optarg && optind < argc && strncmp(argv[optind], "--", 2) != 0)
        optarg = argv[optind++];
    char *value = text_format("%s", optarg ? optarg : "");
    while (value && takes >= NUMBERS && optind < argc &&
           text_is_digit(argv[optind][argv[optind][0] == '-'])) {
        char *longer = text_format("%s%s%s", value, *value ? "," : "", argv[optind++]);
        free(value);
        value = longer;
    }
    return value;
}

static vkern_status take_option(command *command, int code, int argc, char **argv) {
    const int place = (code == ':' || code == '?' ? optopt : code) - FIRST_CODE;
    command_option *option = option_at(command, code == 'h' ? HELP : place);
    /* glibc reports "--list=3" with a question mark, and the BSDs and MinGW with a colon. */
    if (option->takes == NO_VALUE && (code == '?' || code == ':'))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes no value", option->name);
    /* In "--db --list", the path was forgotten. */
    if (code == ':' ||
        ((option->takes == ONE_VALUE || option->takes == NUMBERS) &&
         (!*optarg || (optarg == argv[optind - 1] && strncmp(optarg, "--", 2) == 0))))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s needs a value: %s", option->name, option->value_name);
    TRY(LIST_RESERVE(&command->given, command->given.count + 1));
    char *value = take_value(option->takes, argc, argv);
    if (!value)
        return FAIL_HOST_MEMORY();
    command->given.items[command->given.count++] = (given_option){option, value};
    option->value = value;
    if (place == WORKLOAD || place == TEMPLATE || place == SPIRV)
        return LIST_APPEND(&command->files_read, value);
    return place == GPU ? LIST_APPEND(&command->gpus, value) : VKERN_OK;
}

static vkern_status read_options(command *command, int argc, char **argv) {
    struct option known[MOST_OPTIONS + 1] = {{0}};
    for (int i = 0; i < MOST_OPTIONS && option_at(command, i)->name; i++) {
        const arity takes = option_at(command, i)->takes;
        known[i] = (struct option){option_at(command, i)->name + 2,
                                   takes == NO_VALUE                        ? no_argument
                                   : takes == ONE_VALUE || takes == NUMBERS ? required_argument
                                                                            : optional_argument,
                                   NULL, FIRST_CODE + i};
    }
    opterr = 0;
    /* The dash keeps the words in their order, and the colon reports a missing value. */
    for (int at = 1, code; (code = getopt_long(argc, argv, "-:h", known, NULL)) != -1;
         at = optind) {
        if (code == '?' && optopt < FIRST_CODE)
            return FAIL(VKERN_ERROR_ARGUMENT, "unknown option \"%.100s\"", argv[at]);
        TRY(code == PLAIN_WORD ? LIST_APPEND(&command->words, optarg)
                               : take_option(command, code, argc, argv));
    }
    for (; optind < argc; optind++) /* those after "--" */
        TRY(LIST_APPEND(&command->words, argv[optind]));
    return VKERN_OK;
}

static vkern_status load_template(command *command, const char **pending, const char *spirv) {
    if (spirv && !*pending)
        return FAIL(VKERN_ERROR_ARGUMENT, "each --spirv must follow its own --template");
    const char *path = *pending;
    *pending = NULL;
    return path ? command_load_template(command, path, spirv) : VKERN_OK;
}

/* Wherever they stand, templates come before the kernels that may name them, and those before the
 * problems, of which they decide which are kept. */
static vkern_status read_work(command *command) {
    const given_option *given = command->given.items;
    const char *template = NULL;
    for (size_t i = 0; i < command->given.count; i++) {
        if (given[i].option == &shared_options[SPIRV])
            TRY(load_template(command, &template, given[i].value));
        if (given[i].option == &shared_options[TEMPLATE]) {
            TRY(load_template(command, &template, NULL));
            template = given[i].value;
        }
    }
    TRY(load_template(command, &template, NULL));
    for (size_t i = 0; i < command->given.count; i++) {
        if (given[i].option == &shared_options[KERNEL])
            TRY(workload_limit_to(&command->work, given[i].value));
    }
    for (size_t i = 0; i < command->given.count; i++) {
        if (given[i].option == &shared_options[WORKLOAD])
            TRY(workload_add_file(&command->work, given[i].value));
        if (given[i].option == &shared_options[PROBLEM] &&
            workload_add_problem(&command->work, given[i].value) != VKERN_OK)
            return FAIL(VKERN_ERROR_ARGUMENT, "\"%.100s\": %s", given[i].value, vkern_last_error());
    }
    return VKERN_OK;
}

static bool answer_question(const command *command, int *exit_status) {
    *exit_status = EXIT_DONE;
    if (shared_options[HELP].value)
        print_help(command);
    else if (shared_options[VERSION].value)
        printf("%s %s\n", command->name, vkern_version());
    else if (shared_options[LIST].value)
        *exit_status = command_list_devices(command);
    else
        return false;
    return true;
}

bool command_parse(command *command, int argc, char **argv, int *exit_status) {
    command->work.families = family_set_built_in();
    vkern_status status = os_start_command(&argc, &argv);
    if (status == VKERN_OK)
        status = read_options(command, argc, argv);
    command->gpu = shared_options[GPU].value;
    command->database = shared_options[DB].value;
    command->names_problems = shared_options[PROBLEM].value || shared_options[WORKLOAD].value;
    if (status == VKERN_OK && answer_question(command, exit_status))
        return false;
    if (status == VKERN_OK)
        status = read_work(command);
    if (command->work.lines_skipped > 0)
        command_say(command,
                    "lines passed over: %zu; they name a " USER_PREFIX
                    "* kernel, and need its --template",
                    command->work.lines_skipped);
    if (status == VKERN_OK && command->names_problems && command->work.list.count == 0)
        status = FAIL(VKERN_ERROR_ARGUMENT, "%s",
                      command->work.kernels ? "none of the problems is of the kernels named"
                                            : "the workload holds no problem");
    if (status != VKERN_OK)
        *exit_status = status == VKERN_ERROR_FILE ? command_fail(command)
                                                  : command_fail_usage(command, vkern_last_error());
    return status == VKERN_OK;
}

int command_finish(command *command, int exit_status) {
    workload_release(&command->work);
    user_kernels_destroy(command->templates);
    free(command->words.items);
    free(command->gpus.items);
    free(command->files_read.items);
    for (size_t i = 0; i < command->given.count; i++)
        free(command->given.items[i].value);
    free(command->given.items);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_status;
    command_say(command, "cannot write to standard output");
    return EXIT_FAILED;
}
