#include "select/config.h"

#include "base/json.h"
#include "base/numbers.h"
#include "select/family.h"
#include <inttypes.h>

static int place_of(const parameter *of, int32_t value) {
    for (int i = 0; i < of->count; i++)
        if (of->values[i] == value)
            return i;
    return -1;
}

static bool applies(const parameter *of, const config *config) {
    const uint32_t algorithm = (uint32_t)config->of[0];
    return of->algorithms == 0 || (algorithm < 32 && (of->algorithms >> algorithm & 1));
}

static bool is_written(const parameter *of, const config *config, int place) {
    return applies(of, config) && !(of->is_optional && config->of[place] == 0);
}

bool config_is_valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const family *family = problem->family;
    for (int i = 0; family->parameters[i].name; i++) {
        const parameter *each = &family->parameters[i];
        if (applies(each, config) ? place_of(each, config->of[i]) < 0 : config->of[i] != 0)
            return false;
    }
    return family->valid(gpu, problem, config);
}

int config_distance(const config *a, const config *b) {
    int differences = 0;
    for (int i = 0; i < CONFIG_MAX_PARAMETERS; i++)
        differences += a->of[i] != b->of[i];
    return differences;
}

static config starting_with(const family *family, int32_t first_value) {
    config result = {{first_value}};
    for (int i = 1; family->parameters[i].name; i++)
        if (applies(&family->parameters[i], &result))
            result.of[i] = family->parameters[i].values[0];
    return result;
}

/* Counts up in the parameters from `first` to before `end`. False when all have gone round. */
static bool advance(const gpu_info *gpu, const family *family, int first, int end, config *config) {
    for (int i = first; i < end; i++) {
        const parameter *digit = &family->parameters[i];
        if (!applies(digit, config))
            continue;
        int next = place_of(digit, config->of[i]) + 1;
        while (next < digit->count && digit->is_offered &&
               !digit->is_offered(gpu, digit->values[next]))
            next++;
        config->of[i] = digit->values[next < digit->count ? next : 0];
        if (next < digit->count)
            return true;
    }
    return false;
}

vkern_status config_for_each(const gpu_info *gpu, const problem *problem, config_kind kind,
                             vkern_status (*visit)(void *context, const config *config),
                             void *context) {
    const family *family = problem->family;
    const bool all = kind == CONFIGS_VALID;
    const int count = family_parameter_count(family);
    const int first_free = count - family->free_parameters;
    for (int first = 0; first < family->parameters[0].count; first++) {
        config each = starting_with(family, family->parameters[0].values[first]);
        do {
            if (!family->valid(gpu, problem, &each) ||
                !(all || family->promising(gpu, problem, &each)))
                continue;
            do
                if (all || first_free == count ||
                    family->free_values_promising(gpu, problem, &each))
                    TRY(visit(context, &each));
            while (advance(gpu, family, first_free, count, &each));
        } while (advance(gpu, family, 1, first_free, &each));
    }
    return VKERN_OK;
}

cJSON *config_to_json(const family *family, const config *config) {
    cJSON *object = cJSON_CreateObject();
    for (int i = 0; object && family->parameters[i].name; i++)
        if (is_written(&family->parameters[i], config, i) &&
            !cJSON_AddNumberToObject(object, family->parameters[i].name, config->of[i])) {
            cJSON_Delete(object);
            return NULL;
        }
    return object;
}

/* The names are identifiers, and need no escapes. */
config_json config_print_json(const family *family, const config *config) {
    config_json json = {"{"};
    for (int i = 0; family->parameters[i].name; i++)
        if (is_written(&family->parameters[i], config, i))
            text_append(json.text, sizeof json.text, "%s\"%s\":%" PRId32, i ? "," : "",
                        family->parameters[i].name, config->of[i]);
    text_append(json.text, sizeof json.text, "}");
    return json;
}

vkern_status config_read_json(const family *family, const char *json, config *config) {
    cJSON *object = NULL;
    TRY(json_parse(json, &object));
    bool usable = cJSON_IsObject(object);
    int known = 0;
    *config = starting_with(family, family->parameters[0].values[0]);
    for (int i = 0; usable && family->parameters[i].name; i++) {
        const cJSON *value = cJSON_GetObjectItemCaseSensitive(object, family->parameters[i].name);
        if (!value)
            continue;
        usable = cJSON_IsNumber(value) && value->valuedouble == (double)value->valueint;
        if (i == 0)
            *config = starting_with(family, value->valueint);
        config->of[i] = value->valueint;
        known++;
    }
    usable = usable && known > 0 && known == cJSON_GetArraySize(object);
    cJSON_Delete(object);
    return usable ? VKERN_OK : FAIL(VKERN_ERROR_ARGUMENT, "it is no variant of %s", family->name);
}

problem_text config_print(const family *family, const config *config) {
    problem_text result = {""};
    for (int i = 0; family->parameters[i].name; i++)
        if (is_written(&family->parameters[i], config, i))
            text_append(result.text, sizeof result.text, "%s%s=%" PRId32, i ? " " : "",
                        family->parameters[i].name, config->of[i]);
    return result;
}
