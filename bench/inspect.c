/* vkbench inspect: what the driver's compiler makes of the pipelines that a program would get. It
 * runs none of them, and so works with a driver that has no GPU behind it. It also
 * shows those that a program has listed under VKERN_INSPECT. */
#include "base/encoding.h"
#include "bench/runs/run.h"
#include "gpu/figures.h"
#include "kernels/matmul/accelerators.h"
#include "os/file.h"
#include "os/process.h"
#include "select/example.h"
#include <math.h>

/* Until a device's accelerators have been checked, a product may get either of two defaults. */
typedef struct outlook {
    const char *condition; /* NULL if it is certain */
    selector *selector;
} outlook;

typedef struct inspection {
    vkern_device *device;
    outlook outlooks[2];
    int outlook_count;
    const problem *problem;
    operands operands;
    bool has_failed;
} inspection;

static void record(const void *context, const config *config, gpu_job *job) {
    const inspection *of = context;
    of->problem->family->record(job, &of->device->for_kernels, of->problem, config, &of->operands);
}

static bool add_pipeline(cJSON *list, const inspection *of, const selection *chosen,
                         const char *condition, const gpu_step *step) {
    cJSON *item = figures_add(list, step);
    return JSON_STRING(item, "variant", config_print(of->problem->family, &chosen->config).text) &&
           JSON_STRING(item, "source", selection_source_name(chosen->source)) &&
           (!condition || JSON_STRING(item, "condition", condition));
}

static vkern_status add_pipelines(cJSON *list, const inspection *of, const selection *chosen,
                                  const char *condition) {
    TRY(selection_check(of->problem, chosen));
    /* Only a user's default can fail here, and it leaves the reason. */
    if (!config_is_valid(&of->device->for_kernels, of->problem, &chosen->config))
        return VKERN_ERROR_ARGUMENT;
    gpu_job job = {0};
    record(of, &chosen->config, &job);
    vkern_status status = gpu_count_spills(of->device->gpu, &job, &(int32_t){0});
    for (size_t i = 0; i < job.step_count && status == VKERN_OK; i++)
        if (job_has_new_pipeline_at(&job, i) &&
            !add_pipeline(list, of, chosen, condition, &job.steps[i]))
            status = FAIL_HOST_MEMORY();
    job_release(&job);
    return status;
}

static vkern_status add_outlooks(cJSON *list, const inspection *of) {
    const compiler compiler = {of->device->gpu, record, of, .way = 0};
    selection chosen[COUNT_OF(of->outlooks)];
    for (int i = 0; i < of->outlook_count; i++)
        chosen[i] = selector_choose(of->outlooks[i].selector, of->problem, &compiler);
    if (of->outlook_count == 1 || config_distance(&chosen[0].config, &chosen[1].config) == 0)
        return add_pipelines(list, of, &chosen[0], NULL);
    for (int i = 0; i < of->outlook_count; i++)
        TRY(add_pipelines(list, of, &chosen[i], of->outlooks[i].condition));
    return VKERN_OK;
}

/* A type or a size that the device lacks is no failure. A pipeline that does not compile is. */
static vkern_status add_result(cJSON *results, inspection *of, const problem *problem) {
    of->problem = problem;
    of->operands = example_stand_ins(problem);
    cJSON *item = json_add_object(results);
    cJSON *pipelines = JSON_STRING(item, "problem", problem_print(problem).text)
                           ? cJSON_AddArrayToObject(item, "pipelines")
                           : NULL;
    const vkern_status status = pipelines ? add_outlooks(pipelines, of) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK || status == VKERN_ERROR_OUT_OF_MEMORY)
        return status;
    const bool has_failed = status == VKERN_ERROR_DEVICE;
    of->has_failed |= has_failed;
    cJSON_DeleteItemFromObject(item, "pipelines");
    return JSON_STRING(item, "refused", vkern_last_error()) && JSON_BOOL(item, "failed", has_failed)
               ? VKERN_OK
               : FAIL_HOST_MEMORY();
}

static vkern_status add_outlook(inspection *to, const gpu_info *model, const char *condition) {
    outlook *added = &to->outlooks[to->outlook_count++];
    added->condition = condition;
    TRY(selector_create(model, to->device->is_reproducible, &added->selector));
    const vkern_status status = selector_load(added->selector, to->device->database);
    return status == VKERN_ERROR_OUT_OF_MEMORY ? status : VKERN_OK;
}

static vkern_status foresee(inspection *of) {
    gpu_info model = of->device->for_kernels;
    if (accelerators_recall(&model))
        return add_outlook(of, &model, NULL);
    model.accelerators = gpu_hoped_accelerators(&model);
    TRY(add_outlook(of, &model, "if the check passes"));
    model.accelerators = (gpu_accelerators){.are_known = true};
    return add_outlook(of, &model, "if the check fails");
}

static void add_to_sheet(sheet *to, const char *problem, const cJSON *pipeline, bool has_spills) {
    const char *condition = json_text_at(pipeline, "condition");
    sheet_add(to, "%s", problem);
    sheet_add(to, "%s%s", json_text_at(pipeline, "shader"),
              cJSON_IsTrue(json_at(pipeline, "has_hooks")) ? " with hooks" : "");
    sheet_add_number(to, "%.0f", json_number_at(pipeline, "subgroup_size"));
    sheet_add_number(to, "%.0f", json_number_at(pipeline, "registers"));
    sheet_add_number(to, "%.0f", has_spills ? json_number_at(pipeline, "spills") : NAN);
    sheet_add_number(to, "%.0f", json_number_at(pipeline, "shared_bytes"));
    sheet_add_number(to, "%.0f", json_number_at(pipeline, "occupancy"));
    sheet_add_number(to, "%.0f", 1e3 * json_number_at(pipeline, "compile_seconds"));
    sheet_add(to, "%s%s%s", json_text_at(pipeline, "variant"), *condition ? ", " : "", condition);
}

static void describe(printer *to, const void *document) {
    const bool has_spills = cJSON_IsTrue(json_at(document, "has_statistics"));
    print_heading(to, "%s, driver %s", json_text_at(document, "device.name"),
                  json_text_at(document, "device.driver"));
    sheet sheet = {.columns = {{"problem", -1},
                               {"shader", -1},
                               {"subgroup", 1},
                               {"registers", 1},
                               {"spills", 1},
                               {"shared bytes", 1},
                               {"occupancy", 1},
                               {"compile ms", 1},
                               {"variant", -1}}};
    int count = 0, spilling = 0;
    const cJSON *result = NULL, *pipeline = NULL;
    cJSON_ArrayForEach(result, json_at(document, "results")) {
        bool spills = false;
        cJSON_ArrayForEach(pipeline, json_at(result, "pipelines")) {
            add_to_sheet(&sheet, json_text_at(result, "problem"), pipeline, has_spills);
            spills |= json_number_at(pipeline, "spills") > 0;
        }
        count += !json_at(result, "refused");
        spilling += spills;
    }
    print_sheet(to, &sheet);
    cJSON_ArrayForEach(result, json_at(document, "results")) {
        if (json_at(result, "refused"))
            print_paragraph(to, "%s is refused: %s", json_text_at(result, "problem"),
                            json_text_at(result, "refused"));
    }
    if (has_spills)
        print_paragraph(to, "%d of %d problems spill. These are a compiler's figures, not speeds.",
                        spilling, count);
    else
        print_paragraph(to, "This driver reports no registers, spills or occupancy.");
}

static vkern_status inspect_all(inspection *of, const workload *work, cJSON *document) {
    const bool has_statistics = gpu_get_info(of->device->gpu)->features & GPU_STATISTICS;
    cJSON *results = JSON_BOOL(document, "has_statistics", has_statistics)
                         ? cJSON_AddArrayToObject(document, "results")
                         : NULL;
    TRY(results ? foresee(of) : FAIL_HOST_MEMORY());
    for (size_t i = 0; i < work->list.count; i++)
        TRY(add_result(results, of, work->list.items[i].problem));
    return VKERN_OK;
}

static int inspect_device(const device_run *on, void *context) {
    const request *request = context;
    if (answer_has_files(request) && on->devices_left > 1)
        return command_fail_usage(request->command,
                                  "a file holds one device; choose it with --gpu");
    inspection of = {.device = on->device};
    cJSON *document = run_begin_document(gpu_get_info(on->device->gpu));
    const int exit_status =
        inspect_all(&of, on->work, document) == VKERN_OK
            ? answer_write(request, &(answer){document, describe, document, NULL, NULL})
            : command_fail(request->command);
    for (int i = 0; i < of.outlook_count; i++)
        selector_destroy(of.outlooks[i].selector);
    cJSON_Delete(document);
    if (of.has_failed)
        command_say(request->command, "some pipelines do not compile");
    return of.has_failed ? EXIT_FAILED : exit_status;
}

enum { MOST_LISTED_BYTES = 64 << 20 };

/* The first line names the device for all. */
static vkern_status take_line(cJSON *document, const char *line) {
    cJSON *group = NULL;
    if (json_parse(line, &group) == VKERN_ERROR_OUT_OF_MEMORY)
        return VKERN_ERROR_OUT_OF_MEMORY;
    const bool is_first = !json_at(document, "device");
    vkern_status status =
        json_at(group, "device.name") && cJSON_IsArray(json_at(group, "pipelines"))
            ? VKERN_OK
            : FAIL(VKERN_ERROR_FILE, "it is nothing that VKERN_INSPECT writes");
    if (status == VKERN_OK && !is_first &&
        !cJSON_Compare(json_at(document, "device"), json_at(group, "device"), true))
        status = FAIL(VKERN_ERROR_FILE, "it is of another device or driver than the first");
    const char *const shared[] = {"device", "has_statistics"};
    for (size_t i = 0; i < COUNT_OF(shared) && status == VKERN_OK; i++) {
        cJSON *field = cJSON_DetachItemFromObject(group, shared[i]);
        if (!is_first || !cJSON_AddItemToObjectCS(document, shared[i], field))
            cJSON_Delete(field);
    }
    if (status != VKERN_OK ||
        !cJSON_AddItemToArray(cJSON_GetObjectItem(document, "results"), group))
        cJSON_Delete(group);
    return status;
}

static vkern_status read_groups(const char *path, cJSON *document) {
    char *text = NULL;
    TRY(cJSON_AddArrayToObject(document, "results") ? os_read_text(path, MOST_LISTED_BYTES, &text)
                                                    : FAIL_HOST_MEMORY());
    vkern_status status = VKERN_OK;
    size_t number = 0;
    for (char *rest = text, *line; status == VKERN_OK && (line = text_next_line(&rest));) {
        number++;
        status = line[strspn(line, " \t")] ? take_line(document, line) : VKERN_OK;
    }
    free(text);
    if (status != VKERN_OK)
        return FAIL(status, "%s, line %zu: %s", path, number, vkern_last_error());
    return json_at(document, "device") ? VKERN_OK : FAIL(VKERN_ERROR_FILE, "%s is empty", path);
}

static int inspect_program(const request *request) {
    if (request->command->gpu || request->command->names_problems || request->command->work.kernels)
        return command_fail_usage(request->command,
                                  "with a file, inspect takes no device, kernel or problem");
    cJSON *document = cJSON_CreateObject();
    const int exit_status =
        read_groups(request->words[0], document) == VKERN_OK
            ? answer_write(request, &(answer){document, describe, document, NULL, NULL})
            : command_fail(request->command);
    cJSON_Delete(document);
    return exit_status;
}

/* Without the cache, so that the times are those of compiling. */
int inspect_problems(const request *request) {
    if (request->word_count > 0)
        return inspect_program(request);
    return command_for_each_device(request->command, "off", inspect_device, (void *)request);
}
