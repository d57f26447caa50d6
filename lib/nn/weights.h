/* What the library itself does with sets of named arrays. */
#ifndef NN_WEIGHTS_H
#define NN_WEIGHTS_H

#include "formats/safetensors/reader.h"
#include <vkern/weights.h>

/* The owner of a set whose file holds more than its arrays, and who so saves and restores it. */
typedef struct weights_owner {
    vkern_status (*save)(void *context, const char *path);
    vkern_status (*restore)(void *context, const tensor_file *from);
    void *context;
} weights_owner;

/* All zeros for a plain set. */
weights_owner *weights_owner_of(const vkern_weights *weights);

/* Adds the arrays of another set, which may be NULL, with the prefix before their names. */
vkern_status weights_add_all(vkern_weights *weights, const char *prefix, const vkern_weights *more);

/* Trades their arrays, and not their owners. */
void weights_swap(vkern_weights *a, vkern_weights *b);

/* safetensors/save.c. The metadata, which may be NULL, maps names to texts. */
vkern_status weights_write(const vkern_weights *weights, const cJSON *metadata, const char *path);

/* safetensors/load.c. The second checks all of a set so, before it writes. */
vkern_status weights_check_restorable(const tensor_file *from, const char *name,
                                      const vkern_array *target);
vkern_status weights_read(const tensor_file *from, vkern_weights *weights);

#endif
