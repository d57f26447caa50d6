/* What matmul and convolution share: the rules of shaders/include/tile_slices.glsl. */
#ifndef OPS_MATMUL_TILING_H
#define OPS_MATMUL_TILING_H

#include "gpu/info.h"
#include <vkern/array.h>

typedef struct tiling {
    int32_t workgroup, tile_m, tile_n, tile_k, thread_m, lanes_n, stages;
} tiling;

/* The columns that each invocation computes, or 0 if the tiling is not valid on this device. */
int32_t tiling_thread_n(const gpu_info *gpu, vkern_dtype dtype, const tiling *of);

/* The depth of k that stays under a device's cap on loops, even if its driver unrolls nothing.
 * 0 if there is no cap. The algorithms for matrix units do not ask it. */
int64_t depth_within_loop_limit(const gpu_info *gpu, int32_t sums);

#endif
