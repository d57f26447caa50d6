/* The host's side of the tiled product in shaders/include/product/, on which matmul and convolution
 * are built: which tilings are valid, what they take of a device, and how they are fitted to one.
 */
#ifndef KERNELS_PRODUCT_TILING_H
#define KERNELS_PRODUCT_TILING_H

#include "core/dtype.h"
#include "gpu/info.h"
#include <vkern/array.h>

typedef struct tiling {
    int32_t workgroup, tile_m, tile_n, tile_k, thread_m, lanes_n, stages;
    int32_t is_rolled, has_pairs, subgroup;
} tiling;

/* The constants of slices.glsl. */
typedef struct tiling_constants {
    int32_t thread_m, thread_n, lanes_n, stages, is_rolled, has_pairs;
} tiling_constants;

/* What a kernel takes: an estimate of each invocation's registers, and its shared memory. */
typedef struct footprint {
    int32_t workgroup, registers, shared_bytes;
} footprint;

typedef struct tiling_plan {
    tiling_constants constants;
    int32_t sums, fetched; /* elements that each invocation holds */
    footprint footprint;   /* without what the loader keeps besides */
} tiling_plan;

/* How many k a word holds with `has_pairs`; 1 for a type that cannot be kept so. */
static inline int32_t tiling_k_in_word(vkern_dtype dtype) {
    return dtype == VKERN_F16 ? 2 : dtype_bytes(dtype) == 1 ? 4 : 1;
}

/* The rows of a slice in shared memory. */
static inline int32_t tiling_rows(vkern_dtype dtype, const tiling *of) {
    return of->has_pairs ? of->tile_k / tiling_k_in_word(dtype) : of->tile_k;
}

/* False if the tiling is not valid on this device. */
bool tiling_plan_make(const gpu_info *gpu, vkern_dtype dtype, const tiling *of, tiling_plan *plan);

/* The quads of a slice of a, or of b, that each invocation fetches of a floating type. */
static inline int32_t tiling_loads(const tiling *of, bool of_b) {
    const int32_t quads = (of_b ? of->tile_n : of->tile_m) * (of->tile_k >> of->has_pairs) / 4;
    return (quads + of->workgroup - 1) / of->workgroup;
}

/* Whether it neither spills nor keeps a processor from holding enough invocations. */
bool footprint_fits(const gpu_info *gpu, footprint of);

/* The same with room for the estimate's error, in subgroups of this size, or of any for 0. */
bool footprint_may_fit(const gpu_info *gpu, footprint of, int32_t subgroup);

/* The size to require: the narrowest if wider subgroups would lack the registers, and else 0. */
int32_t footprint_subgroup(const gpu_info *gpu, footprint of);

/* Makes the loop a rolled one if it must be, and chooses the subgroups. False if it does not fit
 * even so. The loader keeps so many registers besides. */
bool tiling_fit(const gpu_info *gpu, vkern_dtype dtype, int32_t loader_registers, tiling *of);

/* Whether its loop and its subgroups have a chance to win on this device. */
bool tiling_promising(const gpu_info *gpu, vkern_dtype dtype, int32_t loader_registers,
                      const tiling *of);

/* Beside an unrolled loop, with 64 sums to an invocation on an H100. */
#define SPEED_OF_A_ROLLED_LOOP 0.92

/* The estimates of convolution and attention count the f32 multiplications that one processor could
 * have done meanwhile. */
#define COST_OF_A_DISPATCH 6e5

static inline double cost_of_moving(const gpu_info *gpu, double bytes) {
    return bytes * gpu->multiplications_per_byte / gpu->processors;
}

/* The depth of k that stays under a device's cap on loops, even if its driver unrolls nothing.
 * 0 if there is no cap. The algorithms for matrix units do not ask it. */
int64_t depth_within_loop_limit(const gpu_info *gpu, int32_t sums);

/* Of the builds for 16, 32 and 64 bits, the one for this type. */
#define BUILD_FOR(dtype, shader)                                                                   \
    (dtype_bytes(dtype) == 2 ? &shader##_16 : dtype_bytes(dtype) == 4 ? &shader##_32 : &shader##_64)

#endif
