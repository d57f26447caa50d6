/* A device's graph: the nodes of the calls that have not gone to the GPU yet, in the order of the
 * calls. Their values never change, since a write first computes those that read its memory, and
 * then runs at once. docs/architecture.md tells when work leaves. */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "graph/definition.h"
#include "graph/device.h"

/* A whole public call. A refused one has done nothing. */
vkern_status graph_call(const call *call);

/* For an operation without `lower`, whose outputs exist and have their values: only a tape hears of
 * it.
 */
vkern_status graph_note(const call *call);

/* Computes a deferred array, with no more than it needs. */
vkern_status graph_materialize(const vkern_array *array);

/* Before a write by the host. */
vkern_status graph_prepare_write(const vkern_array *target);

typedef enum graph_flush_kind {
    FLUSH_WORK,   /* all but the elementwise values that follow from nothing else that is pending */
    FLUSH_QUIET,  /* all that can be computed; a failure stays with its value */
    FLUSH_REPORT, /* the same, and it reports one of this thread's */
    FLUSH_ALL     /* It fails unless nothing is left. */
} graph_flush_kind;

vkern_status graph_flush(vkern_device *device, graph_flush_kind kind);

/* A row-major array with memory, of a shape whose size has been checked. */
vkern_status array_allocate(vkern_device *device, vkern_dtype dtype, const layout *shape,
                            bool is_for_upload, vkern_array **array);

/* The same in a buffer that it takes over, on failure too. */
vkern_status array_adopt(vkern_device *device, gpu_buffer buffer, vkern_dtype dtype,
                         const layout *shape, vkern_array **array);

/* For a rewrite. The pending node whose whole value the input is, in row-major order, if nothing
 * but so many inputs of pending nodes can ever read it. Else NULL. */
node *graph_private_producer(const vkern_array *input, long uses);

/* A node that gives the same value by another call, which has no outputs. NULL if that is refused,
 * or its result differs in type or size. */
node *graph_create_stand_in(const node *of, call call);

/* For a stand-in's finder. The pending node whose very result the array is, if no cut has come
 * since. */
node *graph_recent_producer(const vkern_array *input);
void graph_bypass(node *of);

/* The call gives the node's value in its place, unless it is refused. It has no outputs, and its
 * result may differ in shape, but not in type or size. The private producers that nothing else
 * reads go. */
bool graph_replace(node *old, call call);

#endif
