/* Bringing a file's tensors to a device: into new arrays, or into those that exist. */
#include "formats/weights.h"

#include "base/numbers.h"
#include "graph/graph.h"
#include <vkern/map.h>

/* The caller releases *array, even after a failure. */
static vkern_status upload(vkern_device *device, const tensor *stored, const char *data,
                           vkern_array **array) {
    TRY(array_allocate(device, stored->dtype, &stored->shape, true, array));
    return vkern_array_write(*array, data, (size_t)tensor_bytes(stored));
}

static vkern_status load_tensor(const tensor_file *from, const tensor *stored, vkern_device *device,
                                vkern_weights *weights) {
    char *data = NULL;
    vkern_array *array = NULL;
    TRY(allocate_bytes(tensor_bytes(stored), &data));
    vkern_status status = tensor_read(from, stored, data);
    if (status == VKERN_OK)
        status = upload(device, stored, data, &array);
    if (status == VKERN_OK)
        status = vkern_weights_add(weights, stored->name, array);
    vkern_array_release(array);
    free(data);
    return status;
}

static vkern_status load(const tensor_file *from, vkern_device *device, vkern_weights *weights) {
    tensor *all = from->tensors.items;
    for (size_t i = 0; i < from->tensors.count; i++)
        TRY(error_in_tensor(all[i].name, tensor_describe(&all[i])));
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
    tensor_file from = {0};
    vkern_status status = tensor_file_open(&from, path);
    if (status == VKERN_OK)
        status = error_in(path, load(&from, device, made));
    tensor_file_close(&from);
    if (status == VKERN_OK)
        *weights = made;
    else
        vkern_weights_release(made);
    return error_in(__func__, status);
}

static vkern_status check_restorable(tensor *stored, const vkern_array *target) {
    if (!stored)
        return FAIL(VKERN_ERROR_ARGUMENT, "it is not in the file");
    TRY(tensor_describe(stored));
    const vkern_device *device = target->storage->device;
    const vkern_array *to = target;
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
    if (stored->dtype == target->dtype)
        return vkern_array_write(target, data, (size_t)tensor_bytes(stored));
    vkern_array *source = NULL;
    vkern_status status = upload(target->storage->device, stored, data, &source);
    if (status == VKERN_OK)
        status = vkern_cast(source, target->dtype, &target);
    vkern_array_release(source);
    return status;
}

/* Everything is read before anything is written, so that a failing disk changes nothing. It waits
 * on the host, since a device may have no room for a model twice. */
static vkern_status transfer(const tensor_file *from, vkern_weights *weights, char *staging) {
    char *data = staging;
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const tensor *stored = tensor_file_find(from, vkern_weights_name(weights, i));
        TRY(tensor_read(from, stored, data));
        data += tensor_bytes(stored);
    }
    data = staging;
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const tensor *stored = tensor_file_find(from, vkern_weights_name(weights, i));
        TRY(write_into(stored, data, vkern_weights_array(weights, i)));
        data += tensor_bytes(stored);
    }
    return VKERN_OK;
}

vkern_status weights_check_restorable(const tensor_file *from, const char *name,
                                      const vkern_array *target) {
    return error_in_tensor(name, check_restorable(tensor_file_find(from, name), target));
}

vkern_status weights_read(const tensor_file *from, vkern_weights *weights) {
    int64_t bytes = 0;
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const char *name = vkern_weights_name(weights, i);
        TRY(weights_check_restorable(from, name, vkern_weights_array(weights, i)));
        bytes += tensor_bytes(tensor_file_find(from, name));
    }
    char *staging = NULL;
    TRY(allocate_bytes(bytes, &staging));
    const vkern_status status = transfer(from, weights, staging);
    free(staging);
    return status;
}

static const char *last_part(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static bool is_named_as_weight(const char *name, const vkern_weights *weights) {
    static const char *const of_layers[] = {"weight", "bias", "running_mean", "running_var"};
    const char *own = last_part(name);
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(of_layers); i++)
        found |= strcmp(own, of_layers[i]) == 0;
    for (size_t i = 0; i < vkern_weights_count(weights); i++)
        found |= strcmp(own, last_part(vkern_weights_name(weights, i))) == 0;
    return found;
}

/* Whether the file lacks this name of a tied weight, and has another. */
static bool is_stored_otherwise(const tensor_file *from, const vkern_weights *weights, size_t at) {
    if (tensor_file_find(from, vkern_weights_name(weights, at)))
        return false;
    for (size_t i = 0; i < vkern_weights_count(weights); i++)
        if (arrays_are_same(vkern_weights_array(weights, i), vkern_weights_array(weights, at)) &&
            tensor_file_find(from, vkern_weights_name(weights, i)))
            return true;
    return false;
}

static vkern_status read_tied(const tensor_file *from, const vkern_weights *weights) {
    vkern_weights *needed = NULL;
    vkern_status status = vkern_weights_create(&needed);
    for (size_t i = 0; i < vkern_weights_count(weights) && status == VKERN_OK; i++)
        if (!is_stored_otherwise(from, weights, i))
            status = vkern_weights_add(needed, vkern_weights_name(weights, i),
                                       vkern_weights_array(weights, i));
    if (status == VKERN_OK)
        status = weights_read(from, needed);
    vkern_weights_release(needed);
    return status;
}

static bool names_codes_of(const char *name, const char *weight) {
    return strncmp(name, weight, strlen(weight)) == 0 && !strcmp(name + strlen(weight), ".codes");
}

static vkern_status check_quantized_alike(const tensor_file *from, const vkern_weights *weights) {
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const char *wanted = vkern_weights_name(weights, i);
        if (tensor_file_find(from, wanted))
            continue;
        for (size_t j = 0; j < from->tensors.count; j++) {
            const char *stored = from->tensors.items[j].name;
            if (names_codes_of(stored, wanted))
                return FAIL(VKERN_ERROR_ARGUMENT,
                            "\"%.200s\" is quantized in the file; quantize the weight alike first",
                            wanted);
            if (names_codes_of(wanted, stored))
                return FAIL(VKERN_ERROR_ARGUMENT,
                            "\"%.200s\" is not quantized in the file; quantize after loading",
                            stored);
        }
    }
    return VKERN_OK;
}

static vkern_status restore_from(const tensor_file *from, vkern_weights *weights, bool is_strict) {
    TRY(check_quantized_alike(from, weights));
    for (size_t i = 0; is_strict && i < from->tensors.count; i++) {
        const char *name = from->tensors.items[i].name;
        if (!vkern_weights_find(weights, name) && is_named_as_weight(name, weights))
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "it is of another model, since it has the further weight \"%.200s\"; a "
                        "plain restore takes a part of a file",
                        name);
    }
    vkern_optimizer *owner = *weights_owner_of(weights);
    return owner ? checkpoint_restore(owner, from) : read_tied(from, weights);
}

static vkern_status restore(const char *path, vkern_weights *weights, bool is_strict) {
    tensor_file from = {0};
    vkern_status status = tensor_file_open(&from, path);
    if (status == VKERN_OK)
        status = error_in(path, restore_from(&from, weights, is_strict));
    tensor_file_close(&from);
    return status;
}

vkern_status vkern_weights_restore(const char *path, vkern_weights *weights) {
    REQUIRE_ARGUMENT(path);
    REQUIRE_ARGUMENT(weights);
    return error_in(__func__, restore(path, weights, false));
}

vkern_status vkern_weights_restore_strictly(const char *path, vkern_weights *weights) {
    REQUIRE_ARGUMENT(path);
    REQUIRE_ARGUMENT(weights);
    return error_in(__func__, restore(path, weights, true));
}
