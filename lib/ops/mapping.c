/* The public calls that map an array. They stand among the operations because a lazy must have read
 * the elements before the host may change them. */
#include "ops/lazy/lazy.h"

struct vkern_mapping {
    vkern_array *array; /* a handle of its own */
    gpu_mapping *bytes;
    bool writes;
};

static vkern_status check_mappable(const vkern_array *array, vkern_access access) {
    if (access < VKERN_ACCESS_READ || access > VKERN_ACCESS_READ_WRITE)
        return FAIL(VKERN_ERROR_ARGUMENT, "access is %d, which is no vkern_access", (int)access);
    if (!layout_is_dense(&array->view.layout) && view_bytes(&array->view) > 0)
        return FAIL(VKERN_ERROR_SHAPE,
                    "the array is not row-major without gaps; map a copy of it, or its base");
    return VKERN_OK;
}

static vkern_status map(const vkern_array *array, vkern_access access, vkern_mapping *made) {
    storage *storage = array->storage;
    made->writes = access != VKERN_ACCESS_READ;
    if (made->writes)
        TRY(lazies_settle(storage->device, &array->view.span));
    TRY(array_share(storage, &array->view, &made->array));
    return gpu_map(storage->device->gpu, &storage->buffer, array_offset_in_buffer(array),
                   view_bytes(&array->view), access != VKERN_ACCESS_OVERWRITE, made->writes,
                   &made->bytes);
}

vkern_status vkern_array_map(vkern_array *array, vkern_access access, vkern_mapping **mapping) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(mapping);
    TRY(error_in(__func__, check_mappable(array, access)));
    vkern_mapping *made = calloc(1, sizeof *made);
    const vkern_status status = made ? map(array, access, made) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK) {
        *mapping = made;
    } else if (made) {
        vkern_array_release(made->array);
        free(made);
    }
    return error_in(__func__, status);
}

void *vkern_mapping_data(const vkern_mapping *mapping) {
    return mapping ? gpu_mapped_data(mapping->bytes) : NULL;
}

bool vkern_mapping_is_a_copy(const vkern_mapping *mapping) {
    return mapping && gpu_mapping_is_a_copy(mapping->bytes);
}

vkern_status vkern_array_unmap(vkern_mapping *mapping) {
    REQUIRE_ARGUMENT(mapping);
    const vkern_status status = gpu_unmap(mapping->bytes);
    if (status == VKERN_ERROR_OUT_OF_MEMORY)
        return error_in(__func__, status);
    if (status != VKERN_OK)
        gpu_abandon_mapping(mapping->bytes);
    else if (mapping->writes)
        observe_write(&(written_array){mapping->array, WRITE_REPLACES}, NULL, NULL);
    vkern_array_release(mapping->array);
    free(mapping);
    return error_in(__func__, status);
}
