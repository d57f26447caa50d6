/* How a configuration of the sort family turns into dispatches. */
#ifndef KERNELS_SORT_ALGORITHMS_H
#define KERNELS_SORT_ALGORITHMS_H

#include "base/numbers.h"
#include "kernels/sort/sort.h"

enum { ALGORITHM, WORKGROUP, ITEMS };
enum { MERGE, RADIX };
enum { DIGITS = 256 };

extern const gpu_shader shader_sort_merge, shader_sort_count, shader_sort_scatter;

static inline int64_t tile_of(const config *config) {
    return (int64_t)config->of[WORKGROUP] * config->of[ITEMS];
}

/* The invocations that share a row in the merge sort. */
static inline int64_t lanes_of(const problem *problem, const config *config) {
    return ceil_pow2(ceil_div(sort_length(problem), config->of[ITEMS]));
}

void sort_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands);

#endif
