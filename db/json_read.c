#include "db/json.h"

#include "base/instant.h"
#include "base/json.h"
#include <math.h>

/* The build makes these of db/profiles/. The list ends with NULL. */
extern const char *const db_shipped_profiles[];

/* Text that was stored as JSON is written as JSON, and any other as a string. The caller frees
 * *printed with cJSON_free. */
static vkern_status read_embedded(const cJSON *object, const char *name, char **printed,
                                  const char **text) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    if (!cJSON_IsObject(item) && !cJSON_IsString(item))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" must be an object", name);
    *printed = cJSON_IsObject(item) ? cJSON_PrintUnformatted(item) : NULL;
    *text = cJSON_IsObject(item) ? *printed : item->valuestring;
    return *text ? VKERN_OK : FAIL_HOST_MEMORY();
}

/* Null and absent both give NaN. */
static vkern_status read_amount(const cJSON *object, const char *name, double *amount) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    *amount = cJSON_GetNumberValue(item);
    if (item && !cJSON_IsNull(item) && !(isfinite(*amount) && *amount >= 0))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" must be a number that is not negative", name);
    return VKERN_OK;
}

static vkern_status read_time(const cJSON *object, const char *name, const char **time) {
    TRY(json_text(object, name, time));
    if (instant_of(*time) == NO_INSTANT)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "\"%s\" must be a time in ISO 8601, such as 2026-01-31T12:00:00Z", name);
    return VKERN_OK;
}

static vkern_status read_row(const cJSON *object, db_row *row, char **printed) {
    row->verdict = db_verdict_names[VERDICT_RIGHT];
    TRY(json_text(object, "problem", &row->problem));
    TRY(json_text(object, "shader_hash", &row->shader_hash));
    TRY(read_time(object, row->is_winner ? "tuned_at" : "measured_at", &row->time));
    if (!row->is_winner)
        TRY(json_text(object, "verdict", &row->verdict));
    TRY(read_amount(object, "seconds", &row->seconds));
    TRY(read_amount(object, "error", &row->error));
    if (db_verdict_named(row->verdict) == VERDICT_RIGHT && !(row->seconds > 0))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"seconds\" must be above 0");
    return read_embedded(object, "config", printed, &row->config);
}

static vkern_status scan_rows(const cJSON *device, db_row *row, db_visitor visit, void *context) {
    const char *name = row->is_winner ? "winners" : "measurements";
    const cJSON *rows = NULL, *each = NULL;
    TRY(json_optional_list(device, name, &rows));
    size_t index = 0;
    cJSON_ArrayForEach(each, rows) {
        char *printed = NULL;
        vkern_status status = json_error_at(name, index++, read_row(each, row, &printed));
        if (status == VKERN_OK)
            status = visit(context, row);
        cJSON_free(printed);
        TRY(status);
    }
    return VKERN_OK;
}

static vkern_status read_device(const cJSON *object, db_device *device, char **printed) {
    TRY(json_integer(object, "vendor_id", 0, UINT32_MAX, &device->vendor_id));
    TRY(json_integer(object, "model_id", 0, UINT32_MAX, &device->model_id));
    TRY(json_text(object, "name", &device->name));
    TRY(json_text(object, "driver", &device->driver));
    TRY(json_text(object, "features", &device->features));
    device->limits = "{}";
    return cJSON_GetObjectItemCaseSensitive(object, "limits")
               ? read_embedded(object, "limits", printed, &device->limits)
               : VKERN_OK;
}

static vkern_status scan_device(const cJSON *object, db_visitor visit, void *context) {
    db_row row = {0};
    char *printed = NULL;
    vkern_status status = read_device(object, &row.device, &printed);
    if (status == VKERN_OK)
        status = scan_rows(object, &row, visit, context);
    row.is_winner = true;
    if (status == VKERN_OK)
        status = scan_rows(object, &row, visit, context);
    cJSON_free(printed);
    return status;
}

vkern_status db_scan_json(const cJSON *document, db_visitor visit, void *context) {
    const cJSON *devices = cJSON_GetObjectItemCaseSensitive(document, "devices"), *each = NULL;
    TRY(json_check_format(document, DB_JSON_FORMAT));
    if (!cJSON_IsArray(devices))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "it is not a profile from vktune export: it has no list of \"devices\"");
    size_t index = 0;
    cJSON_ArrayForEach(each, devices) {
        TRY(json_error_at("devices", index++, scan_device(each, visit, context)));
    }
    return VKERN_OK;
}

vkern_status db_scan_shipped(db_visitor visit, void *context) {
    for (const char *const *text = db_shipped_profiles; *text; text++) {
        cJSON *document = NULL;
        TRY(json_parse(*text, &document));
        const vkern_status status = db_scan_json(document, visit, context);
        cJSON_Delete(document);
        TRY(status);
    }
    return VKERN_OK;
}
