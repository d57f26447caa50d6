#ifndef NN_LOSSES_H
#define NN_LOSSES_H

#include "ops/definitions.h"

/* The sum of a formula over each row, or over all. Its scalars make a mean of that, but the mean of
 * no rows is NaN. */
vkern_status sum_rows(const char *text, const vkern_operand *operands, size_t count,
                      vkern_loss_reduction reduction, vkern_array **out);

/* labels.c */
vkern_status loss_of_labels(temporaries *held, bool of_logits, const vkern_array *predictions,
                            const vkern_array *labels, const vkern_loss_options *options,
                            vkern_array **out);

#endif
