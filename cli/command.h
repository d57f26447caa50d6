/* What vktune and vkbench have in common: options, messages, and the choice of devices. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "graph/device.h"
#include "kernels/user/user.h"
#include "tune/workload.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* Numbers may come as several words, which are then joined by commas. */
typedef enum arity { NO_VALUE, ONE_VALUE, VALUE_OR_NONE, NUMBERS, NUMBERS_OR_NONE } arity;

typedef struct command_option {
    const char *name; /* with its dashes */
    arity takes;
    const char *value_name, *help;
    const char *value; /* set by parsing: the latest given, "" for a plain flag, or NULL */
} command_option;

#define OPTION(name, takes, value_name, help)                                                      \
    { name, takes, value_name, help, NULL }
#define FLAG(name, help) OPTION(name, NO_VALUE, "", help)

typedef struct command {
    const char *name;
    const char *arguments; /* those without a dash, for the help */
    const char *summary;
    command_option *own_options; /* ends with a NULL name */

    /* Set by command_parse. */
    const char *gpu, *database;
    bool names_problems;
    workload work;
    user_kernel *templates;
    LIST_OF(const char *) words;        /* the arguments without a dash */
    LIST_OF(const char *) gpus;         /* each value of --gpu, of which `gpu` is the last */
    LIST_OF(const char *) files_read;   /* workloads, templates and their SPIR-V */
    LIST_OF(struct given_option) given; /* in their order */
} command;

/* True if the command should go on. If not, it has said why or done what was asked, and
 * *exit_status is set. The caller ends with command_finish either way. */
bool command_parse(command *command, int argc, char **argv, int *exit_status);

/* Adds it to the templates and the families. Without `spirv_path`, glslc compiles its source. */
vkern_status command_load_template(command *command, const char *path, const char *spirv_path);

/* Writes "NAME: message" to standard error. */
void command_say(const command *command, const char *format, ...) PRINTF_LIKE(2, 3);

/* These say what went wrong, and return the exit status. */
int command_fail(const command *command);
int command_fail_usage(const command *command, const char *message);

typedef struct chosen_devices {
    gpu_list *list; /* the caller frees it, after a failure too */
    int count;
    const gpu_info *of[GPU_MAX_DEVICES];
} chosen_devices;

/* `wanted` is the value of --gpu, or NULL. It opens none. */
vkern_status command_choose_devices(const char *wanted, chosen_devices *chosen);

/* Warns of a software device, and of matrix units that go unused. */
void command_remark_on(const command *command, const gpu_info *gpu);

/* The problems named. Or else those of the templates, or the built-in ones for this device, which
 * go in `defaults` for the caller to release. */
vkern_status command_problems_for(const command *command, const gpu_info *gpu, workload *defaults,
                                  const workload **work);

typedef struct device_run {
    vkern_device *device;
    const workload *work; /* as from command_problems_for */
    int devices_left;     /* with this one */
} device_run;

/* Opens each chosen device in turn, and returns the worst of the exit statuses. */
int command_for_each_device(const command *command, const char *cache,
                            int (*run)(const device_run *run, void *context), void *context);

/* Prints every device, and which is the default. */
int command_list_devices(const command *command);

/* The longest of the problems' texts, for a table's first column. */
int problem_column_width(const workload *work);

/* Replaces the file, where "-" is standard output. */
vkern_status command_write_json(const cJSON *document, const char *path);

/* Releases what parsing took, and turns a failure to write standard output into a failure of the
 * command. */
int command_finish(command *command, int exit_status);

#endif
