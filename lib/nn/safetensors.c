/* The safetensors format: 8 bytes that give the header's length, the header in JSON, and then the
 * tensors' elements, row-major and without gaps. */
#include <vkern/map.h>
#include <vkern/weights.h>

#include "array/array.h"
#include "base/encoding.h"
#include "base/json.h"
#include "base/list.h"
#include "base/numbers.h"
#include "base/table.h"
#include "os/file.h"
#include <inttypes.h>
#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

#define METADATA "__metadata__"

enum {
    LENGTH_BYTES = sizeof(uint64_t),
    MAX_HEADER_BYTES = 100000000, /* the format's own limit */
    WIDEST_ELEMENT = 8
};

static const char *const type_names[] = {
    [VKERN_BOOL] = "BOOL", [VKERN_I32] = "I32", [VKERN_U32] = "U32",
    [VKERN_I64] = "I64",   [VKERN_F16] = "F16", [VKERN_BF16] = "BF16",
    [VKERN_F32] = "F32",   [VKERN_F64] = "F64", [VKERN_C64] = "C64",
};

static vkern_status error_in_tensor(const char *name, vkern_status status) {
    if (status != VKERN_OK)
        error_set("tensor \"%.200s\": %s", name, vkern_last_error());
    return status;
}

/* Never empty, so that NULL means only failure. */
static vkern_status allocate(int64_t bytes, char **data) {
    *data = calloc((size_t)bytes + 1, 1);
    return *data ? VKERN_OK : FAIL_HOST_MEMORY();
}

/* ---- Saving ---- */

typedef struct saving {
    const vkern_weights *weights;
    char *header;
} saving;

static vkern_status check_savable(const char *name, vkern_dtype dtype) {
    if (strcmp(name, METADATA) == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "safetensors reserves this name");
    if (dtype >= COUNT_OF(type_names))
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
        const view *elements = &vkern_weights_array(weights, i)->view;
        TRY(error_in_tensor(name, check_savable(name, elements->dtype)));
        for (int64_t width = 1; width < dtype_bytes(elements->dtype); width *= 2)
            next_offsets[width] += view_bytes(elements);
    }
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const view *elements = &vkern_weights_array(weights, i)->view;
        int64_t *next = &next_offsets[dtype_bytes(elements->dtype)];
        const int64_t offsets[] = {*next, *next + view_bytes(elements)};
        *next = offsets[1];
        cJSON *entry = cJSON_AddObjectToObject(header, vkern_weights_name(weights, i));
        if (!JSON_STRING(entry, "dtype", type_names[elements->dtype]) ||
            !add_integers(entry, "shape", elements->layout.shape, elements->layout.ndim) ||
            !add_integers(entry, "data_offsets", offsets, 2))
            return FAIL_HOST_MEMORY();
    }
    return VKERN_OK;
}

static vkern_status print_header(saving *job) {
    cJSON *header = cJSON_CreateObject();
    const vkern_status status = add_entries(job->weights, header);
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
    const int64_t bytes = view_bytes(&array->view);
    char *data = NULL;
    TRY(allocate(bytes, &data));
    vkern_status status = vkern_array_read(array, data, (size_t)bytes);
    if (array->view.dtype == VKERN_BOOL) /* Other readers take only 1 for true. */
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
            if (dtype_bytes(array->view.dtype) == width)
                TRY(write_array(file, array));
        }
    return VKERN_OK;
}

vkern_status vkern_weights_save(const vkern_weights *weights, const char *path) {
    REQUIRE_ARGUMENT(weights);
    REQUIRE_ARGUMENT(path);
    saving job = {.weights = weights};
    vkern_status status = print_header(&job);
    if (status == VKERN_OK)
        status = os_replace_file_durably(path, write_file, &job);
    cJSON_free(job.header);
    return error_in(__func__, status);
}

/* ---- The header of a file ---- */

typedef struct tensor {
    const char *name;
    const cJSON *entry;
    int64_t begin, end; /* from the start of the data */
    /* These two are read only of a tensor that is needed. */
    vkern_dtype dtype;
    layout shape;
} tensor;

/* All zeros is a closed one. */
typedef struct reader {
    os_file file;
    int64_t data_offset, data_bytes;
    cJSON *header;
    LIST_OF(tensor) tensors;
    table positions; /* by name */
} reader;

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

static tensor *find_tensor(const reader *from, const char *name) {
    const size_t *position = table_find(&from->positions, name, strlen(name));
    return position ? &from->tensors.items[*position] : NULL;
}

static vkern_status list_tensor(reader *from, const cJSON *entry) {
    const char *name = entry->string;
    int64_t offsets[2] = {0};
    int count = 0;
    if (find_tensor(from, name))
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
static vkern_status check_places(const reader *from) {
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

static vkern_status parse_header(reader *from, const char *text, size_t length) {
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

/* The caller closes the reader, even after a failure. */
static vkern_status reader_open(reader *from, const char *path) {
    int64_t file_bytes = 0;
    uint64_t length = 0;
    TRY(os_open_file(path, &from->file, &file_bytes));
    if (file_bytes >= LENGTH_BYTES)
        TRY(os_read_at(&from->file, 0, &length, LENGTH_BYTES));
    TRY(error_in(path, check_header_length(length, file_bytes)));
    from->data_offset = LENGTH_BYTES + (int64_t)length;
    from->data_bytes = file_bytes - from->data_offset;

    char *text = NULL;
    TRY(allocate((int64_t)length, &text));
    vkern_status status = os_read_at(&from->file, LENGTH_BYTES, text, length);
    if (status == VKERN_OK)
        status = error_in(path, parse_header(from, text, length));
    free(text);
    return status;
}

static void reader_close(reader *from) {
    os_close_file(&from->file);
    cJSON_Delete(from->header);
    table_clear(&from->positions, NULL, NULL);
    free(from->tensors.items);
}

/* ---- The tensors of a file ---- */

static int64_t tensor_bytes(const tensor *of) {
    return of->end - of->begin;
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

static vkern_status describe(tensor *needed) {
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

static vkern_status read_elements(const reader *from, const tensor *stored, char *data) {
    return os_read_at(&from->file, from->data_offset + stored->begin, data,
                      (size_t)tensor_bytes(stored));
}

/* The caller releases *array, even after a failure. */
static vkern_status upload(vkern_device *device, const tensor *stored, const char *data,
                           vkern_array **array) {
    TRY(array_allocate(device, stored->dtype, &stored->shape, array));
    return vkern_array_write(*array, data, (size_t)tensor_bytes(stored));
}

/* ---- Loading ---- */

static vkern_status load_tensor(const reader *from, const tensor *stored, vkern_device *device,
                                vkern_weights *weights) {
    char *data = NULL;
    vkern_array *array = NULL;
    TRY(allocate(tensor_bytes(stored), &data));
    vkern_status status = read_elements(from, stored, data);
    if (status == VKERN_OK)
        status = upload(device, stored, data, &array);
    if (status == VKERN_OK)
        status = vkern_weights_add(weights, stored->name, array);
    vkern_array_release(array);
    free(data);
    return status;
}

static vkern_status load(const reader *from, vkern_device *device, vkern_weights *weights) {
    tensor *all = from->tensors.items;
    for (size_t i = 0; i < from->tensors.count; i++)
        TRY(error_in_tensor(all[i].name, describe(&all[i])));
    for (size_t i = 0; i < from->tensors.count; i++)
        TRY(error_in_tensor(all[i].name, load_tensor(from, &all[i], device, weights)));
    return VKERN_OK;
}

vkern_status vkern_weights_load(vkern_device *device, const char *path, vkern_weights **weights) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(path);
    REQUIRE_ARGUMENT(weights);
    vkern_weights *made = NULL;
    TRY(vkern_weights_create(&made));
    reader from = {0};
    vkern_status status = reader_open(&from, path);
    if (status == VKERN_OK)
        status = error_in(path, load(&from, device, made));
    reader_close(&from);
    if (status == VKERN_OK)
        *weights = made;
    else
        vkern_weights_release(made);
    return error_in(__func__, status);
}

/* ---- Restoring ---- */

static vkern_status check_restorable(tensor *stored, const vkern_array *target) {
    if (!stored)
        return FAIL(VKERN_ERROR_ARGUMENT, "it is not in the file");
    TRY(describe(stored));
    const vkern_device *device = target->storage->device;
    const view *to = &target->view;
    if (!layout_same_shape(&stored->shape, &to->layout))
        return FAIL(VKERN_ERROR_SHAPE, "it has shape %s, and the array has shape %s",
                    text_of_shape(&stored->shape).text, text_of_shape(&to->layout).text);
    if (stored->dtype != to->dtype) {
        const bool are_floating = dtype_is_floating(stored->dtype) && dtype_is_floating(to->dtype);
        if (!are_floating || !vkern_device_supports(device, stored->dtype) ||
            !vkern_device_supports(device, to->dtype))
            return FAIL(VKERN_ERROR_DTYPE, "it has type %s, and the array has type %s; %s",
                        vkern_dtype_name(stored->dtype), vkern_dtype_name(to->dtype),
                        are_floating ? "the device has no f64" : "only floating types convert");
    }
    return array_check_output(target, device, to->dtype, &to->layout);
}

static vkern_status write_into(const tensor *stored, const char *data, vkern_array *target) {
    if (stored->dtype == target->view.dtype)
        return vkern_array_write(target, data, (size_t)tensor_bytes(stored));
    vkern_array *source = NULL;
    vkern_status status = upload(target->storage->device, stored, data, &source);
    if (status == VKERN_OK)
        status = vkern_cast(source, target->view.dtype, &target);
    vkern_array_release(source);
    return status;
}

/* Everything is read before anything is written, so that a failing disk changes nothing. It waits
 * on the host, since a device may have no room for a model twice. */
static vkern_status transfer(const reader *from, vkern_weights *weights, char *staging) {
    char *data = staging;
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const tensor *stored = find_tensor(from, vkern_weights_name(weights, i));
        TRY(read_elements(from, stored, data));
        data += tensor_bytes(stored);
    }
    data = staging;
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const tensor *stored = find_tensor(from, vkern_weights_name(weights, i));
        TRY(write_into(stored, data, vkern_weights_array(weights, i)));
        data += tensor_bytes(stored);
    }
    return VKERN_OK;
}

static vkern_status restore(const reader *from, vkern_weights *weights) {
    int64_t bytes = 0;
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const char *name = vkern_weights_name(weights, i);
        tensor *stored = find_tensor(from, name);
        TRY(error_in_tensor(name, check_restorable(stored, vkern_weights_array(weights, i))));
        bytes += tensor_bytes(stored);
    }
    char *staging = NULL;
    TRY(allocate(bytes, &staging));
    const vkern_status status = transfer(from, weights, staging);
    free(staging);
    return status;
}

vkern_status vkern_weights_restore(const char *path, vkern_weights *weights) {
    REQUIRE_ARGUMENT(path);
    REQUIRE_ARGUMENT(weights);
    reader from = {0};
    vkern_status status = reader_open(&from, path);
    if (status == VKERN_OK)
        status = error_in(path, restore(&from, weights));
    reader_close(&from);
    return error_in(__func__, status);
}
