#include "db/json.h"

#include "base/json.h"

cJSON *db_json_create(void) {
    cJSON *document = cJSON_CreateObject();
    if (JSON_NUMBER(document, "format", DB_JSON_FORMAT) &&
        cJSON_AddArrayToObject(document, "devices"))
        return document;
    cJSON_Delete(document);
    return NULL;
}

/* Raw, so that it stays on one line. What is no object is kept as a string. */
static bool add_embedded(cJSON *object, const char *name, const char *text) {
    cJSON *parsed = NULL;
    if (db_forgive(json_parse(text, &parsed)) != VKERN_OK)
        return false;
    char *printed = cJSON_IsObject(parsed) ? cJSON_PrintUnformatted(parsed) : NULL;
    const bool added = cJSON_IsObject(parsed)
                           ? printed && cJSON_AddRawToObject(object, name, printed)
                           : JSON_STRING(object, name, text);
    cJSON_free(printed);
    cJSON_Delete(parsed);
    return added;
}

static bool describes(const cJSON *object, const db_device *device) {
    db_device described = {0};
    return json_integer(object, "vendor_id", 0, UINT32_MAX, &described.vendor_id) == VKERN_OK &&
           json_integer(object, "model_id", 0, UINT32_MAX, &described.model_id) == VKERN_OK &&
           json_text(object, "name", &described.name) == VKERN_OK &&
           json_text(object, "driver", &described.driver) == VKERN_OK &&
           json_text(object, "features", &described.features) == VKERN_OK &&
           db_same_device(&described, device);
}

static cJSON *find_or_add_device(cJSON *devices, const db_device *device) {
    cJSON *object = devices->child ? devices->child->prev : NULL; /* cJSON keeps the last there. */
    if (object && describes(object, device))
        return object;
    object = json_add_object(devices);
    const bool complete = JSON_STRING(object, "name", device->name) &&
                          JSON_NUMBER(object, "vendor_id", device->vendor_id) &&
                          JSON_NUMBER(object, "model_id", device->model_id) &&
                          JSON_STRING(object, "driver", device->driver) &&
                          JSON_STRING(object, "features", device->features) &&
                          add_embedded(object, "limits", device->limits) &&
                          cJSON_AddArrayToObject(object, "winners") &&
                          cJSON_AddArrayToObject(object, "measurements");
    return complete ? object : NULL;
}

vkern_status db_json_add(void *document, const db_row *row) {
    const cJSON *device =
        find_or_add_device(cJSON_GetObjectItemCaseSensitive(document, "devices"), &row->device);
    cJSON *object = json_add_object(
        cJSON_GetObjectItemCaseSensitive(device, row->is_winner ? "winners" : "measurements"));
    const bool complete =
        JSON_STRING(object, "problem", row->problem) &&
        add_embedded(object, "config", row->config) &&
        (row->is_winner || JSON_STRING(object, "verdict", row->verdict)) &&
        JSON_NUMBER(object, "seconds", row->seconds) && /* NaN becomes null. */
        (row->is_winner || JSON_NUMBER(object, "error", row->error)) &&
        JSON_STRING(object, "shader_hash", row->shader_hash) &&
        JSON_STRING(object, row->is_winner ? "tuned_at" : "measured_at", row->time);
    return complete ? VKERN_OK : FAIL_HOST_MEMORY();
}
