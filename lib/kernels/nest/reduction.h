/* The reductions, and their types. */
#ifndef KERNELS_NEST_REDUCTION_H
#define KERNELS_NEST_REDUCTION_H

#include "core/dtype.h"
#include <vkern/reduce.h>

/* The second pass of var and std, over the deviations from the mean: the mean of their squared
 * sizes, and its root. */
enum { REDUCE_MEAN_SQUARE = VKERN_ALL + 1, REDUCE_RMS };

extern const char *const reduction_names[];

static inline bool reduction_gives_indices(int64_t op) {
    return op == VKERN_ARGMAX || op == VKERN_ARGMIN;
}

static inline bool reduction_seeks_extreme(int64_t op) {
    return op == VKERN_MAX || op == VKERN_MIN || reduction_gives_indices(op);
}

static inline bool reduction_squares(int64_t op) {
    return op == REDUCE_MEAN_SQUARE || op == REDUCE_RMS;
}

vkern_status reduction_check_dtype(int64_t op, vkern_dtype elements);
vkern_dtype reduction_result_dtype(int64_t op, vkern_dtype elements);
vkern_dtype reduction_accumulator(int64_t op, vkern_dtype elements);

/* The words of a partial result's two parts: see partials.glsl. */
int32_t reduction_first_words(int64_t op, vkern_dtype elements);
int32_t reduction_second_words(int64_t op, vkern_dtype elements);

#endif
