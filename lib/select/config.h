/* A configuration says how to compute a problem: one value for each parameter of its family. */
#ifndef SELECT_CONFIG_H
#define SELECT_CONFIG_H

#include "gpu/info.h"
#include "select/problem.h"
#include <cJSON.h>

enum { CONFIG_MAX_PARAMETERS = 26, PARAMETER_MAX_VALUES = 64 };

typedef struct parameter {
    const char *name;
    int count;
    /* A stored configuration that predates the parameter takes the first. */
    int32_t values[PARAMETER_MAX_VALUES];
    /* Where the family's first parameter is the algorithm: a bit for each of its values under
     * which this one applies. Under the others it is 0, and is neither printed nor stored. */
    uint32_t algorithms;
    bool is_optional; /* Its first value is 0, which is neither printed nor stored. */
    /* May be NULL. It spares listing the values that are never valid on a device. */
    bool (*is_offered)(const gpu_info *gpu, int32_t value);
} parameter;

#define PARAMETER_VALUES(...)                                                                      \
    .count = sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t), .values = {__VA_ARGS__}
#define PARAMETER_OF(mask, text, ...)                                                              \
    { .name = (text), PARAMETER_VALUES(__VA_ARGS__), .algorithms = (mask) }
#define PARAMETER(text, ...) PARAMETER_OF(0, text, __VA_ARGS__)

#define SWITCH_OF(mask, text)                                                                      \
    { .name = (text), PARAMETER_VALUES(0, 1), .algorithms = (mask), .is_optional = true }

/* The size of subgroup that a pipeline requires. */
#define SUBGROUP_PARAMETER                                                                         \
    {                                                                                              \
        .name = "subgroup", PARAMETER_VALUES(0, 4, 8, 16, 32, 64, 128), .is_optional = true,       \
        .is_offered = gpu_offers_subgroups                                                         \
    }

typedef struct config {
    int32_t of[CONFIG_MAX_PARAMETERS];
} config;

/* Every value is among those allowed, and the family finds the whole valid. */
bool config_is_valid(const gpu_info *gpu, const problem *problem, const config *config);

/* In how many parameters they differ. */
int config_distance(const config *a, const config *b);

typedef enum config_kind { CONFIGS_VALID, CONFIGS_PROMISING } config_kind;

/* Visits every configuration of that kind, until a visit fails. */
vkern_status config_for_each(const gpu_info *gpu, const problem *problem, config_kind kind,
                             vkern_status (*visit)(void *context, const config *config),
                             void *context);

/* A new JSON object, or NULL without memory. */
cJSON *config_to_json(const family *family, const config *config);

typedef struct config_json {
    char text[1024];
} config_json;

/* The same as it is stored. It needs no memory, so no lack of that can hide a stored fault. */
config_json config_print_json(const family *family, const config *config);

/* It fails unless the text is an object of known parameters with whole values. */
vkern_status config_read_json(const family *family, const char *json, config *config);

/* Such as "workgroup=256 vector=4". */
problem_text config_print(const family *family, const config *config);

#endif
