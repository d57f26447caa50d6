/* Reading the command line. */
#include "cli/command.h"

#include "os/process.h"
#include <stdio.h>

enum { GPU, LIST, DB, KERNEL, PROBLEM, WORKLOAD, TEMPLATE, SPIRV, HELP, VERSION };

static command_option shared_options[] = {
    [GPU] = {"--gpu", "[INDEX|NAME|UUID|all]", "the device; the best one if bare or absent", NULL},
    [LIST] = {"--list", NULL, "list the devices", NULL},
    [DB] = {"--db", "PATH", "the profile database", NULL},
    [KERNEL] = {"--kernel", "NAME,...", "only the problems of these kernels", NULL},
    [PROBLEM] = {"--problem", "TEXT",
                 "\"matmul f32 64x64x64\", or a sweep: \"matmul f32 NxNxN N=64..4096\"; repeatable",
                 NULL},
    [WORKLOAD] = {"--workload", "FILE", "a file with one problem a line; repeatable", NULL},
    [TEMPLATE] = {"--template", "FILE.json", "a kernel of your own; repeatable", NULL},
    [SPIRV] = {"--spirv", "FILE", "the last template's shader, instead of running glslc", NULL},
    [HELP] = {"--help", NULL, "show this text", NULL},
    [VERSION] = {"--version", NULL, "show the version", NULL},
    {0},
};

static void print_options(const command_option *options) {
    for (; options->name; options++)
        printf("  %s %-*s %s\n", options->name, 28 - (int)strlen(options->name),
               options->value_name ? options->value_name : "", options->help);
}

static void print_help(const command *command) {
    printf("Usage: %s [OPTION...]%s%s\n\n%s\n\n", command->name, command->arguments ? " " : "",
           command->arguments ? command->arguments : "", command->summary);
    print_options(command->own_options);
    print_options(shared_options);
    printf("\nKernels:");
    for (const family *const *each = all_families; *each; each++)
        printf(" %s", (*each)->name);
    printf("\nEnvironment: VKERN_GPU, VKERN_DB, VKERN_CACHE, VKERN_SHIPPED=0, VKERN_LOG=select\n"
           "Exit status: 0 done, 1 failed, 2 wrong usage\n");
}

static command_option *find_option(command_option *options, const char *argument) {
    const size_t length = strcspn(argument, "=");
    for (; options->name; options++)
        if (strlen(options->name) == length && strncmp(options->name, argument, length) == 0)
            return options;
    return NULL;
}

static vkern_status join_numbers(command *command, command_option *option, int argc, char **argv,
                                 int *next) {
    for (; *next < argc && text_is_digit(argv[*next][argv[*next][0] == '-']); ++*next) {
        TRY(LIST_RESERVE(&command->joined, command->joined.count + 1));
        char *longer =
            text_format("%.200s%s%s", option->value, *option->value ? "," : "", argv[*next]);
        if (!longer)
            return FAIL_HOST_MEMORY();
        option->value = command->joined.items[command->joined.count++] = longer;
    }
    return VKERN_OK;
}

/* Reads the option at argv[*next], and moves past it and its value. A plain word is none. */
static vkern_status read_option(command *command, int argc, char **argv, int *next,
                                command_option **found) {
    const char *argument = argv[(*next)++];
    if (strcmp(argument, "-h") == 0)
        argument = "--help";
    if (command->arguments && (argument[0] != '-' || !argument[1]))
        return VKERN_OK;
    command_option *option = find_option(shared_options, argument);
    if (!option)
        option = find_option(command->own_options, argument);
    if (!option)
        return FAIL(VKERN_ERROR_ARGUMENT, "unknown %s \"%.100s\"",
                    argument[0] == '-' ? "option" : "argument", argument);
    const char *equals = strchr(argument, '=');
    if (equals && !option->value_name)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes no value", option->name);
    option->value = equals ? equals + 1 : "";
    if (option->value_name &&
        (strchr(option->value_name, ' ') || strstr(option->value_name, "...]")))
        TRY(join_numbers(command, option, argc, argv, next));
    else if (!equals && option->value_name && *next < argc && strncmp(argv[*next], "--", 2) != 0)
        option->value = argv[(*next)++];
    if (option->value_name && option->value_name[0] != '[' && !option->value[0])
        return FAIL(VKERN_ERROR_ARGUMENT, "%s needs a value: %s", option->name, option->value_name);
    *found = option;
    return VKERN_OK;
}

/* Wherever they stand, templates come before the kernels that may name them, and those before the
 * problems, of which they decide which are kept. */
typedef enum pass { READS_VALUES, READS_TEMPLATES, READS_KERNELS, READS_PROBLEMS } pass;

static vkern_status load_template(command *command, const char **pending, const char *spirv) {
    if (spirv && !*pending)
        return FAIL(VKERN_ERROR_ARGUMENT, "each --spirv must follow its own --template");
    const char *path = *pending;
    *pending = NULL;
    return path ? command_load_template(command, path, spirv) : VKERN_OK;
}

static vkern_status read_options(command *command, int argc, char **argv, pass pass) {
    workload *work = &command->work;
    const char *template = NULL;
    for (int next = 1; next < argc;) {
        command_option *option = NULL;
        TRY(read_option(command, argc, argv, &next, &option));
        if (pass == READS_VALUES && !option)
            TRY(LIST_APPEND(&command->words, argv[next - 1]));
        if (pass == READS_VALUES && option == &shared_options[GPU])
            TRY(LIST_APPEND(&command->gpus, option->value));
        if (pass == READS_VALUES &&
            (option == &shared_options[WORKLOAD] || option == &shared_options[TEMPLATE] ||
             option == &shared_options[SPIRV]))
            TRY(LIST_APPEND(&command->files_read, option->value));
        if (pass == READS_TEMPLATES && option == &shared_options[SPIRV])
            TRY(load_template(command, &template, option->value));
        if (pass == READS_TEMPLATES && option == &shared_options[TEMPLATE]) {
            TRY(load_template(command, &template, NULL));
            template = option->value;
        }
        if (pass == READS_KERNELS && option == &shared_options[KERNEL])
            TRY(workload_limit_to(work, option->value));
        if (pass == READS_PROBLEMS && option == &shared_options[WORKLOAD])
            TRY(workload_add_file(work, option->value));
        if (pass == READS_PROBLEMS && option == &shared_options[PROBLEM] &&
            workload_add_problem(work, option->value) != VKERN_OK)
            return FAIL(VKERN_ERROR_ARGUMENT, "\"%.100s\": %s", option->value, vkern_last_error());
    }
    return load_template(command, &template, NULL);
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
        status = read_options(command, argc, argv, READS_VALUES);
    command->gpu = shared_options[GPU].value;
    command->database = shared_options[DB].value;
    command->names_problems = shared_options[PROBLEM].value || shared_options[WORKLOAD].value;
    if (status == VKERN_OK && answer_question(command, exit_status))
        return false;
    for (pass each = READS_TEMPLATES; each <= READS_PROBLEMS && status == VKERN_OK; each++)
        status = read_options(command, argc, argv, each);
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
    for (size_t i = 0; i < command->joined.count; i++)
        free(command->joined.items[i]);
    free(command->joined.items);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_status;
    command_say(command, "cannot write to standard output");
    return EXIT_FAILED;
}
