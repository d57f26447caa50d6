/* Copies of constant weights, in the form that a kernel takes. A storage keeps those of its views,
 * and one is made anew, in its place, when it is next wanted after a write. */
#ifndef GRAPH_PACKED_H
#define GRAPH_PACKED_H

#include "graph/temporaries.h"

/* Makes the copy by public calls, and gives it by the rule for outputs. */
typedef vkern_status packer(const vkern_array *weight, vkern_array **out);

typedef struct packed_copy {
    struct packed_copy *next;
    packer *pack;
    vkern_array weight, copy; /* Neither is a handle, but the copy's storage is held. */
    uint64_t writes;          /* that the weight had seen when it was made */
} packed_copy;

/* Sets *copy to a new handle, or leaves it NULL for a weight that is not worth it: one that is
 * being trained or has just been computed, or that others may write to unseen. */
vkern_status packed_copy_of(const vkern_array *weight, packer *how, vkern_array **copy);

/* For a replay, with the state lock held. */
vkern_status packed_copies_renew(storage *of);

void packed_copies_release(storage *of);

#endif
