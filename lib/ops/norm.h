#ifndef OPS_NORM_H
#define OPS_NORM_H

#include "kernels/norm/norm.h"
#include "ops/definitions.h"

/* The attributes of softmax, its logarithm, layer norm and RMS norm. */
typedef struct norm_attributes {
    int64_t axis;
    double scale, epsilon;
} norm_attributes;

/* What a log-softmax along the last axis takes off each row, in place of that axis: see
 * NORM_LOG_SUM. It has no derivative. */
vkern_status norm_log_sum(const vkern_array *x, vkern_array **out);

/* norm_gradient.c */
vkern_status derive_softmax(pass *pass);
vkern_status derive_layer_norm(pass *pass);

#endif
