#include "bench/runs/run.h"

#include "os/process.h"
#include "select/recorder.h"
#include <math.h>

/* Between these, no ratio of two numbers overflows. */
#define SHORTEST_SECONDS 1e-15
#define LARGEST_NUMBER 1e15

static vkern_status read_number(const cJSON *object, const char *name, double least,
                                double *value) {
    const cJSON *item = json_at(object, name);
    *value = cJSON_GetNumberValue(item);
    if (item && !cJSON_IsNull(item) && !(*value >= least && *value <= LARGEST_NUMBER))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" must be a number from %g to %g", name, least,
                    LARGEST_NUMBER);
    return VKERN_OK;
}

static vkern_status read_row(const cJSON *item, run_row *row) {
    *row = (run_row){.json = item, .source = json_text_at(item, "source")};
    TRY(json_text(item, "problem", &row->problem));
    TRY(read_number(item, "seconds", SHORTEST_SECONDS, &row->seconds));
    if (isnan(row->seconds))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"seconds\" is missing");
    TRY(read_number(item, "fallback_seconds", 0, &row->fallback_seconds));
    if (row->fallback_seconds < SHORTEST_SECONDS)
        row->fallback_seconds = NAN;
    TRY(read_number(item, "gbytes_per_s", 0, &row->gbytes_per_s));
    TRY(read_number(item, "gflops", 0, &row->gflops));
    TRY(read_number(item, "error", 0, &row->error));
    TRY(read_number(item, "spread", 0, &row->spread));
    return read_number(item, "share_of_ceiling", 0, &row->share_of_ceiling);
}

const run_row *run_find(const run *run, const char *problem) {
    const size_t *place = table_find(&run->places, problem, strlen(problem));
    return place ? &run->rows.items[*place] : NULL;
}

vkern_status run_add_row(run *to, const cJSON *item) {
    run_row row;
    TRY(read_row(item, &row));
    if (run_find(to, row.problem))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%.200s\" has an earlier row too", row.problem);
    if (to->rows.count == WORKLOAD_MAX_PROBLEMS)
        return FAIL(VKERN_ERROR_LIMIT, "the limit is %d rows", WORKLOAD_MAX_PROBLEMS);
    const size_t place = to->rows.count;
    TRY(LIST_APPEND(&to->rows, row));
    return table_insert(&to->places, row.problem, strlen(row.problem), &place, sizeof place)
               ? VKERN_OK
               : FAIL_HOST_MEMORY();
}

vkern_status run_adopt(run *to, cJSON *document) {
    to->document = document;
    if (!document)
        return FAIL_HOST_MEMORY();
    if (!cJSON_IsObject(document) ||
        (!json_at(document, "results") && !json_at(document, "accuracy")))
        return FAIL(VKERN_ERROR_ARGUMENT, "it is no run of vkbench: it has no \"results\"");
    TRY(json_check_format(document, RESULTS_FORMAT));
    TRY(LIST_RESERVE(&to->rows, 1)); /* Loops add to the pointer, which C forbids for NULL. */
    to->library = json_text_at(document, "library");
    to->version = json_text_at(document, "version");
    to->device = json_text_at(document, "device.name");
    to->driver = json_text_at(document, "device.driver");
    to->date = json_text_at(document, "date");
    to->label = json_text_at(document, "label");
    static const char *const lists[] = {"accuracy", "sweeps", "failures", "results"};
    const cJSON *list = NULL, *item = NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        TRY(json_optional_list(document, lists[i], &list));
    cJSON_ArrayForEach(item, list) {
        const size_t place = to->rows.count;
        TRY(json_error_at("results", place, run_add_row(to, item)));
    }
    return VKERN_OK;
}

vkern_status run_parse(const char *text, run *read) {
    cJSON *document = NULL;
    TRY(json_parse(text, &document));
    return run_adopt(read, document);
}

void run_release(run *run) {
    cJSON_Delete(run->document);
    free(run->rows.items);
    table_clear(&run->places, NULL, NULL);
}

const char *steadiness_of(const cJSON *figure) {
    const cJSON *steady = json_at(figure, "steady");
    return cJSON_IsFalse(json_at(figure, "steady_clock")) ? "clock"
           : cJSON_IsBool(steady)                         ? (cJSON_IsTrue(steady) ? "yes" : "no")
                                                          : "-";
}

static bool add_device(cJSON *device, const gpu_info *gpu) {
    return JSON_STRING(device, "name", gpu->facts.name) &&
           JSON_STRING(device, "driver", gpu->facts.driver) &&
           JSON_BOOL(device, "software", gpu_is_software(gpu)) &&
           JSON_NUMBER(device, "vendor_id", gpu->facts.vendor_id) &&
           JSON_NUMBER(device, "model_id", gpu->facts.model_id) &&
           JSON_NUMBER(device, "memory_bytes", gpu->facts.memory_bytes) &&
           JSON_STRING(device, "features", gpu_feature_names(gpu->features).text);
}

cJSON *run_begin_document(const gpu_info *gpu) {
    cJSON *root = cJSON_CreateObject();
    if (JSON_NUMBER(root, "format", RESULTS_FORMAT) && JSON_STRING(root, "library", "vkern") &&
        JSON_STRING(root, "version", vkern_version()) &&
        JSON_STRING(root, "date", os_date().text) &&
        add_device(cJSON_AddObjectToObject(root, "device"), gpu))
        return root;
    cJSON_Delete(root);
    return NULL;
}
