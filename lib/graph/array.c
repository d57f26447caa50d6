#include "graph/array.h"

#include "base/numbers.h"
#include "graph/device.h"
#include "graph/packed.h"

enum { HOLDERS_GONE = -1 };

storage *storage_create(vkern_device *device, int64_t bytes) {
    storage *made = malloc(sizeof *made);
    if (made)
        *made = (storage){.holders = 1, .watchers = 1, .device = device, .bytes = bytes};
    return made;
}

vkern_status storage_create_arena(vkern_device *device, int64_t bytes, storage **arena) {
    storage *made = storage_create(device, bytes);
    const vkern_status status =
        made ? gpu_allocate(device->gpu, bytes, &made->buffer) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        *arena = made;
    else
        free(made);
    return status;
}

void storage_place(storage *value, storage *arena, int64_t offset, int64_t bytes) {
    atomic_fetch_add_explicit(&arena->holders, 1, memory_order_relaxed);
    value->arena = arena;
    value->buffer = arena->buffer;
    value->buffer.address += (uint64_t)offset;
    value->buffer.bytes = bytes;
}

void storage_drop_memory(storage *value) {
    if (value->arena)
        storage_release(value->arena);
    else
        gpu_free(value->device->gpu, &value->buffer);
    value->arena = NULL;
    value->buffer = (gpu_buffer){0};
}

/* The thread that released it last may still be giving its memory back. */
void storage_revive(storage *watched) {
    while (watched->holders != HOLDERS_GONE)
        continue;
    watched->holders = 1;
    watched->watchers++;
}

void storage_unwatch(storage *watched) {
    if (watched->watchers == 1 || atomic_fetch_sub(&watched->watchers, 1) == 1)
        free(watched);
}

void storage_release(storage *held) {
    if (atomic_fetch_sub(&held->holders, 1) > 1)
        return;
    packed_copies_release(held);
    storage_drop_memory(held);
    atomic_store_explicit(&held->holders, HOLDERS_GONE, memory_order_release);
    storage_unwatch(held);
}

bool storage_try_to_hold(storage *of) {
    long holders = of->holders;
    while (holders > 0 && !atomic_compare_exchange_weak(&of->holders, &holders, holders + 1))
        continue;
    return holders > 0;
}

void storage_take_handle(storage *of) {
    if (atomic_fetch_add_explicit(&of->handles, 1, memory_order_relaxed) > 0)
        return;
    atomic_fetch_add_explicit(&of->holders, 1, memory_order_relaxed);
    device_retain(of->device);
}

void storage_release_handle(storage *of) {
    if (atomic_fetch_sub(&of->handles, 1) > 1)
        return;
    vkern_device *device = of->device;
    storage_release(of);
    device_release(device);
}

bool arrays_are_same(const vkern_array *a, const vkern_array *b) {
    return a->storage == b->storage && a->offset == b->offset && a->dtype == b->dtype &&
           layouts_lie_alike(&a->layout, &b->layout);
}

bool arrays_may_overlap(const vkern_array *a, const vkern_array *b) {
    if (a->storage != b->storage)
        return false;
    const view first = view_at((uint64_t)a->offset, a->dtype, &a->layout);
    const view second = view_at((uint64_t)b->offset, b->dtype, &b->layout);
    return views_may_overlap(&first, &second);
}

void array_set_layout(vkern_array *of, const layout *to) {
    of->layout = *to;
    for (int axis = 0; SIZE_MAX != UINT64_MAX && axis < to->ndim; axis++) {
        of->shape[axis] = (size_t)to->shape[axis];
        of->strides[axis] = (ptrdiff_t)to->strides[axis];
    }
}

vkern_status array_share_as(const vkern_array *base, int64_t offset, const layout *as,
                            vkern_array **array) {
    vkern_array *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->storage = base->storage;
    made->dtype = base->dtype;
    made->offset = base->offset + offset * dtype_bytes(base->dtype);
    array_set_layout(made, as);
    storage_take_handle(made->storage);
    *array = made;
    return VKERN_OK;
}

vkern_status array_share(const vkern_array *like, vkern_array **array) {
    return array_share_as(like, 0, &like->layout, array);
}

vkern_status array_check_dtype(const char *name, const vkern_array *array, vkern_dtype dtype) {
    if (array->dtype != dtype)
        return FAIL(VKERN_ERROR_DTYPE, "%s has type %s, and must have type %s", name,
                    vkern_dtype_name(array->dtype), vkern_dtype_name(dtype));
    return VKERN_OK;
}

vkern_status array_check_floating(const char *name, const vkern_array *array) {
    if (!dtype_is_floating(array->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "%s has type %s, and must have a real floating type", name,
                    vkern_dtype_name(array->dtype));
    return VKERN_OK;
}

vkern_status array_check_inexact(const char *name, const vkern_array *array) {
    if (dtype_kind_of(array->dtype) < KIND_REAL)
        return FAIL(VKERN_ERROR_DTYPE,
                    "%s has type %s, and must have a floating type, real or complex", name,
                    vkern_dtype_name(array->dtype));
    return VKERN_OK;
}

vkern_status array_check_output(const vkern_array *out, const vkern_device *device,
                                vkern_dtype dtype, const layout *shape) {
    if (out->storage->device != device)
        return FAIL(VKERN_ERROR_ARGUMENT, "out is on another device");
    if (out->dtype != dtype)
        return FAIL(VKERN_ERROR_DTYPE, "out has type %s, and the result has type %s",
                    vkern_dtype_name(out->dtype), vkern_dtype_name(dtype));
    if (!layout_same_shape(&out->layout, shape))
        return FAIL(VKERN_ERROR_SHAPE, "out has shape %s, and the result has shape %s",
                    text_of_shape(&out->layout).text, text_of_shape(shape).text);
    if (layout_may_repeat(&out->layout))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "cannot write to a view whose strides let its elements overlap");
    return VKERN_OK;
}

void vkern_array_release(vkern_array *array) {
    if (array)
        storage_release_handle(array->storage);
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
    return array ? array->dtype : (vkern_dtype)0;
}

int vkern_array_ndim(const vkern_array *array) {
    return array ? array->layout.ndim : 0;
}

const size_t *vkern_array_shape(const vkern_array *array) {
    return array ? array->shape : NULL;
}

const ptrdiff_t *vkern_array_strides(const vkern_array *array) {
    return array ? array->strides : NULL;
}

size_t vkern_array_count(const vkern_array *array) {
    return array ? (size_t)layout_count(&array->layout) : 0;
}
