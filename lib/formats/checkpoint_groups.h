#ifndef FORMATS_CHECKPOINT_GROUPS_H
#define FORMATS_CHECKPOINT_GROUPS_H

#include "formats/weights.h"
#include "nn/optimizer/optimizer.h"

/* Adds the optimizer's groups, if it has any, to what is to be written. */
vkern_status groups_describe(const vkern_optimizer *optimizer, vkern_weights *tensors,
                             cJSON *metadata);

/* Appends those of the file. The caller frees the list, on failure too. */
vkern_status groups_read(const tensor_file *from, group_list *groups);

/* Sets *group as a trainee has it. */
vkern_status groups_read_member(const vkern_optimizer *optimizer, size_t weight,
                                const cJSON *metadata, const group_list *groups, size_t *group);

#endif
