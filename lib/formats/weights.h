/* Sets of named arrays as files. */
#ifndef FORMATS_WEIGHTS_H
#define FORMATS_WEIGHTS_H

#include "formats/safetensors/reader.h"
#include "nn/weights.h"

/* safetensors/save.c. The metadata, which may be NULL, maps names to texts. */
vkern_status weights_write(const vkern_weights *weights, const cJSON *metadata, const char *path);

/* safetensors/load.c. The second checks all of a set so, before it writes. */
vkern_status weights_check_restorable(const tensor_file *from, const char *name,
                                      const vkern_array *target);
vkern_status weights_read(const tensor_file *from, vkern_weights *weights);

/* checkpoint.c */
vkern_status checkpoint_save(vkern_optimizer *optimizer, const char *path);
vkern_status checkpoint_restore(vkern_optimizer *optimizer, const tensor_file *from);

#endif
