/* The public calls that move elements between host and device. They stand among the operations
 * because a view with gaps takes a kernel to gather or scatter. */
#include "graph/graph.h"
#include "graph/recording.h"
#include "graph/tape.h"
#include <vkern/map.h>

static vkern_status check_host_data(const vkern_array *array, const void *data, size_t bytes) {
    const size_t exact = (size_t)array_bytes(array);
    if (bytes != exact)
        return FAIL(VKERN_ERROR_ARGUMENT, "bytes is %zu, and shape %s in %s takes %zu", bytes,
                    text_of_shape(&array->layout).text, vkern_dtype_name(array->dtype), exact);
    if (!data && bytes > 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "data is NULL");
    return VKERN_OK;
}

static vkern_status download(const vkern_array *dense, void *data) {
    const storage *from = dense->storage;
    const int64_t bytes = array_bytes(dense);
    TRY(graph_materialize(dense));
    if (bytes > 0)
        return gpu_download(from->device->gpu, &from->buffer, dense->offset, data, bytes);
    /* An empty view depends on no element, but an empty result may have a fault of its own. */
    return gpu_download(from->device->gpu, from->bytes > 0 ? &(gpu_buffer){0} : &from->buffer, 0,
                        data, 0);
}

static vkern_status upload(const vkern_array *dense, const void *data) {
    return gpu_upload(dense->storage->device->gpu, &dense->storage->buffer, dense->offset, data,
                      array_bytes(dense));
}

static vkern_status read_elements(const vkern_array *array, void *data) {
    TRY(recording_refuse(array->storage->device,
                         "nothing can be read from the device while recording, since a replay "
                         "could not act on what it would read"));
    if (layout_is_dense(&array->layout) || array_bytes(array) == 0)
        return download(array, data);
    vkern_array *dense = NULL;
    TRY(vkern_copy(array, &dense));
    const vkern_status status = download(dense, data);
    vkern_array_release(dense);
    return status;
}

static vkern_status upload_new(vkern_device *device, vkern_dtype dtype, const layout *shape,
                               const void *data, vkern_array **array) {
    vkern_array *made = NULL;
    TRY(array_allocate(device, dtype, shape, true, &made));
    const vkern_status status = upload(made, data);
    if (status == VKERN_OK)
        *array = made;
    else
        vkern_array_release(made);
    return status;
}

/* A recording keeps the data on the device, and each replay copies them from there. */
static vkern_status write_elements(vkern_device *device, vkern_dtype dtype, const layout *shape,
                                   const void *data, vkern_array **out) {
    const bool is_recorded = recording_is_open(device);
    if (!*out && !is_recorded)
        return upload_new(device, dtype, shape, data, out);
    if (*out)
        TRY(array_check_output(*out, device, dtype, shape));
    if (!is_recorded && layout_is_dense(&(*out)->layout)) {
        TRY(graph_prepare_write(*out));
        TRY(upload(*out, data));
        tape_note_constants(*out);
        return VKERN_OK;
    }
    vkern_array *dense = NULL;
    recording_pause();
    vkern_status status = upload_new(device, dtype, shape, data, &dense);
    recording_resume();
    TRY(status);
    if (is_recorded)
        recording_keep_constant(dense);
    status = vkern_copy(dense, out);
    vkern_array_release(dense);
    return status;
}

vkern_status vkern_array_read(const vkern_array *array, void *data, size_t bytes) {
    REQUIRE_ARGUMENT(array);
    TRY(error_in(__func__, check_host_data(array, data, bytes)));
    return error_in(__func__, read_elements(array, data));
}

vkern_status vkern_array_poll(const vkern_array *array, double seconds, bool *is_done) {
    REQUIRE_ARGUMENT(array);
    const storage *from = array->storage;
    REQUIRE_ARGUMENT(is_done);
    if (!(seconds >= 0))
        return error_in(__func__, vkern_device_poll(from->device, seconds, is_done));
    TRY(error_in(__func__, graph_materialize(array)));
    /* The kernel that gathers a view with gaps comes after all others. */
    const view elements = array_view(array);
    return error_in(__func__, !layout_is_dense(&array->layout) || array_bytes(array) == 0
                                  ? gpu_settle_for(from->device->gpu, seconds, is_done)
                                  : gpu_settle_for_reading(from->device->gpu, &from->buffer,
                                                           &elements.span, seconds, is_done));
}

vkern_status vkern_array_write(vkern_array *array, const void *data, size_t bytes) {
    REQUIRE_ARGUMENT(array);
    TRY(error_in(__func__, check_host_data(array, data, bytes)));
    return error_in(__func__, write_elements(array->storage->device, array->dtype, &array->layout,
                                             data, &array));
}

vkern_status vkern_array_from_host(vkern_device *device, vkern_dtype dtype, int ndim,
                                   const size_t *shape, const void *data, vkern_array **out) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(out);
    layout dense;
    TRY(error_in(__func__, layout_from_caller(dtype, ndim, shape, &dense)));
    if (layout_count(&dense) > 0)
        REQUIRE_ARGUMENT(data);
    return error_in(__func__, write_elements(device, dtype, &dense, data, out));
}
