/* Going through the ceilings and the problems of each chosen device. */
#include "bench/timing/timing.h"

#include "os/process.h"
#include <stdio.h>

typedef struct session {
    const request *request;
    vkern_device *device;
    const workload *work;
    method method;
    figure ceilings[CEILING_COUNT];
    run run;
    printer terminal;
} session;

/* The run goes on without what failed. */
static vkern_status note_failure(session *in, const char *subject) {
    command_fail(in->request->command);
    return record_failure(&in->run, subject);
}

static vkern_status show_so_far(session *in) {
    if (answer_shows_table(in->request))
        return long_text_write(&in->terminal.out, "-");
    long_text_release(&in->terminal.out);
    return VKERN_OK;
}

static vkern_status measure_ceilings(session *in) {
    const gpu_info *gpu = gpu_get_info(in->device->gpu);
    unsigned wanted = option_of(in->request, OPTION_ROWS_ONLY) ? 0 : ~0U;
    for (size_t i = 0; i < in->work->list.count; i++)
        wanted |= ceilings_over(gpu, in->work->list.items[i].problem);
    for (int i = 0; i < CEILING_COUNT && !os_interrupted(); i++) {
        const vkern_ceiling each = (vkern_ceiling)i;
        if (!(wanted >> i & 1) || !ceiling_exists(gpu, each))
            continue;
        figure found = {0};
        if (measure_ceiling(in->device, &in->method, each, &found) == VKERN_OK) {
            in->ceilings[i] = found;
            TRY(record_ceiling(&in->run, each, &found));
        } else {
            error_set("the ceiling %s: %s", ceiling_names[i], vkern_last_error());
            TRY(note_failure(in, ceiling_names[i]));
        }
    }
    return VKERN_OK;
}

static vkern_status measure_rows(session *in) {
    sheet sheet = row_sheet(problem_column_width(in->work));
    print_sheet(&in->terminal, &sheet);
    sheet.goes_on = true;
    for (size_t i = 0; i < in->work->list.count && !os_interrupted(); i++) {
        TRY(show_so_far(in));
        const problem *problem = in->work->list.items[i].problem;
        problem_figures figures;
        if (measure_problem(in->device, &in->method, problem, true, &figures) != VKERN_OK) {
            TRY(note_failure(in, problem_print(problem).text));
            continue;
        }
        TRY(record_row(&in->run, problem, &figures,
                       bound_of(gpu_get_info(in->device->gpu), problem, in->ceilings)));
        row_sheet_add(&sheet, &in->run.rows.items[in->run.rows.count - 1]);
        print_sheet(&in->terminal, &sheet);
    }
    return show_so_far(in);
}

static vkern_status compare_with_host(session *in) {
    if (option_of(in->request, OPTION_ROWS_ONLY) || in->method.is_quick || os_interrupted())
        return VKERN_OK;
    host_comparison found;
    const vkern_status status = measure_host_add(in->device, &found);
    if (status == VKERN_OK)
        return record_host_add(&in->run, &found);
    if (status != VKERN_ERROR_OUT_OF_MEMORY)
        return note_failure(in, "host_add");
    command_say(in->request->command, "no comparison with the CPU: %s", vkern_last_error());
    return VKERN_OK;
}

static void warn_of_profile(const session *in) {
    const vkern_profile_info profile = selector_get_profile(in->device->selector);
    if (profile.winners == 0)
        command_say(in->request->command, "running on %s: %s",
                    profile.shipped_winners ? "shipped winners and fallbacks" : "fallbacks",
                    profile.message);
}

static void warn_of_unsteadiness(const session *in) {
    size_t by_clock = 0, by_noise = 0;
    for (size_t i = 0; i < in->run.rows.count; i++) {
        by_clock += strcmp(steadiness_of(in->run.rows.items[i].json), "clock") == 0;
        by_noise += strcmp(steadiness_of(in->run.rows.items[i].json), "no") == 0;
    }
    if (by_clock > 0)
        command_say(in->request->command,
                    "the clock was unsteady during %zu of %zu rows: the GPU is at its limit of "
                    "power or heat, or another program uses it",
                    by_clock, in->run.rows.count);
    if (by_noise > 0)
        command_say(in->request->command,
                    "%zu of %zu rows were not steady within %g s; --max-time allows longer",
                    by_noise, in->run.rows.count, in->method.max_seconds);
}

static vkern_status measure_all(session *in) {
    warn_of_profile(in);
    TRY(record_head(&in->run, in->device, &in->method, option_of(in->request, OPTION_LABEL)));
    TRY(record_sweeps(&in->run, in->work));
    TRY(measure_ceilings(in));
    run_print_head(&in->terminal, &in->run);
    TRY(measure_rows(in));
    TRY(compare_with_host(in));
    if (record_variants(&in->run, in->device) != VKERN_OK)
        command_say(in->request->command, "the variants' times are left out: %s",
                    vkern_last_error());
    run_print_foot(&in->terminal, &in->run);
    TRY(show_so_far(in));
    warn_of_unsteadiness(in);
    if (!os_interrupted())
        return VKERN_OK;
    if (in->run.rows.count == 0)
        return FAIL(VKERN_ERROR_CANCELLED, "interrupted before the first row; nothing is written");
    error_set("interrupted after %zu of %zu rows", in->run.rows.count, in->work->list.count);
    return note_failure(in, "run");
}

static int keep(const session *in) {
    const answer answer = run_answer(&in->run);
    const int exit_status = answer_write_files(in->request, &answer);
    if (option_of(in->request, OPTION_SAVE) && run_save(in->request, &in->run) != VKERN_OK)
        return command_fail(in->request->command);
    return json_at(in->run.document, "failures")->child ? EXIT_FAILED : exit_status;
}

static int time_device(const device_run *on, void *context) {
    const request *request = context;
    if (answer_has_files(request) && on->devices_left > 1)
        return command_fail_usage(request->command,
                                  "a file holds one device; choose it with --gpu, or --save all");
    if (os_interrupted())
        return EXIT_FAILED;
    session in = {.request = request,
                  .device = on->device,
                  .work = on->work,
                  .method = method_for(gpu_get_info(on->device->gpu), &request->measuring)};
    const int exit_status =
        measure_all(&in) == VKERN_OK ? keep(&in) : command_fail(request->command);
    if (on->devices_left > 1)
        putchar('\n');
    long_text_release(&in.terminal.out);
    run_release(&in.run);
    return exit_status;
}

static void describe_problems(printer *to, const void *list) {
    sheet sheet = {.columns = {{"problem", -1}}, .goes_on = to->language == IN_PLAIN_TEXT};
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, (const cJSON *)list) {
        sheet_add(&sheet, "%s", json_text_at(item, "problem"));
    }
    print_sheet(to, &sheet);
}

static int print_problems(const device_run *on, void *context) {
    static const char *const fields[] = {"problem", "bytes", "flops", NULL};
    const request *request = context;
    cJSON *document = cJSON_CreateObject();
    bool is_complete = JSON_NUMBER(document, "format", RESULTS_FORMAT);
    cJSON *list = cJSON_AddArrayToObject(document, "problems");
    for (size_t i = 0; i < on->work->list.count && is_complete; i++) {
        const problem *problem = on->work->list.items[i].problem;
        cJSON *item = json_add_object(list);
        is_complete = JSON_STRING(item, "problem", problem_print(problem).text) &&
                      JSON_NUMBER(item, "bytes", problem->family->cost(problem).bytes) &&
                      JSON_NUMBER(item, "flops", problem->family->cost(problem).flops);
    }
    const vkern_status status = is_complete ? VKERN_OK : FAIL_HOST_MEMORY();
    const answer answer = {document, describe_problems, list, "problems", fields};
    const int exit_status =
        status == VKERN_OK ? answer_write(request, &answer) : command_fail(request->command);
    cJSON_Delete(document);
    return exit_status;
}

int time_problems(const request *request) {
    const command *command = request->command;
    if (option_of(request, OPTION_DRY_RUN))
        return command->names_problems
                   ? print_problems(&(device_run){.work = &command->work}, (void *)request)
                   : command_for_each_device(command, "off", print_problems, (void *)request);
    os_catch_interrupt();
    return command_for_each_device(command, NULL, time_device, (void *)request);
}
