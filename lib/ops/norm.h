#ifndef OPS_NORM_H
#define OPS_NORM_H

#include "kernels/norm/norm.h"
#include "ops/definitions.h"

/* The attributes of softmax, its logarithm and layer norm. */
typedef struct norm_attributes {
    int64_t axis;
    double scale, epsilon;
} norm_attributes;

/* norm_gradient.c */
vkern_status derive_softmax(pass *pass);
vkern_status derive_layer_norm(pass *pass);

#endif
