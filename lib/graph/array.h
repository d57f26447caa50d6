/* Arrays, and the values that they are views of. */
#ifndef GRAPH_ARRAY_H
#define GRAPH_ARRAY_H

#include "gpu/gpu.h"
#include "select/view.h"
#include <stdatomic.h>

/* A value's memory. While the node that produces it is pending, the value is deferred and has none.
 * Nothing in this file takes the graph's lock, so releasing an array never waits. */
typedef struct storage {
    atomic_long handles;  /* They keep the device open, and together count as one holder. */
    atomic_long holders;  /* of the memory: those, pending nodes and recordings */
    atomic_long watchers; /* of this struct: tapes and recordings, and the holders as one */
    vkern_device *device;
    int64_t bytes; /* as asked for; the buffer may be larger */
    gpu_buffer buffer;
    struct storage *arena; /* whose memory it has a part of, or NULL */
    struct node *_Atomic producer;
    _Atomic uint64_t writes;
    _Atomic bool is_trainable;
    atomic_int exposures; /* to the host or to a program's own shaders: wrapped, located, mapped */
    struct packed_copy *packed; /* see packed.h */
    /* The gradients that a tape gave for a source that was listed twice share this. Else 0. */
    uint64_t tie, writes_before_tie;

    /* Its latest slot in a batch, under the graph's lock. */
    uint64_t batch;
    uint32_t slot;
} storage;

/* With no memory, and one holder. NULL if the host has none. */
storage *storage_create(vkern_device *device, int64_t bytes);

/* Sets *arena to one with memory, for values that have parts of it. */
vkern_status storage_create_arena(vkern_device *device, int64_t bytes, storage **arena);
void storage_place(storage *value, storage *arena, int64_t offset, int64_t bytes);
void storage_drop_memory(storage *value);

/* Gives a holder to one that is only watched any more. It has no memory. */
void storage_revive(storage *watched);

/* For a storage that has a holder, and for one that may have none. */
void storage_take_handle(storage *of);
bool storage_try_to_hold(storage *of);

void storage_release_handle(storage *of);
void storage_release(storage *held);
void storage_unwatch(storage *watched);

struct vkern_array {
    storage *storage;
    vkern_dtype dtype;
    int64_t offset; /* of the first element, in bytes */
    /* Callers get the layout in types of their own. Where those are as wide, they share its memory,
     * since every call copies several arrays. */
#if SIZE_MAX == UINT64_MAX
    union {
        layout layout;
        struct {
            int ndim;
            size_t shape[VKERN_MAX_DIMS];
            ptrdiff_t strides[VKERN_MAX_DIMS];
        };
    };
#else
    layout layout;
    size_t shape[VKERN_MAX_DIMS];
    ptrdiff_t strides[VKERN_MAX_DIMS];
#endif
};

static inline int64_t array_bytes(const vkern_array *of) {
    return layout_count(&of->layout) * dtype_bytes(of->dtype);
}

/* For one that is not deferred. */
static inline view array_view(const vkern_array *of) {
    return view_at(of->storage->buffer.address + (uint64_t)of->offset, of->dtype, &of->layout);
}

/* Whether the two are the same elements in the same order. */
bool arrays_are_same(const vkern_array *a, const vkern_array *b);

/* Within one storage. True also for views that interleave without sharing an element. */
bool arrays_may_overlap(const vkern_array *a, const vkern_array *b);

/* Gives it this layout, in both forms. */
void array_set_layout(vkern_array *of, const layout *to);

/* A new handle on the storage, type, offset and layout of `like`, which need be no handle. */
vkern_status array_share(const vkern_array *like, vkern_array **array);

/* The same in another layout, and moved by so many elements. */
vkern_status array_share_as(const vkern_array *base, int64_t offset, const layout *as,
                            vkern_array **array);

/* Refuses a type that is not real floating. `name` is the argument's. */
vkern_status array_check_floating(const char *name, const vkern_array *array);

/* The same, but it takes complex ones too. */
vkern_status array_check_inexact(const char *name, const vkern_array *array);
vkern_status array_check_dtype(const char *name, const vkern_array *array, vkern_dtype dtype);

/* Checks that an existing array can take a result. */
vkern_status array_check_output(const vkern_array *out, const vkern_device *device,
                                vkern_dtype dtype, const layout *shape);

#endif
