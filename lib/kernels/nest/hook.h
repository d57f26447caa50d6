/* Hooks: nests that run inside another kernel. A prologue computes an operand where the kernel
 * would load it, and an epilogue goes on with a result where the kernel would store it.
 *
 * A hook has a point for each element of such a value, in the order of its memory, and reaches that
 * by a port: an operand whose elements come from the kernel, or go to it. An epilogue that has both
 * gives back what the kernel is to store in the result's place.
 *
 * The value then has no memory, and its views have addresses in a slot that stands for the hook. A
 * kernel's dispatch names the spans at which it can call hooks. If any other step of the job is
 * left with such an address, the hook is refused, and must run apart. */
#ifndef KERNELS_NEST_HOOK_H
#define KERNELS_NEST_HOOK_H

#include "kernels/nest/nest.h"

/* As in shaders/include/hooks.glsl. */
enum { OUTPUT_HOOK, FIRST_HOOK, SECOND_HOOK, INNER_HOOK };

/* Those of a job, by the slots that stand for them. The last is for a kernel's own use. */
enum { HOOK_SLOTS = GPU_MAX_HOOKS + 1 };

typedef struct hook_set {
    const gpu_info *gpu;
    const bound_nest *of[HOOK_SLOTS];
} hook_set;

/* hook.c */

/* These add its ports to a nest that is being built. */
nest_value hook_take(bound_nest *to, vkern_dtype dtype, const affine *index);
void hook_give(bound_nest *to, const affine *index, nest_value value);

/* Whether an epilogue has a result for its kernel to store. */
bool hook_gives_back(const nest *of);

/* As nest_finish, and false too unless each point is one element of the value, in their order. */
bool hook_finish(nest *of);

/* A view of the value that this slot stands for, from an offset in bytes. */
view hook_view(int slot, int64_t offset, vkern_dtype dtype, const layout *elements);

static inline int64_t hook_offset(const gpu_span *of) {
    return (int64_t)(of->address - slot_origin(span_slot(of)));
}

/* NULL for a span that has memory. */
const bound_nest *hook_at(const gpu_job *job, const gpu_span *span);

/* Where a span of a result lies in what its epilogue gives back. All zeros if it gives nothing, and
 * the span itself if it has no epilogue. */
gpu_span hook_destination(const gpu_job *job, const gpu_span *span);

/* A bit for each slot that the steps from `first` on still name. */
unsigned hooks_refused(const gpu_job *job, size_t first);

/* Runs it as a kernel of its own, with its value in this memory: that is a prologue's output, and
 * an epilogue's input. */
void hook_launch_apart(encoder *encoder, const bound_nest *of, gpu_span value);

/* The element of a view at this offset from its first: a load, or the steps of the view's prologue.
 */
nest_value hook_load(bound_nest *to, const gpu_job *job, const view *from, affine offset);

/* hook_dispatch.c */

enum { MOST_HOOKED = 32 }; /* elements of a call, as in shaders/include/ports.glsl */

/* How a kernel can have the rows of its result reduced: so many neighbouring invocations share a
 * stretch of one, and each brings so many quads that lie `lanes` apart. */
typedef struct hooked_rows {
    int32_t lanes, quads, workgroup, shared_bytes;
} hooked_rows;

/* Where a kernel can call a hook. All zeros is none. */
typedef struct hook_site {
    int span; /* of the dispatch */
    vkern_dtype dtype;
    int32_t vector, slots;

    /* In place of the span's, one that the kernel has made itself, and calls only for units that
     * exist. It must have room for its pushed words. */
    const bound_nest *own;

    int64_t row_length;
    hooked_rows rows;
} hook_site;

/* As job_dispatch, with the hooks that fit. */
void hooks_dispatch(gpu_job *job, const hook_site sites[GPU_MAX_HOOKS],
                    const gpu_dispatch *dispatch);

#endif
