/* A device's lazies form a graph, whose leaves are arrays. The device's lazy lock guards all of it,
 * and is held while a chain that was built of it goes into the stream. */
#ifndef OPS_LAZY_LAZY_H
#define OPS_LAZY_LAZY_H

#include "ops/recipe.h"
#include <vkern/lazy.h>

struct vkern_lazy {
    /* These never change. */
    vkern_device *device;
    vkern_dtype dtype;
    layout layout;
    size_t shape[VKERN_MAX_DIMS];
    uint64_t capture; /* the recording that it was made in, whichever thread computes it */
    uint64_t thread;  /* that made it */

    vkern_array *array; /* once it is computed; then it has no operands any more */
    recipe recipe;
    vkern_operand operands[MAP_MAX_ARITY]; /* with handles of their own */

    bool is_held;    /* by the caller */
    bool was_fused;  /* a kernel has computed it on the way to something else */
    bool has_failed; /* to be computed, which is then left to those who need it */
    long parents;
    vkern_lazy *older, *newer; /* among the pending: those that are held and not computed */

    uint64_t visit; /* the last walk that came here, and what that found */
    term visited_term;
    bool visited_reads;
};

/* Computes the pending lazies that read this memory, or with NULL all. */
vkern_status lazies_settle(vkern_device *device, const gpu_span *written);

/* Computes all that can be. A failure belongs to its lazy, and is reported here only to the thread
 * that made that, if it asks. */
vkern_status lazies_flush(vkern_device *device, bool reports_own);

/* As recipe_run, for a checked recipe with lazies among its operands, and a call that has begun. */
vkern_status lazies_run(encoder *encoder, const char *function, const recipe *recipe,
                        recipe_use *use, const void *context, vkern_array **out);

/* A lazy that stands for the array, whose handle it takes over. */
vkern_status lazy_of_array(vkern_array *array, vkern_lazy **created);

/* These take the lock themselves. */
vkern_status lazy_create(vkern_device *device, const recipe *recipe, vkern_lazy **created);
vkern_status lazy_share_array(vkern_lazy *lazy, vkern_array **array); /* NULL only computes it */
const vkern_array *lazy_peek(vkern_lazy *lazy); /* NULL until it is computed */
void lazy_let_go(vkern_lazy *lazy);

#endif
