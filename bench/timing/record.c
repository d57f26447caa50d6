#include "bench/timing/timing.h"

#include "db/scan.h"
#include <math.h>

static vkern_status status_of(bool is_complete) {
    return is_complete ? VKERN_OK : FAIL_HOST_MEMORY();
}

static cJSON *part_of(run *run, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(run->document, name);
}

bool add_settings(cJSON *object, const method *method) {
    cJSON *settings = cJSON_AddObjectToObject(object, "settings");
    return JSON_STRING(settings, "cache", method->is_cold ? "cold" : "warm") &&
           JSON_BOOL(settings, "quick", method->is_quick) &&
           JSON_NUMBER(settings, "warm_up_seconds", method->warm_up_seconds) &&
           JSON_NUMBER(settings, "sample_seconds", method->sample_seconds) &&
           JSON_NUMBER(settings, "min_samples", method->min_samples) &&
           JSON_NUMBER(settings, "max_noise", method->max_noise) &&
           JSON_NUMBER(settings, "max_seconds", method->max_seconds);
}

vkern_status record_head(run *to, vkern_device *device, const method *method, const char *label) {
    cJSON *root = run_begin_document(gpu_get_info(device->gpu));
    if ((!label || JSON_STRING(root, "label", label)) && add_settings(root, method) &&
        JSON_BOOL(cJSON_GetObjectItemCaseSensitive(root, "settings"), "reproducible",
                  device->is_reproducible) &&
        cJSON_AddObjectToObject(root, "ceilings") && cJSON_AddArrayToObject(root, "results") &&
        cJSON_AddArrayToObject(root, "failures"))
        return run_adopt(to, root);
    cJSON_Delete(root);
    return FAIL_HOST_MEMORY();
}

bool add_figure(cJSON *object, vkern_measurement found) {
    /* cJSON may print only 15 digits, and a saved time must round as the printed one did. */
    return JSON_NUMBER(object, "seconds", round(found.seconds * 1e13) / 1e13) &&
           JSON_NUMBER(object, "spread", found.spread) &&
           JSON_NUMBER(object, "samples", found.samples) &&
           JSON_BOOL(object, "steady", found.is_steady) &&
           JSON_BOOL(object, "steady_clock", found.has_steady_clock) &&
           JSON_NUMBER(object, "gbytes_per_s", found.gbytes_per_s) &&
           JSON_NUMBER(object, "gflops", found.gflops);
}

vkern_status record_ceiling(run *to, vkern_ceiling ceiling, const figure *measured) {
    return status_of(
        add_figure(cJSON_AddObjectToObject(part_of(to, "ceilings"), ceiling_names[ceiling]),
                   measurement_of(measured)));
}

vkern_status record_row(run *to, const problem *problem, const problem_figures *figures,
                        bound bound) {
    cJSON *row = json_add_object(part_of(to, "results"));
    const bool is_complete =
        JSON_STRING(row, "problem", problem_print(problem).text) &&
        add_figure(row, measurement_of(&figures->as_chosen)) &&
        (bound.seconds == 0 ||
         (JSON_STRING(row, "ceiling", ceiling_names[bound.ceiling]) &&
          JSON_NUMBER(row, "share_of_ceiling", bound.seconds / figures->as_chosen.seconds))) &&
        JSON_NUMBER(row, "fallback_seconds", figures->untuned.seconds) &&
        JSON_NUMBER(row, "error", figures->error) &&
        JSON_STRING(row, "source", selection_source_name(figures->chosen.source)) &&
        JSON_STRING(row, "shader_hash", db_hash_text(family_shader_hash(problem->family)).text) &&
        cJSON_AddItemToObjectCS(row, "config",
                                config_to_json(problem->family, &figures->chosen.config));
    return is_complete ? run_add_row(to, row) : FAIL_HOST_MEMORY();
}

vkern_status record_failure(run *to, const char *subject) {
    cJSON *failure = json_add_object(part_of(to, "failures"));
    return status_of(JSON_STRING(failure, "subject", subject) &&
                     JSON_STRING(failure, "reason", vkern_last_error()));
}

vkern_status record_host_add(run *to, const host_comparison *measured) {
    cJSON *object = cJSON_AddObjectToObject(to->document, "host_add");
    return status_of(JSON_NUMBER(object, "elements", HOST_ADD_ELEMENTS) &&
                     JSON_NUMBER(object, "device_seconds", measured->device_seconds) &&
                     JSON_NUMBER(object, "host_seconds", measured->host_seconds) &&
                     JSON_NUMBER(object, "host_threads", measured->host_threads));
}

static bool add_sweep(cJSON *object, const workload_sweep *sweep) {
    cJSON *points = JSON_STRING(object, "pattern", sweep->pattern)
                        ? cJSON_AddArrayToObject(object, "points")
                        : NULL;
    for (size_t i = 0; i < sweep->points.count; i++) {
        cJSON *point = json_add_object(points);
        if (!JSON_NUMBER(point, "n", sweep->points.items[i].size) ||
            !JSON_STRING(point, "problem", problem_print(sweep->points.items[i].problem).text))
            return false;
    }
    return points;
}

vkern_status record_sweeps(run *to, const workload *work) {
    cJSON *sweeps = cJSON_AddArrayToObject(to->document, "sweeps");
    for (size_t i = 0; i < work->sweeps.count; i++)
        if (work->sweeps.items[i].points.count > 0)
            TRY(status_of(add_sweep(json_add_object(sweeps), &work->sweeps.items[i])));
    return status_of(sweeps);
}

typedef struct collector {
    run *to;
    const gpu_info *gpu;
} collector;

static vkern_status collect_variant(void *context, const db_row *stored) {
    const collector *of = context;
    const run_row *row = run_find(of->to, stored->problem);
    if (!row || stored->is_winner || !(stored->seconds > 0) ||
        db_verdict_named(stored->verdict) != VERDICT_RIGHT ||
        db_kinship_of(&stored->device, of->gpu) != KIN_SAME_DRIVER ||
        strcmp(stored->shader_hash, json_text_at(row->json, "shader_hash")) != 0)
        return VKERN_OK;
    cJSON *times = cJSON_GetObjectItemCaseSensitive(row->json, "variant_seconds");
    if (!times)
        times = cJSON_AddArrayToObject((cJSON *)row->json, "variant_seconds");
    return status_of(times && cJSON_AddItemToArray(times, cJSON_CreateNumber(stored->seconds)));
}

vkern_status record_variants(run *to, vkern_device *device) {
    if (selector_get_profile(device->selector).status != VKERN_OK)
        return VKERN_OK;
    collector of = {to, gpu_get_info(device->gpu)};
    return db_scan_file(device->database, 1, (db_scope){DB_ALL, of.gpu, NULL}, collect_variant,
                        &of);
}
