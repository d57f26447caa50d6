#include "base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

const cJSON *json_at(const cJSON *object, const char *path) {
    const size_t length = strcspn(path, ".");
    const cJSON *field = object && cJSON_IsObject(object) ? object->child : NULL;
    while (field && (strncmp(field->string, path, length) != 0 || field->string[length]))
        field = field->next;
    return path[length] ? json_at(field, path + length + 1) : field;
}

const char *json_text_at(const cJSON *object, const char *path) {
    const char *text = cJSON_GetStringValue(json_at(object, path));
    return text ? text : "";
}

double json_number_at(const cJSON *object, const char *path) {
    return cJSON_GetNumberValue(json_at(object, path));
}

cJSON *json_add_object(cJSON *array) {
    cJSON *object = array ? cJSON_CreateObject() : NULL;
    cJSON_AddItemToArray(array, object);
    return object;
}

/* What people write that JSON does not allow, if one of those begins here. Otherwise NULL. */
static const char *slip_at(const char *at) {
    if (*at == ',') {
        const char next = at[1 + strspn(at + 1, " \t\r\n")];
        return next == ']' || next == '}' ? "no comma may follow the last item" : NULL;
    }
    if (*at == '/' || *at == '#')
        return "it can have no comments";
    if (*at == '\'')
        return "text goes in double quotes";
    return strncmp(at, "NaN", 3) == 0 || strncmp(at, "Infinity", 8) == 0
               ? "it has neither NaN nor Infinity"
               : NULL;
}

/* cJSON says only where it stopped, so this goes through the text up to there. */
static vkern_status explain(const char *text, const char *end) {
    size_t line = 1;
    int depth = 0;
    bool is_quoted = false, is_escaped = false;
    for (const char *at = text; *at && at <= end; at++) {
        line += *at == '\n' && at < end;
        is_quoted ^= *at == '"' && !is_escaped;
        is_escaped = is_quoted && *at == '\\' && !is_escaped;
        if (is_quoted)
            continue;
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (depth > CJSON_NESTING_LIMIT)
            return FAIL(VKERN_ERROR_LIMIT, "line %zu: the JSON nests deeper than the limit of %d",
                        line, CJSON_NESTING_LIMIT);
        const char *slip = slip_at(at);
        if (slip)
            return FAIL(VKERN_ERROR_ARGUMENT, "line %zu: this is not valid JSON; %s", line, slip);
    }
    return FAIL(VKERN_ERROR_ARGUMENT, "line %zu: this is not valid JSON%s", line,
                *end ? "" : "; it ends too soon");
}

vkern_status json_parse(const char *text, cJSON **document) {
    const char *end = text;
    errno = 0; /* Only malloc's tells a lack of memory from bad text. */
    *document = cJSON_ParseWithOpts(text, &end, true);
    return *document ? VKERN_OK : errno == ENOMEM ? FAIL_HOST_MEMORY() : explain(text, end);
}

vkern_status json_check_format(const cJSON *document, int newest) {
    int64_t format = 0;
    TRY(json_integer(document, "format", 1, INT32_MAX, &format));
    if (format > newest)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "it is newer than this vkern: its format is %" PRId64 ", and vkern %s reads %d",
                    format, vkern_version(), newest);
    return VKERN_OK;
}

vkern_status json_text(const cJSON *object, const char *name, const char **text) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    *text = cJSON_GetStringValue(item);
    if (!*text)
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" %s", name, item ? "must be text" : "is missing");
    return VKERN_OK;
}

vkern_status json_integer(const cJSON *object, const char *name, int64_t least, int64_t most,
                          int64_t *value) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    const double number = cJSON_GetNumberValue(item);
    if (!item)
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" is missing", name);
    if (!(number >= (double)least && number <= (double)most) || number != floor(number))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, name, least,
                    most);
    *value = (int64_t)number;
    return VKERN_OK;
}

vkern_status json_optional_list(const cJSON *object, const char *name, const cJSON **list) {
    *list = cJSON_GetObjectItemCaseSensitive(object, name);
    if (*list && !cJSON_IsArray(*list))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" must be a list", name);
    return VKERN_OK;
}
