#include "bench/report.h"

#include "base/json.h"
#include "cli/command.h"

enum { RESULTS_FORMAT = 1 };

bool json_add_head(cJSON *root, const gpu_info *gpu) {
    if (!JSON_NUMBER(root, "format", RESULTS_FORMAT) || !JSON_STRING(root, "library", "vkern") ||
        !JSON_STRING(root, "version", vkern_version()))
        return false;
    cJSON *device = cJSON_AddObjectToObject(root, "device");
    return JSON_STRING(device, "name", gpu->facts.name) &&
           JSON_STRING(device, "driver", gpu->facts.driver) &&
           cJSON_AddBoolToObject(device, "software", gpu_is_software(gpu));
}

static bool add_row(cJSON *results, const row *row) {
    cJSON *object = json_add_object(results);
    cJSON *config = config_to_json(row->problem->family, &row->chosen.config);
    const bool complete =
        JSON_STRING(object, "problem", problem_print(row->problem).text) &&
        JSON_NUMBER(object, "seconds", row->seconds) &&
        JSON_NUMBER(object, "fallback_seconds", row->fallback_seconds) &&
        JSON_NUMBER(object, "gbytes_per_s", row->cost.bytes / row->seconds / 1e9) &&
        JSON_NUMBER(object, "gflops", row->cost.flops / row->seconds / 1e9) &&
        JSON_NUMBER(object, "error", row->error) &&
        JSON_STRING(object, "source", selection_source_name(row->chosen.source)) &&
        cJSON_AddItemToObject(object, "config", config);
    if (!complete)
        cJSON_Delete(config);
    return complete;
}

static bool add_latency(cJSON *root, const latency *measured) {
    cJSON *object = cJSON_AddObjectToObject(root, "latency");
    return JSON_NUMBER(object, "chained_call_seconds", measured->chained_call_seconds) &&
           JSON_NUMBER(object, "call_and_wait_seconds", measured->call_and_wait_seconds);
}

static bool add_host_add(cJSON *root, const host_comparison *measured) {
    cJSON *object = cJSON_AddObjectToObject(root, "host_add");
    return JSON_NUMBER(object, "elements", HOST_ADD_ELEMENTS) &&
           JSON_NUMBER(object, "device_seconds", measured->device_seconds) &&
           JSON_NUMBER(object, "host_seconds", measured->host_seconds) &&
           JSON_NUMBER(object, "host_threads", measured->host_threads);
}

static bool fill_document(cJSON *root, const report *report) {
    bool complete = json_add_head(root, report->gpu) &&
                    JSON_NUMBER(root, "copy_gbytes_per_s", report->copy_bytes_per_second / 1e9) &&
                    (!report->has_latency || add_latency(root, &report->latency)) &&
                    (!report->has_host_add || add_host_add(root, &report->host_add));
    cJSON *results = cJSON_AddArrayToObject(root, "results");
    for (size_t i = 0; i < report->rows.count && complete; i++)
        complete = add_row(results, &report->rows.items[i]);
    return complete && results;
}

vkern_status json_write(const report *report, const char *path) {
    cJSON *root = cJSON_CreateObject();
    const vkern_status status =
        fill_document(root, report) ? command_write_json(root, path) : FAIL_HOST_MEMORY();
    cJSON_Delete(root);
    return status;
}
