#include "bench/report.h"

#include "os/file.h"
#include <stdio.h>

enum { RESULTS_FORMAT = 1 };

/* cJSON's calls take a NULL parent and then return NULL, so one test covers a chain of them. */
#define NUMBER(object, name, value) (cJSON_AddNumberToObject(object, name, (double)(value)) != NULL)
#define STRING(object, name, value) (cJSON_AddStringToObject(object, name, value) != NULL)

static bool add_device(cJSON *root, const gpu_info *gpu) {
    cJSON *device = cJSON_AddObjectToObject(root, "device");
    return STRING(device, "name", gpu->facts.name) && STRING(device, "driver", gpu->facts.driver) &&
           cJSON_AddBoolToObject(device, "software", gpu_is_software(gpu));
}

static bool add_row(cJSON *results, const row *row) {
    cJSON *object = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(results, object)) {
        cJSON_Delete(object);
        return false;
    }
    cJSON *config = config_to_json(row->problem->family, &row->chosen.config);
    const bool complete = STRING(object, "problem", problem_print(row->problem).text) &&
                          NUMBER(object, "seconds", row->seconds) &&
                          NUMBER(object, "fallback_seconds", row->fallback_seconds) &&
                          NUMBER(object, "gbytes_per_s", row->cost.bytes / row->seconds / 1e9) &&
                          NUMBER(object, "gflops", row->cost.flops / row->seconds / 1e9) &&
                          NUMBER(object, "error", row->error) &&
                          STRING(object, "source", selection_source_name(row->chosen.source)) &&
                          cJSON_AddItemToObject(object, "config", config);
    if (!complete)
        cJSON_Delete(config);
    return complete;
}

static bool add_latency(cJSON *root, const latency *measured) {
    cJSON *object = cJSON_AddObjectToObject(root, "latency");
    return NUMBER(object, "chained_call_seconds", measured->chained_call_seconds) &&
           NUMBER(object, "call_and_wait_seconds", measured->call_and_wait_seconds);
}

static bool add_host_add(cJSON *root, const host_comparison *measured) {
    cJSON *object = cJSON_AddObjectToObject(root, "host_add");
    return NUMBER(object, "elements", HOST_ADD_ELEMENTS) &&
           NUMBER(object, "device_seconds", measured->device_seconds) &&
           NUMBER(object, "host_seconds", measured->host_seconds) &&
           NUMBER(object, "host_threads", measured->host_threads);
}

static bool fill_document(cJSON *root, const report *report) {
    bool complete = NUMBER(root, "format", RESULTS_FORMAT) && STRING(root, "library", "vkern") &&
                    STRING(root, "version", vkern_version()) && add_device(root, report->gpu) &&
                    NUMBER(root, "copy_gbytes_per_s", report->copy_bytes_per_second / 1e9) &&
                    (!report->has_latency || add_latency(root, &report->latency)) &&
                    (!report->has_host_add || add_host_add(root, &report->host_add));
    cJSON *results = cJSON_AddArrayToObject(root, "results");
    for (size_t i = 0; i < report->rows.count && complete; i++)
        complete = add_row(results, &report->rows.items[i]);
    return complete && results;
}

vkern_status json_write(const report *report, const char *path) {
    cJSON *root = cJSON_CreateObject();
    char *printed = fill_document(root, report) ? cJSON_Print(root) : NULL;
    char *text = printed ? text_format("%s\n", printed) : NULL;
    cJSON_free(printed);
    cJSON_Delete(root);
    if (!text)
        return FAIL_HOST_MEMORY();
    vkern_status status = VKERN_OK;
    if (strcmp(path, "-") == 0)
        fputs(text, stdout);
    else
        status = os_replace_file(path, text, strlen(text));
    free(text);
    return status;
}
