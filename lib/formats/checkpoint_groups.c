/* An optimizer's groups in its checkpoint. The tensor "groups" has a row of settings for each, and
 * the metadata the group of each weight that is in one, as in "group.0.bias". */
#include "formats/checkpoint_groups.h"

#include "base/json.h"

#define GROUPS "groups"

/* The fields of vkern_group_options from learning_rate to weight_decay. */
enum { SETTINGS = 7, ROW_BYTES = SETTINGS * sizeof(double) };

static char *settings_in(const vkern_group_options *group) {
    return (char *)group + offsetof(vkern_group_options, learning_rate);
}

static char *key_of_group(const vkern_optimizer *optimizer, size_t weight) {
    return text_format("group.%s", vkern_weights_name(optimizer->weights, weight));
}

static bool describe_members(const vkern_optimizer *optimizer, cJSON *metadata) {
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < vkern_weights_count(optimizer->weights); i++) {
        if (!optimizer->trainees[i] || !optimizer->trainees[i]->group)
            continue;
        char *key = key_of_group(optimizer, i);
        char *number = text_format("%zu", optimizer->trainees[i]->group - 1);
        is_whole = key && number && JSON_STRING(metadata, key, number);
        free(key);
        free(number);
    }
    return is_whole;
}

vkern_status groups_describe(const vkern_optimizer *optimizer, vkern_weights *tensors,
                             cJSON *metadata) {
    const size_t count = optimizer->groups.count;
    if (count == 0)
        return VKERN_OK;
    char *rows = describe_members(optimizer, metadata) ? malloc(count * ROW_BYTES) : NULL;
    if (!rows)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < count; i++)
        memcpy(rows + i * ROW_BYTES, settings_in(&optimizer->groups.items[i]), ROW_BYTES);
    vkern_array *table = NULL;
    vkern_status status = vkern_array_from_host(optimizer->device, VKERN_F64, 2,
                                                (size_t[]){count, SETTINGS}, rows, &table);
    free(rows);
    if (status == VKERN_OK)
        status = vkern_weights_add(tensors, GROUPS, table);
    vkern_array_release(table);
    return status;
}

static vkern_status read_settings(const tensor_file *from, tensor *stored, group_list *groups) {
    TRY(tensor_describe(stored));
    if (stored->dtype != VKERN_F64 || stored->shape.ndim != 2 || stored->shape.shape[1] != SETTINGS)
        return FAIL(VKERN_ERROR_ARGUMENT, "it must be rows of %d settings in f64", SETTINGS);
    char *rows = NULL;
    TRY(allocate_bytes(tensor_bytes(stored), &rows));
    vkern_status status = tensor_read(from, stored, rows);
    for (int64_t i = 0; i < stored->shape.shape[0] && status == VKERN_OK; i++) {
        vkern_group_options group = VKERN_GROUP_OPTIONS_INIT;
        memcpy(settings_in(&group), rows + i * ROW_BYTES, ROW_BYTES);
        status = group_check(&group);
        if (status == VKERN_OK)
            status = LIST_APPEND(groups, group);
    }
    free(rows);
    return status;
}

vkern_status groups_read(const tensor_file *from, group_list *groups) {
    tensor *stored = tensor_file_find(from, GROUPS);
    return stored ? error_in_tensor(GROUPS, read_settings(from, stored, groups)) : VKERN_OK;
}

vkern_status groups_read_member(const vkern_optimizer *optimizer, size_t weight,
                                const cJSON *metadata, const group_list *groups, size_t *group) {
    char *key = key_of_group(optimizer, weight);
    if (!key)
        return FAIL_HOST_MEMORY();
    const char *digits = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(metadata, key));
    free(key);
    int64_t number = -1;
    if (digits && !(text_to_integer(digits, &number) && (uint64_t)number < groups->count))
        return FAIL(VKERN_ERROR_ARGUMENT, "its group is \"%.32s\", and the checkpoint has %zu",
                    digits, groups->count);
    *group = (size_t)(number + 1);
    return VKERN_OK;
}
