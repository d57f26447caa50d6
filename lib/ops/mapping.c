/* The public calls that map an array. */
#include "graph/graph.h"
#include "graph/recording.h"
#include "graph/tape.h"

struct vkern_mapping {
    vkern_array *array; /* a handle of its own */
    gpu_mapping *bytes;
    bool writes;
};

static void release(vkern_mapping *mapping) {
    if (mapping->array)
        mapping->array->storage->exposures--;
    vkern_array_release(mapping->array);
    free(mapping);
}

static vkern_status check_mappable(const vkern_array *array, vkern_access access) {
    if (access < VKERN_ACCESS_READ || access > VKERN_ACCESS_READ_WRITE)
        return FAIL(VKERN_ERROR_ARGUMENT, "access is %d, which is no vkern_access", (int)access);
    if (!layout_is_dense(&array->layout) && array_bytes(array) > 0)
        return FAIL(VKERN_ERROR_SHAPE,
                    "the array is not row-major without gaps; map a copy of it, or its base");
    return VKERN_OK;
}

static vkern_status map(const vkern_array *array, vkern_access access, vkern_mapping *made) {
    storage *storage = array->storage;
    made->writes = access != VKERN_ACCESS_READ;
    TRY(recording_refuse(storage->device, "nothing can be mapped while recording, since a replay "
                                          "could not repeat what the host does with it"));
    TRY(graph_materialize(array));
    TRY(array_share(array, &made->array));
    storage->exposures++;
    if (made->writes)
        TRY(graph_prepare_write(array));
    return gpu_map(storage->device->gpu, &storage->buffer, array->offset, array_bytes(array),
                   access != VKERN_ACCESS_OVERWRITE, made->writes, &made->bytes);
}

vkern_status vkern_array_map(vkern_array *array, vkern_access access, vkern_mapping **mapping) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(mapping);
    TRY(error_in(__func__, check_mappable(array, access)));
    vkern_mapping *made = calloc(1, sizeof *made);
    const vkern_status status = made ? map(array, access, made) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        *mapping = made;
    else if (made)
        release(made);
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
        tape_note_constants(mapping->array);
    release(mapping);
    return error_in(__func__, status);
}
