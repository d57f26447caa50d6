/* Reading runs from files and from the database, and saving them there. */
#include "bench/runs/run.h"

#include "db/runs.h"
#include "os/file.h"
#include <inttypes.h>

#define LARGEST_RUN_BYTES (128 * MIB)
#define SAVED_PREFIX "run:"

static vkern_status require_database(const request *request) {
    return request->runs_database
               ? VKERN_OK
               : FAIL(VKERN_ERROR_FILE, "there is no place for the database of runs: give --runs");
}

vkern_status run_save(const request *request, const run *run) {
    TRY(require_database(request));
    int64_t id = 0;
    if (!run)
        return db_runs_add(request->runs_database, NULL, &id);
    char *document = cJSON_PrintUnformatted(run->document);
    const db_run saved = {0,           run->label,  run->date, run->library, run->version,
                          run->device, run->driver, document};
    const vkern_status status =
        document ? db_runs_add(request->runs_database, &saved, &id) : FAIL_HOST_MEMORY();
    cJSON_free(document);
    if (status == VKERN_OK)
        command_say(request->command, "%s is saved as " SAVED_PREFIX "%" PRId64 " in %s",
                    run->origin ? run->origin : "the run", id, request->runs_database);
    return status;
}

static vkern_status parse_saved(void *context, const db_run *saved) {
    run *read = context;
    return error_in(read->origin, run_parse(saved->document, read));
}

static bool is_saved(const char *name) {
    return strncmp(name, SAVED_PREFIX, strlen(SAVED_PREFIX)) == 0;
}

static vkern_status read_run(const request *request, const char *name, run *read) {
    read->origin = name;
    if (is_saved(name)) {
        TRY(require_database(request));
        return db_runs_find(request->runs_database, name + strlen(SAVED_PREFIX), parse_saved, read);
    }
    char *text = NULL;
    TRY(os_read_text(name, LARGEST_RUN_BYTES, &text));
    const vkern_status status = error_in(name, run_parse(text, read));
    free(text);
    return status;
}

static vkern_status relabel(run *run, const char *label) {
    run->label = label;
    cJSON_DeleteItemFromObjectCaseSensitive(run->document, "label");
    return JSON_STRING(run->document, "label", label) ? VKERN_OK : FAIL_HOST_MEMORY();
}

static vkern_status read_all(const request *request, run_set *runs) {
    while (runs->count < request->word_count) {
        const char *name = request->words[runs->count];
        run *next = &runs->of[runs->count++];
        TRY(read_run(request, name, next));
        if (option_of(request, OPTION_LABEL))
            TRY(relabel(next, option_of(request, OPTION_LABEL)));
    }
    for (size_t i = 0; i < runs->count && option_of(request, OPTION_SAVE); i++)
        TRY(run_save(request, &runs->of[i]));
    return VKERN_OK;
}

int with_runs(const request *request, runs_user use) {
    run_set runs = {0};
    const int exit_status =
        read_all(request, &runs) == VKERN_OK ? use(request, &runs) : command_fail(request->command);
    for (size_t i = 0; i < runs.count; i++)
        run_release(&runs.of[i]);
    return exit_status;
}

static vkern_status list_saved(void *context, const db_run *saved) {
    cJSON *item = json_add_object(context);
    return JSON_NUMBER(item, "id", saved->id) && JSON_STRING(item, "date", saved->date) &&
                   JSON_STRING(item, "label", saved->label) &&
                   JSON_STRING(item, "library", saved->library) &&
                   JSON_STRING(item, "version", saved->version) &&
                   JSON_STRING(item, "device", saved->device) &&
                   JSON_STRING(item, "driver", saved->driver)
               ? VKERN_OK
               : FAIL_HOST_MEMORY();
}

static const char *const listed_fields[] = {"id",      "date",   "label",  "library",
                                            "version", "device", "driver", NULL};

static void describe_list(printer *to, const void *list) {
    sheet sheet = {.columns = {{"run", -1}}};
    for (int i = 1; listed_fields[i]; i++)
        sheet.columns[i] = (column){listed_fields[i], -1};
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, (const cJSON *)list) {
        sheet_add(&sheet, SAVED_PREFIX "%.0f", json_number_at(item, "id"));
        for (int i = 1; listed_fields[i]; i++)
            sheet_add(&sheet, "%s", json_text_at(item, listed_fields[i]));
    }
    print_sheet(to, &sheet);
}

int list_runs(const request *request) {
    cJSON *document = cJSON_CreateObject();
    cJSON *list = JSON_NUMBER(document, "format", RESULTS_FORMAT)
                      ? cJSON_AddArrayToObject(document, "runs")
                      : NULL;
    vkern_status status = list ? require_database(request) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = db_runs_list(request->runs_database, list_saved, list);
    if (status == VKERN_OK && !list->child)
        command_say(request->command, "%s holds no runs; --save adds one", request->runs_database);
    const int exit_status =
        status == VKERN_OK
            ? answer_write(request, &(answer){document, describe_list, list, "runs", listed_fields})
            : command_fail(request->command);
    cJSON_Delete(document);
    return exit_status;
}
