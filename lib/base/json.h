/* cJSON's calls, with statuses and with messages that name the field. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/error.h"
#include <cJSON.h>

/* cJSON's calls take a NULL parent and then return NULL, so one test covers a chain of them. */
#define JSON_NUMBER(object, name, value)                                                           \
    (cJSON_AddNumberToObject(object, name, (double)(value)) != NULL)
#define JSON_STRING(object, name, value) (cJSON_AddStringToObject(object, name, value) != NULL)
#define JSON_BOOL(object, name, value) (cJSON_AddBoolToObject(object, name, value) != NULL)

/* A field by its path, such as "device.name", or NULL. The others give "" and NaN for one that is
 * absent or of another type. */
const cJSON *json_at(const cJSON *object, const char *path);
const char *json_text_at(const cJSON *object, const char *path);
double json_number_at(const cJSON *object, const char *path);

/* Appends an empty object to an array, and returns it or NULL. */
cJSON *json_add_object(cJSON *array);

/* Bad JSON is named by its line, and by its cause if that is a common one. The caller deletes
 * *document. */
vkern_status json_parse(const char *text, cJSON **document);

/* The document's "format" must be from 1 to `newest`. */
vkern_status json_check_format(const cJSON *document, int newest);

vkern_status json_text(const cJSON *object, const char *name, const char **text);
vkern_status json_integer(const cJSON *object, const char *name, int64_t least, int64_t most,
                          int64_t *value);

/* NULL if it is absent, over which cJSON's loops make no turn. */
vkern_status json_optional_list(const cJSON *object, const char *name, const cJSON **list);

/* Puts "name[index]: " before the message, if the status is a fault of the input. */
static inline vkern_status json_error_at(const char *name, size_t index, vkern_status status) {
    if (status != VKERN_OK && status != VKERN_ERROR_DATABASE)
        error_set("%s[%zu]: %s", name, index, vkern_last_error());
    return status;
}

#endif
