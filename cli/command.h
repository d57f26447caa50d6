/* What vktune and vkbench have in common: options, messages, and the choice of devices. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "device/device.h"
#include "tune/workload.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef struct command_option {
    const char *name;       /* with its dashes */
    const char *value_name; /* NULL if it takes no value */
    const char *help;
    const char *value; /* set by parsing: the latest given, "" for a plain flag, or NULL */
} command_option;

typedef struct command {
    const char *name;
    const char *summary;
    command_option *own_options; /* ends with a NULL name */

    /* Set by command_parse. */
    const char *gpu, *database;
    bool names_problems;
    workload work;
} command;

/* True if the command should go on. If not, it has said why or done what was asked, and
 * *exit_status is set. The caller releases command->work either way. */
bool command_parse(command *command, int argc, char **argv, int *exit_status);

/* Writes "NAME: message" to standard error. */
void command_say(const command *command, const char *format, ...) PRINTF_LIKE(2, 3);

/* These say what went wrong, and return the exit status. */
int command_fail(const command *command);
int command_fail_usage(const command *command, const char *message);

typedef struct device_run {
    vkern_device *device;
    const workload *work; /* the problems named, or else the built-in ones for this device */
    int devices_left;     /* with this one */
} device_run;

/* Opens each chosen device in turn, and returns the worst of the exit statuses. */
int command_for_each_device(const command *command, const char *cache,
                            int (*run)(const device_run *run, void *context), void *context);

/* Prints every device, and which is the default. */
int command_list_devices(const command *command);

/* The longest of the problems' texts, for a table's first column. */
int problem_column_width(const workload *work);

/* Turns a failure to write standard output into a failure of the command. */
int command_finish(const command *command, int exit_status);

#endif
