#include "graph/array.h"

#include "base/error.h"
#include "graph/device.h"
#include <stdlib.h>

view view_at(uint64_t address, vkern_dtype dtype, const layout *of) {
    view result = {.dtype = dtype, .layout = *of, .span = span_of(address, 0)};
    if (layout_count(of) > 0) {
        int64_t lowest = 0, highest = 0;
        layout_reach(of, &lowest, &highest);
        result.span.begin += (uint64_t)(lowest * dtype_bytes(dtype));
        result.span.end += (uint64_t)((highest + 1) * dtype_bytes(dtype));
    }
    return result;
}

bool views_may_overlap(const view *a, const view *b) {
    return a->span.in_scratch == b->span.in_scratch && a->span.begin < b->span.end &&
           b->span.begin < a->span.end;
}

view view_of_part(const view *of, int part) {
    view parts = *of;
    parts.dtype = dtype_real(of->dtype);
    for (int axis = 0; axis < parts.layout.ndim; axis++)
        parts.layout.strides[axis] *= 2;
    parts.span = span_advanced(parts.span, part * dtype_bytes(parts.dtype));
    return parts;
}

void storage_unwatch(storage *watched) {
    if (atomic_fetch_sub(&watched->watchers, 1) == 1)
        free(watched);
}

static void storage_release(storage *held) {
    if (atomic_fetch_sub(&held->holders, 1) > 1)
        return;
    gpu_buffer buffer = held->buffer; /* Watchers may be reading the address. */
    gpu_free(held->device->gpu, &buffer);
    device_release(held->device);
    storage_unwatch(held);
}

vkern_status array_share(storage *shared, const view *elements, vkern_array **array) {
    vkern_array *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    *made = (vkern_array){.storage = shared, .view = *elements};
    for (int axis = 0; axis < elements->layout.ndim; axis++) {
        made->shape[axis] = (size_t)elements->layout.shape[axis];
        made->strides[axis] = (ptrdiff_t)elements->layout.strides[axis];
    }
    atomic_fetch_add(&shared->holders, 1);
    *array = made;
    return VKERN_OK;
}

vkern_status array_adopt(vkern_device *device, gpu_buffer buffer, vkern_dtype dtype,
                         const layout *shape, vkern_array **array) {
    storage *made = calloc(1, sizeof *made);
    if (!made) {
        gpu_free(device->gpu, &buffer);
        return FAIL_HOST_MEMORY();
    }
    atomic_init(&made->holders, 1);
    atomic_init(&made->watchers, 1);
    made->device = device_retain(device);
    made->buffer = buffer;
    made->bytes = layout_count(shape) * dtype_bytes(dtype);
    const layout dense = layout_dense(shape->ndim, shape->shape);
    const view elements = view_at(buffer.address, dtype, &dense);
    const vkern_status status = array_share(made, &elements, array);
    storage_release(made);
    return status;
}

vkern_status array_allocate(vkern_device *device, vkern_dtype dtype, const layout *shape,
                            vkern_array **array) {
    gpu_buffer buffer;
    TRY(gpu_allocate(device->gpu, layout_count(shape) * dtype_bytes(dtype), &buffer));
    return array_adopt(device, buffer, dtype, shape, array);
}

vkern_status array_check_floating(const char *name, const vkern_array *array) {
    if (!dtype_is_floating(array->view.dtype))
        return FAIL(VKERN_ERROR_DTYPE, "%s has type %s, and must have a real floating type", name,
                    vkern_dtype_name(array->view.dtype));
    return VKERN_OK;
}

vkern_status array_check_output(const vkern_array *out, const vkern_device *device,
                                vkern_dtype dtype, const layout *shape) {
    if (out->storage->device != device)
        return FAIL(VKERN_ERROR_ARGUMENT, "out is on another device");
    if (out->view.dtype != dtype)
        return FAIL(VKERN_ERROR_DTYPE, "out has type %s, and the result has type %s",
                    vkern_dtype_name(out->view.dtype), vkern_dtype_name(dtype));
    if (!layout_same_shape(&out->view.layout, shape))
        return FAIL(VKERN_ERROR_SHAPE, "out has shape %s, and the result has shape %s",
                    text_of_shape(&out->view.layout).text, text_of_shape(shape).text);
    if (layout_may_repeat(&out->view.layout))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "cannot write to a view whose strides let its elements overlap");
    return VKERN_OK;
}

vkern_status vkern_array_create(vkern_device *device, vkern_dtype dtype, int ndim,
                                const size_t *shape, vkern_array **array) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(array);
    layout dense;
    TRY(error_in(__func__, layout_from_caller(dtype, ndim, shape, &dense)));
    return error_in(__func__, array_allocate(device, dtype, &dense, array));
}

void vkern_array_release(vkern_array *array) {
    if (array)
        storage_release(array->storage);
    free(array);
}

bool vkern_device_supports(const vkern_device *device, vkern_dtype dtype) {
    return device && vkern_dtype_size(dtype) > 0 &&
           (!dtype_is_double(dtype) || (device->for_kernels.features & GPU_FLOAT_64));
}

vkern_device *vkern_array_device(const vkern_array *array) {
    return array ? array->storage->device : NULL;
}

vkern_dtype vkern_array_dtype(const vkern_array *array) {
    return array ? array->view.dtype : (vkern_dtype)0;
}

int vkern_array_ndim(const vkern_array *array) {
    return array ? array->view.layout.ndim : 0;
}

const size_t *vkern_array_shape(const vkern_array *array) {
    return array ? array->shape : NULL;
}

const ptrdiff_t *vkern_array_strides(const vkern_array *array) {
    return array ? array->strides : NULL;
}

size_t vkern_array_count(const vkern_array *array) {
    return array ? (size_t)layout_count(&array->view.layout) : 0;
}
