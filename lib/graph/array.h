/* Arrays, as operations see them. */
#ifndef GRAPH_ARRAY_H
#define GRAPH_ARRAY_H

#include "core/dtype.h"
#include "core/layout.h"
#include "gpu/gpu.h"
#include <stdatomic.h>

/* Elements in device memory or in a job's scratch. It owns nothing. */
typedef struct view {
    vkern_dtype dtype;
    layout layout;
    gpu_span span; /* its address is the first element's */
} view;

view view_at(uint64_t address, vkern_dtype dtype, const layout *of);

static inline int64_t view_bytes(const view *of) {
    return layout_count(&of->layout) * dtype_bytes(of->dtype);
}

/* True also for views that interleave without sharing an element. */
bool views_may_overlap(const view *a, const view *b);

/* The real parts of a complex view for 0, and the imaginary ones for 1. */
view view_of_part(const view *of, int part);

/* The largest of 1, 2, 4, 8 and 16 that divides the address. */
static inline int64_t alignment_of(uint64_t address) {
    const uint64_t capped = address | 16;
    return (int64_t)(capped & (0 - capped));
}

typedef struct storage {
    atomic_long holders;
    vkern_device *device;
    gpu_buffer buffer;
    int64_t bytes; /* as asked for; the buffer may be larger */

    /* These serve gradients. Watchers keep this struct, and not the memory; the holders together
     * count as one. */
    atomic_long watchers;
    _Atomic uint64_t writes;
    _Atomic bool is_trainable;
    bool is_listed; /* among the device's trainables, under their lock */
} storage;

void storage_unwatch(storage *watched);

struct vkern_array {
    storage *storage;
    view view;
    size_t shape[VKERN_MAX_DIMS]; /* the layout again, in the types that callers get */
    ptrdiff_t strides[VKERN_MAX_DIMS];
};

static inline int64_t array_offset_in_buffer(const vkern_array *array) {
    return (int64_t)(array->view.span.address - array->storage->buffer.address);
}

/* A row-major array of a shape whose size has been checked. */
vkern_status array_allocate(vkern_device *device, vkern_dtype dtype, const layout *shape,
                            vkern_array **array);

/* The same in a buffer that it takes over, on failure too. */
vkern_status array_adopt(vkern_device *device, gpu_buffer buffer, vkern_dtype dtype,
                         const layout *shape, vkern_array **array);

/* A new handle on the storage, which must contain the view. */
vkern_status array_share(storage *shared, const view *elements, vkern_array **array);

/* Refuses a type that is not real floating. `name` is the argument's. */
vkern_status array_check_floating(const char *name, const vkern_array *array);

/* Checks that an existing array can take a result. */
vkern_status array_check_output(const vkern_array *out, const vkern_device *device,
                                vkern_dtype dtype, const layout *shape);

#endif
