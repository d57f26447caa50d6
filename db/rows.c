#include "db/rows.h"

#include "base/json.h"
#include "base/numbers.h"
#include <inttypes.h>
#include <stdio.h>

const char *const db_verdict_names[VERDICT_COUNT] = {
    [VERDICT_RIGHT] = "right",     [VERDICT_WRONG] = "wrong",     [VERDICT_FAILED] = "failed",
    [VERDICT_CRASHED] = "crashed", [VERDICT_HUNG] = "hung",       [VERDICT_LOST] = "lost",
    [VERDICT_STOPPED] = "stopped", [VERDICT_SUSPECT] = "suspect", [VERDICT_SPILLS] = "spills"};

db_verdict db_verdict_named(const char *name) {
    for (int i = 0; i < VERDICT_COUNT; i++)
        if (strcmp(name, db_verdict_names[i]) == 0)
            return (db_verdict)i;
    return VERDICT_FAILED;
}

db_kinship db_kinship_of(const db_device *stored, const gpu_info *gpu) {
    if (stored->vendor_id != gpu->facts.vendor_id || stored->model_id != gpu->facts.model_id ||
        strcmp(stored->name, gpu->facts.name) != 0)
        return KIN_STRANGER;
    return strcmp(stored->driver, gpu->facts.driver) == 0 &&
                   strcmp(stored->features, gpu_feature_names(gpu->features).text) == 0
               ? KIN_SAME_DRIVER
               : KIN_SAME_MODEL;
}

bool db_same_device(const db_device *a, const db_device *b) {
    return a->vendor_id == b->vendor_id && a->model_id == b->model_id &&
           strcmp(a->name, b->name) == 0 && strcmp(a->driver, b->driver) == 0 &&
           strcmp(a->features, b->features) == 0;
}

short_text db_hash_text(uint64_t shader_hash) {
    short_text result;
    snprintf(result.text, sizeof result.text, "%016" PRIx64, shader_hash);
    return result;
}

#define LIMIT(field, least)                                                                        \
    { #field, offsetof(gpu_info, field), (least) }

static const struct {
    const char *name;
    size_t offset; /* of an int32_t */
    int32_t least; /* If this is negative, it is 0 in what older releases stored. */
} counts[] = {LIMIT(processors, 1),
              LIMIT(subgroup_size, 1),
              LIMIT(max_invocations, 128),
              LIMIT(max_shared_bytes, 16384),
              LIMIT(max_groups_per_axis, 65535),
              LIMIT(loop_limit, 0),
              LIMIT(min_subgroup_size, -1),
              LIMIT(max_subgroup_size, -1),
              LIMIT(max_subgroups, -1),
              LIMIT(registers, -1),
              LIMIT(multiplications_per_byte, -1)};

static bool add_limits(cJSON *object, const gpu_info *gpu) {
    bool complete =
        cJSON_AddNumberToObject(object, "kind", gpu->facts.kind) &&
        cJSON_AddNumberToObject(object, "max_array_bytes", (double)gpu->facts.max_array_bytes);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        complete &= cJSON_AddNumberToObject(
                        object, counts[i].name,
                        *(const int32_t *)((const char *)gpu + counts[i].offset)) != NULL;
    cJSON *shapes = cJSON_AddArrayToObject(object, "matrix_shapes");
    for (int i = 0; shapes && i < gpu->matrix_shape_count; i++) {
        const gpu_matrix_shape *shape = &gpu->matrix_shapes[i];
        complete &= cJSON_AddItemToArray(shapes, cJSON_CreateString(gpu_shape_text(shape).text));
    }
    return complete && shapes;
}

vkern_status db_identity_of(const gpu_info *gpu, db_identity *identity) {
    identity->features = gpu_feature_names(gpu->features);
    identity->device = (db_device){gpu->facts.vendor_id, gpu->facts.model_id,     gpu->facts.name,
                                   gpu->facts.driver,    identity->features.text, identity->limits};
    cJSON *object = cJSON_CreateObject();
    const bool complete =
        add_limits(object, gpu) &&
        cJSON_PrintPreallocated(object, identity->limits, sizeof identity->limits, false);
    cJSON_Delete(object);
    return complete ? VKERN_OK : FAIL_HOST_MEMORY();
}

static bool read_number(const cJSON *object, const char *name, double least, double most,
                        double *number) {
    *number = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, name));
    return *number >= least && *number <= most;
}

static bool read_limits(const cJSON *object, gpu_info *gpu) {
    double number = 0;
    if (!read_number(object, "kind", VKERN_DEVICE_OTHER, VKERN_DEVICE_SOFTWARE, &number))
        return false;
    gpu->facts.kind = (vkern_device_kind)number;
    if (!read_number(object, "max_array_bytes", 1, 0x1p60, &number))
        return false;
    gpu->facts.max_array_bytes = (uint64_t)number;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const bool is_sound =
            read_number(object, counts[i].name, MAX(counts[i].least, 0), INT32_MAX, &number);
        if (!is_sound && counts[i].least >= 0)
            return false;
        *(int32_t *)((char *)gpu + counts[i].offset) = is_sound ? (int32_t)number : 0;
    }
    const cJSON *shape = NULL;
    cJSON_ArrayForEach(shape, cJSON_GetObjectItemCaseSensitive(object, "matrix_shapes")) {
        if (cJSON_IsString(shape) && gpu->matrix_shape_count < GPU_MAX_MATRIX_SHAPES)
            gpu->matrix_shape_count +=
                gpu_shape_read(shape->valuestring, &gpu->matrix_shapes[gpu->matrix_shape_count]);
    }
    /* Vulkan has no subgroups beyond 128, and a cap on loops must leave room for a tile. */
    return gpu->subgroup_size <= 128 && (gpu->loop_limit == 0 || gpu->loop_limit >= 65535);
}

vkern_status db_read_limits(const db_device *stored, gpu_info *gpu) {
    *gpu = (gpu_info){.facts.vendor_id = (uint32_t)stored->vendor_id,
                      .features = gpu_features_named(stored->features) | GPU_FULL_SUBGROUPS |
                                  GPU_SUBGROUP_CONTROL,
                      .subgroup_operations = UINT32_MAX};
    cJSON *object = NULL;
    TRY(json_parse(stored->limits, &object));
    const bool is_sound = read_limits(object, gpu);
    cJSON_Delete(object);
    return is_sound ? VKERN_OK : FAIL(VKERN_ERROR_ARGUMENT, "the limits are missing or absurd");
}
