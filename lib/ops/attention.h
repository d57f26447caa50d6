#ifndef OPS_ATTENTION_H
#define OPS_ATTENTION_H

#include "kernels/attention/attention.h"
#include "ops/definitions.h"

/* The inputs are q, k, v, the mask and the lengths. */
typedef struct attention_attributes {
    double scale;
    int64_t is_causal;
    int64_t lost_rows; /* an attention_lost_rows */
    int64_t precision;
} attention_attributes;

#endif
