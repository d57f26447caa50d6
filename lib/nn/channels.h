/* What the norms of arrays of the shape (N, C, ...) share. */
#ifndef NN_CHANNELS_H
#define NN_CHANNELS_H

#include "graph/temporaries.h"

/* Leaves a view that broadcasts along the channels of x, or NULL. */
vkern_status take_per_channel(temporaries *held, const vkern_array *x, const char *name,
                              const vkern_array **given);

vkern_status check_groups(size_t groups, size_t channels);

#endif
