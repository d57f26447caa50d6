#include "formats/safetensors/reader.h"

#include "base/encoding.h"
#include "base/json.h"
#include "base/numbers.h"
#include "core/dtype.h"
#include <inttypes.h>
#include <math.h>

static vkern_status read_integers(const cJSON *entry, const char *name, int capacity,
                                  int64_t *values, int *count) {
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(entry, name), *item = NULL;
    if (!cJSON_IsArray(list))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" %s", name,
                    list ? "must be a list" : "is missing");
    *count = 0;
    cJSON_ArrayForEach(item, list) {
        const double number = cJSON_GetNumberValue(item); /* exact only below 2^53 */
        if (!(number >= 0 && number < 0x1p53) || number != floor(number))
            return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" must hold whole numbers from 0 to 2^53 - 1",
                        name);
        if (*count < capacity)
            values[*count] = (int64_t)number;
        ++*count;
    }
    return VKERN_OK;
}

tensor *tensor_file_find(const tensor_file *from, const char *name) {
    const size_t *position = table_find(&from->positions, name, strlen(name));
    return position ? &from->tensors.items[*position] : NULL;
}

static vkern_status list_tensor(tensor_file *from, const cJSON *entry) {
    const char *name = entry->string;
    int64_t offsets[2] = {0};
    int count = 0;
    if (tensor_file_find(from, name))
        return FAIL(VKERN_ERROR_ARGUMENT, "the header names it twice");
    TRY(read_integers(entry, "data_offsets", 2, offsets, &count));
    if (count != 2 || offsets[0] > offsets[1])
        return FAIL(VKERN_ERROR_ARGUMENT, "\"data_offsets\" must be a start and an end, in order");
    if (offsets[1] > from->data_bytes)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "it ends %" PRId64 " bytes past the end of the file, which may be truncated",
                    offsets[1] - from->data_bytes);
    const tensor made = {.name = name, .entry = entry, .begin = offsets[0], .end = offsets[1]};
    const size_t position = from->tensors.count;
    TRY(LIST_APPEND(&from->tensors, made));
    return table_insert(&from->positions, name, strlen(name), &position, sizeof position)
               ? VKERN_OK
               : FAIL_HOST_MEMORY();
}

static vkern_status check_metadata(const cJSON *metadata) {
    const cJSON *item = NULL;
    bool is_valid = cJSON_IsObject(metadata) || cJSON_IsNull(metadata);
    cJSON_ArrayForEach(item, metadata) {
        is_valid = is_valid && cJSON_IsString(item);
    }
    return is_valid ? VKERN_OK
                    : FAIL(VKERN_ERROR_ARGUMENT, "\"" METADATA "\" must map names to texts");
}

static int compare_places(const void *first, const void *second) {
    const tensor *a = first, *b = second;
    const int64_t difference = a->begin != b->begin ? a->begin - b->begin : a->end - b->end;
    return (difference > 0) - (difference < 0);
}

static vkern_status fail_on_gap(int64_t begin, int64_t end) {
    return FAIL(VKERN_ERROR_ARGUMENT,
                "%" PRId64 " bytes at offset %" PRId64 " of the data belong to no tensor",
                end - begin, begin);
}

static vkern_status check_adjacent(const tensor *sorted, size_t count, int64_t data_bytes) {
    int64_t end = 0;
    for (size_t i = 0; i < count; end = sorted[i++].end) {
        if (i > 0 && sorted[i].begin < end)
            return FAIL(VKERN_ERROR_ARGUMENT, "tensors \"%.200s\" and \"%.200s\" overlap",
                        sorted[i - 1].name, sorted[i].name);
        if (sorted[i].begin > end)
            return fail_on_gap(end, sorted[i].begin);
    }
    return end == data_bytes ? VKERN_OK : fail_on_gap(end, data_bytes);
}

/* Each byte of the data must belong to exactly one tensor. */
static vkern_status check_places(const tensor_file *from) {
    const size_t count = from->tensors.count;
    tensor *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < count; i++)
        sorted[i] = from->tensors.items[i];
    qsort(sorted, count, sizeof *sorted, compare_places);
    const vkern_status status = check_adjacent(sorted, count, from->data_bytes);
    free(sorted);
    return status;
}

/* cJSON ends a text at \u0000, and at an escape with bad digits, which would change a name. */
static bool has_zero_escape(const char *text) {
    for (const char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (at[1] == 'u' &&
            (strspn(at + 2, "0123456789abcdefABCDEF") < 4 || strncmp(at + 2, "0000", 4) == 0))
            return true;
    return false;
}

static vkern_status parse_header(tensor_file *from, const char *text, size_t length) {
    if (strlen(text) != length || !text_is_utf8(text))
        return FAIL(VKERN_ERROR_ARGUMENT, "the header is not text in UTF-8");
    if (has_zero_escape(text))
        return FAIL(VKERN_ERROR_ARGUMENT, "the header has a \\u escape that is malformed or zero");
    TRY(error_in("the header", json_parse(text, &from->header)));
    if (!cJSON_IsObject(from->header))
        return FAIL(VKERN_ERROR_ARGUMENT, "the header must be a JSON object");
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, from->header) {
        TRY(strcmp(entry->string, METADATA) == 0
                ? check_metadata(entry)
                : error_in_tensor(entry->string, list_tensor(from, entry)));
    }
    return check_places(from);
}

static vkern_status check_header_length(uint64_t length, int64_t file_bytes) {
    if (length > MAX_HEADER_BYTES)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "it is no safetensors file: its header would take %" PRIu64
                    " bytes, and the limit is %d",
                    length, MAX_HEADER_BYTES);
    if (LENGTH_BYTES + (int64_t)length > file_bytes)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "it is truncated: its %" PRId64 " bytes end in the header", file_bytes);
    return VKERN_OK;
}

vkern_status tensor_file_open(tensor_file *from, const char *path) {
    int64_t file_bytes = 0;
    uint64_t length = 0;
    TRY(os_open_file(path, &from->file, &file_bytes));
    if (file_bytes >= LENGTH_BYTES)
        TRY(os_read_at(&from->file, 0, &length, LENGTH_BYTES));
    TRY(error_in(path, check_header_length(length, file_bytes)));
    from->data_offset = LENGTH_BYTES + (int64_t)length;
    from->data_bytes = file_bytes - from->data_offset;

    char *text = NULL;
    TRY(allocate_bytes((int64_t)length, &text));
    vkern_status status = os_read_at(&from->file, LENGTH_BYTES, text, length);
    if (status == VKERN_OK)
        status = error_in(path, parse_header(from, text, length));
    free(text);
    return status;
}

void tensor_file_close(tensor_file *from) {
    os_close_file(&from->file);
    cJSON_Delete(from->header);
    table_clear(&from->positions, NULL, NULL);
    free(from->tensors.items);
}

static vkern_status read_type(const cJSON *entry, vkern_dtype *dtype) {
    const char *name = NULL;
    TRY(json_text(entry, "dtype", &name));
    for (size_t i = 0; i < COUNT_OF(type_names); i++)
        if (type_names[i] && strcmp(type_names[i], name) == 0) {
            *dtype = (vkern_dtype)i;
            return VKERN_OK;
        }
    return FAIL(VKERN_ERROR_DTYPE, "vkern has no type %.32s", name);
}

vkern_status tensor_describe(tensor *needed) {
    int64_t lengths[VKERN_MAX_DIMS] = {0};
    int ndim = 0;
    TRY(read_type(needed->entry, &needed->dtype));
    TRY(read_integers(needed->entry, "shape", VKERN_MAX_DIMS, lengths, &ndim));
    if (ndim > VKERN_MAX_DIMS)
        return FAIL(VKERN_ERROR_LIMIT, "it has %d axes, and an array has at most %d", ndim,
                    VKERN_MAX_DIMS);
    TRY(shape_check_size(needed->dtype, ndim, lengths));
    needed->shape = layout_dense(ndim, lengths);
    const int64_t bytes = layout_count(&needed->shape) * dtype_bytes(needed->dtype);
    if (bytes != tensor_bytes(needed))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "shape %s in %s takes %" PRId64 " bytes, and its offsets span %" PRId64,
                    text_of_shape(&needed->shape).text, type_names[needed->dtype], bytes,
                    tensor_bytes(needed));
    return VKERN_OK;
}

vkern_status tensor_read(const tensor_file *from, const tensor *stored, char *data) {
    return os_read_at(&from->file, from->data_offset + stored->begin, data,
                      (size_t)tensor_bytes(stored));
}
