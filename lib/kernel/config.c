#include "kernel/config.h"

#include "base/numbers.h"
#include "kernel/family.h"
#include <inttypes.h>

static int place_of(const parameter *of, int32_t value) {
    for (int i = 0; i < of->count; i++)
        if (of->values[i] == value)
            return i;
    return -1;
}

bool config_is_valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const family *family = problem->family;
    for (int i = 0; family->parameters[i].name; i++)
        if (place_of(&family->parameters[i], config->of[i]) < 0)
            return false;
    return family->valid(gpu, problem, config);
}

int config_distance(const config *a, const config *b) {
    int differences = 0;
    for (int i = 0; i < CONFIG_MAX_PARAMETERS; i++)
        differences += a->of[i] != b->of[i];
    return differences;
}

config config_first(const family *family) {
    config first = {{0}};
    for (int i = 0; family->parameters[i].name; i++)
        first.of[i] = family->parameters[i].values[0];
    return first;
}

bool config_next(const family *family, config *config) {
    for (int i = 0; family->parameters[i].name; i++) {
        const parameter *digit = &family->parameters[i];
        const int next = (place_of(digit, config->of[i]) + 1) % digit->count;
        config->of[i] = digit->values[next];
        if (next != 0)
            return true;
    }
    return false;
}

cJSON *config_to_json(const family *family, const config *config) {
    cJSON *object = cJSON_CreateObject();
    for (int i = 0; object && family->parameters[i].name; i++)
        if (!cJSON_AddNumberToObject(object, family->parameters[i].name, config->of[i])) {
            cJSON_Delete(object);
            return NULL;
        }
    return object;
}

bool config_from_json(const family *family, const char *json, config *config) {
    cJSON *object = cJSON_ParseWithOpts(json, NULL, true);
    bool usable = cJSON_IsObject(object);
    int known = 0;
    *config = config_first(family);
    for (int i = 0; usable && family->parameters[i].name; i++) {
        const cJSON *value = cJSON_GetObjectItemCaseSensitive(object, family->parameters[i].name);
        if (!value)
            continue;
        usable = cJSON_IsNumber(value) && value->valuedouble == (double)value->valueint;
        config->of[i] = value->valueint;
        known++;
    }
    usable = usable && known > 0 && known == cJSON_GetArraySize(object);
    cJSON_Delete(object);
    return usable;
}

short_text config_print(const family *family, const config *config) {
    short_text result = {""};
    for (int i = 0; family->parameters[i].name; i++)
        text_append(result.text, sizeof result.text, "%s%s=%" PRId32, i ? " " : "",
                    family->parameters[i].name, config->of[i]);
    return result;
}
