/* vkbench: checks and times the kernels that a program would get. */
#include "bench/accuracy/accuracy.h"
#include "bench/report.h"
#include "cli/command.h"
#include "os/file.h"
#include <stdio.h>

enum { JSON, ROWS_ONLY, DRY_RUN, FIRST_OF_ACCURACY };

static command_option options[] = {
    [JSON] = {"--json", "FILE", "write the results there too; with -, in place of the table", NULL},
    [ROWS_ONLY] = {"--rows-only", NULL, "skip the cost of tiny calls and the host's CPU", NULL},
    [DRY_RUN] = {"--dry-run", NULL, "print the problems, and measure nothing", NULL},
    ACCURACY_OPTIONS,
    {0},
};

static command vkbench = {
    .name = "vkbench",
    .arguments = "[accuracy]",
    .summary =
        "Checks and times each problem as a program would run it, beside the untuned\n"
        "fallback. With no problem named, it runs those that vktune tunes by default.\n\n"
        "  accuracy   time nothing: check those problems, and FFTs of each kind, against float64",
    .own_options = options};

static bool json_replaces_table(void) {
    return options[JSON].value && strcmp(options[JSON].value, "-") == 0;
}

static int print_problems(const device_run *run, void *context) {
    (void)context;
    for (size_t i = 0; i < run->work->list.count; i++)
        puts(problem_print(run->work->list.items[i].problem).text);
    return EXIT_DONE;
}

static void warn_of_profile(vkern_device *device) {
    const vkern_profile_info profile = selector_get_profile(device->selector);
    if (profile.winners == 0)
        command_say(&vkbench, "running on %s: %s",
                    profile.shipped_winners ? "shipped winners and fallbacks" : "fallbacks",
                    profile.message);
}

static int measure_rows(const device_run *run, report *report) {
    const int width = problem_column_width(run->work);
    if (!json_replaces_table())
        table_print_head(report, width);
    int exit_status = EXIT_DONE;
    for (size_t i = 0; i < run->work->list.count; i++) {
        row measured;
        if (measure_row(run->device, run->work->list.items[i].problem, &measured) != VKERN_OK ||
            LIST_APPEND(&report->rows, measured) != VKERN_OK)
            exit_status = command_fail(&vkbench);
        else if (!json_replaces_table())
            table_print_row(report, &measured, width);
    }
    if (!json_replaces_table())
        table_print_notes(report);
    return exit_status;
}

static int measure_extras(vkern_device *device, report *report) {
    int exit_status = EXIT_DONE;
    report->has_latency = measure_latency(device, &report->latency) == VKERN_OK;
    if (!report->has_latency)
        exit_status = command_fail(&vkbench);
    const vkern_status status = measure_host_add(device, &report->host_add);
    report->has_host_add = status == VKERN_OK;
    if (status == VKERN_ERROR_OUT_OF_MEMORY)
        command_say(&vkbench, "no comparison with the CPU: %s", vkern_last_error());
    else if (status != VKERN_OK)
        exit_status = command_fail(&vkbench);
    if (!json_replaces_table())
        table_print_foot(report);
    return exit_status;
}

static int bench_device(const device_run *run, void *context) {
    (void)context;
    if (options[JSON].value && run->devices_left > 1)
        return command_fail_usage(&vkbench, "a JSON file holds one device; choose it with --gpu");
    warn_of_profile(run->device);
    report report = {.gpu = gpu_get_info(run->device->gpu)};
    if (measure_copy_bandwidth(run->device, &report.copy_bytes_per_second) != VKERN_OK)
        return command_fail(&vkbench);
    int exit_status = measure_rows(run, &report);
    if (!options[ROWS_ONLY].value && measure_extras(run->device, &report) != EXIT_DONE)
        exit_status = EXIT_FAILED;
    if (options[JSON].value && json_write(&report, options[JSON].value) != VKERN_OK)
        exit_status = command_fail(&vkbench);
    free(report.rows.items);
    return exit_status;
}

static int run_command(void) {
    const bool checks = vkbench.words.count > 0 && strcmp(vkbench.words.items[0], "accuracy") == 0;
    accuracy_request request = {.command = &vkbench, .json = options[JSON].value};
    if (vkbench.words.count > (size_t)checks)
        error_set("unknown argument \"%.100s\"", vkbench.words.items[checks]);
    if (vkbench.words.count > (size_t)checks ||
        sweep_read(&options[FIRST_OF_ACCURACY], &request.sweep) != VKERN_OK)
        return command_fail_usage(&vkbench, vkern_last_error());
    if (checks && (options[DRY_RUN].value || options[ROWS_ONLY].value))
        return command_fail_usage(&vkbench, "accuracy takes neither --dry-run nor --rows-only");
    if (request.sweep.is_asked_for && !checks)
        return command_fail_usage(&vkbench,
                                  "the options that choose FFTs are for vkbench accuracy");
    if (options[DRY_RUN].value && vkbench.names_problems)
        return print_problems(&(device_run){.work = &vkbench.work}, NULL);
    if (options[DRY_RUN].value)
        return command_for_each_device(&vkbench, "off", print_problems, NULL);
    if (options[JSON].value && !json_replaces_table() &&
        os_check_replaceable(options[JSON].value) != VKERN_OK)
        return command_fail(&vkbench);
    /* A sweep's thousands of pipelines would push the user's own out of the cache. */
    return checks ? command_for_each_device(&vkbench, "off", check_accuracy, &request)
                  : command_for_each_device(&vkbench, NULL, bench_device, NULL);
}

int main(int argc, char **argv) {
    int exit_status = EXIT_DONE;
    if (command_parse(&vkbench, argc, argv, &exit_status))
        exit_status = run_command();
    return command_finish(&vkbench, exit_status);
}
