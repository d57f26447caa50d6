/* A configuration says how to compute a problem: one value for each parameter of its family. */
#ifndef KERNEL_CONFIG_H
#define KERNEL_CONFIG_H

#include "gpu/info.h"
#include "kernel/problem.h"
#include <cJSON.h>

enum { CONFIG_MAX_PARAMETERS = 16, PARAMETER_MAX_VALUES = 12 };

typedef struct parameter {
    const char *name;
    int count;
    /* A stored configuration that predates the parameter takes the first. */
    int32_t values[PARAMETER_MAX_VALUES];
} parameter;

#define PARAMETER(name, ...)                                                                       \
    {                                                                                              \
        (name), sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t), {                              \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

typedef struct config {
    int32_t of[CONFIG_MAX_PARAMETERS];
} config;

/* Every value is among those allowed, and the family finds the whole valid. */
bool config_is_valid(const gpu_info *gpu, const problem *problem, const config *config);

/* In how many parameters they differ. */
int config_distance(const config *a, const config *b);

/* Steps through every combination of allowed values; false after the last. */
config config_first(const family *family);
bool config_next(const family *family, config *config);

/* A new JSON object, or NULL without memory. */
cJSON *config_to_json(const family *family, const config *config);

/* False unless the text is an object of known parameters with whole values. */
bool config_from_json(const family *family, const char *json, config *config);

/* Such as "workgroup=256 vector=4". */
short_text config_print(const family *family, const config *config);

#endif
