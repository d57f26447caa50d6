#include "formats/weights.h"

#include "base/json.h"
#include "base/numbers.h"
#include "formats/safetensors/format.h"
#include "graph/array.h"
#include "os/file.h"
#include <inttypes.h>

typedef struct saving {
    const vkern_weights *weights;
    char *header;
} saving;

static vkern_status check_savable(const char *name, vkern_dtype dtype) {
    if (strcmp(name, METADATA) == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "safetensors reserves this name");
    if (dtype >= COUNT_OF(type_names) || !type_names[dtype])
        return FAIL(VKERN_ERROR_DTYPE, "safetensors has no type %s", vkern_dtype_name(dtype));
    return VKERN_OK;
}

/* As digits, since cJSON would print them by way of doubles and the locale. */
static bool add_integers(cJSON *object, const char *name, const int64_t *values, int count) {
    cJSON *list = cJSON_AddArrayToObject(object, name);
    for (int i = 0; list && i < count; i++) {
        char digits[24] = "";
        text_append(digits, sizeof digits, "%" PRId64, values[i]);
        if (!cJSON_AddItemToArray(list, cJSON_CreateRaw(digits)))
            return false;
    }
    return list != NULL;
}

/* The header keeps the set's order. The data go from the widest type to the narrowest, so that
 * readers who map the file find every element aligned. */
static vkern_status add_entries(const vkern_weights *weights, cJSON *header) {
    int64_t next_offsets[WIDEST_ELEMENT + 1] = {0}; /* by the width of an element */
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const char *name = vkern_weights_name(weights, i);
        const vkern_array *elements = vkern_weights_array(weights, i);
        TRY(error_in_tensor(name, check_savable(name, elements->dtype)));
        for (int64_t width = 1; width < dtype_bytes(elements->dtype); width *= 2)
            next_offsets[width] += array_bytes(elements);
    }
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const vkern_array *elements = vkern_weights_array(weights, i);
        int64_t *next = &next_offsets[dtype_bytes(elements->dtype)];
        const int64_t offsets[] = {*next, *next + array_bytes(elements)};
        *next = offsets[1];
        cJSON *entry = cJSON_AddObjectToObject(header, vkern_weights_name(weights, i));
        if (!JSON_STRING(entry, "dtype", type_names[elements->dtype]) ||
            !add_integers(entry, "shape", elements->layout.shape, elements->layout.ndim) ||
            !add_integers(entry, "data_offsets", offsets, 2))
            return FAIL_HOST_MEMORY();
    }
    return VKERN_OK;
}

static vkern_status print_header(saving *job, const cJSON *metadata) {
    cJSON *header = cJSON_CreateObject();
    const vkern_status status =
        !metadata || (header &&
                      cJSON_AddItemToObjectCS(header, METADATA, cJSON_Duplicate(metadata, true)))
            ? add_entries(job->weights, header)
            : FAIL_HOST_MEMORY();
    job->header = status == VKERN_OK ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    TRY(status);
    if (!job->header)
        return FAIL_HOST_MEMORY();
    if (strlen(job->header) > MAX_HEADER_BYTES)
        return FAIL(VKERN_ERROR_LIMIT, "the header would be past the limit of %d bytes",
                    MAX_HEADER_BYTES);
    return VKERN_OK;
}

static vkern_status write_array(const os_file *file, const vkern_array *array) {
    const int64_t bytes = array_bytes(array);
    char *data = NULL;
    TRY(allocate_bytes(bytes, &data));
    vkern_status status = vkern_array_read(array, data, (size_t)bytes);
    if (array->dtype == VKERN_BOOL) /* Other readers take only 1 for true. */
        for (int64_t i = 0; i < bytes; i++)
            data[i] = (char)(data[i] != 0);
    if (status == VKERN_OK)
        status = os_write(file, data, (size_t)bytes);
    free(data);
    return status;
}

static vkern_status write_file(const os_file *file, const void *context) {
    const saving *job = context;
    const size_t length = strlen(job->header);
    const uint64_t padded = (uint64_t)round_up((int64_t)length, WIDEST_ELEMENT);
    TRY(os_write(file, &padded, LENGTH_BYTES));
    TRY(os_write(file, job->header, length));
    TRY(os_write(file, "        ", padded - length));
    for (int64_t width = WIDEST_ELEMENT; width > 0; width /= 2)
        for (size_t i = 0; i < vkern_weights_count(job->weights); i++) {
            const vkern_array *array = vkern_weights_array(job->weights, i);
            if (dtype_bytes(array->dtype) == width)
                TRY(write_array(file, array));
        }
    return VKERN_OK;
}

vkern_status weights_write(const vkern_weights *weights, const cJSON *metadata, const char *path) {
    saving job = {.weights = weights};
    vkern_status status = print_header(&job, metadata);
    if (status == VKERN_OK)
        status = os_replace_file_durably(path, write_file, &job);
    cJSON_free(job.header);
    return status;
}

vkern_status vkern_weights_save(const vkern_weights *weights, const char *path) {
    REQUIRE_ARGUMENT(weights);
    REQUIRE_ARGUMENT(path);
    vkern_optimizer *owner = *weights_owner_of(weights);
    return error_in(__func__,
                    owner ? checkpoint_save(owner, path) : weights_write(weights, NULL, path));
}
