/* The host's side of the product on matrix units, in shaders/include/product/fragment*.glsl: which
 * tilings are valid, and what they take of a device. */
#ifndef KERNELS_PRODUCT_FRAGMENTS_H
#define KERNELS_PRODUCT_FRAGMENTS_H

#include "kernels/product/tiling.h"

enum { UNIT_BYTES = 16, UNIT_HALVES = 8 };

/* As VK_SUBGROUP_FEATURE_VOTE_BIT. */
enum { SUBGROUPS_VOTE = 2 };

/* The values of the parameter `fragment`: 16x8x16 is 160816. */
#define FRAGMENT_CODES 161616, 160816, 160808, 81616, 80816, 80808, 323208, 323216

static inline int32_t fragment_code(const gpu_matrix_shape *shape) {
    return shape->m * 10000 + shape->n * 100 + shape->k;
}

/* The units that could multiply this type as it is, or 0. */
static inline uint32_t matrix_feature_of(vkern_dtype dtype) {
    return dtype == VKERN_F16 ? GPU_MATRIX_F16 : dtype == VKERN_BF16 ? GPU_MATRIX_BF16 : 0;
}

/* The listed shape for this type that has the most products, or 0 if there is none. */
int32_t largest_fragment(const gpu_info *gpu, vkern_dtype dtype);

/* That of the model, for products of this type; 0 if its matrix units are not to be used unasked.
 */
double matrix_speed(const gpu_info *gpu, vkern_dtype dtype);

/* A CPU takes minutes to compile long bodies. */
static inline bool takes_rolled_loops(const gpu_info *gpu) {
    return !gpu_has_many_registers(gpu) || gpu_is_software(gpu);
}

typedef struct fragment_tiling {
    int32_t fragment, subgroups_m, subgroups_n, subgroups_k, blocks_m, blocks_n;
    int32_t tile_k, stages, prefetch, is_rolled, subgroup;
} fragment_tiling;

/* The constants of fragments.glsl, fragment_sums.glsl and fragment_loop.glsl. */
typedef struct fragment_constants {
    int32_t m, n, k, blocks_m, blocks_n, subgroup, shared_units, stored_blocks;
    int32_t stages, prefetch, subgroups_k, is_rolled, slots, wave;
} fragment_constants;

typedef struct fragment_plan {
    fragment_constants constants;
    int32_t tile_m, tile_n;
    int32_t sums, units_in_flight; /* of each invocation */
    footprint footprint;
} fragment_plan;

/* For the sums and their way out alone. False unless the device lists the shape for this type. */
bool fragment_plan_make(const gpu_info *gpu, vkern_dtype dtype, const fragment_tiling *of,
                        fragment_plan *plan);

/* The same with the main loop, for slices of a and b that run along k or across it. */
bool staging_plan_make(const gpu_info *gpu, vkern_dtype dtype, const fragment_tiling *of,
                       const bool along_k[2], fragment_plan *plan);

/* Whether a dispatch could add up the splits of so many tiles itself. */
bool staging_can_finish(const gpu_info *gpu, const fragment_plan *plan, int64_t tiles);

/* The scratch memory with which a dispatch adds up its splits itself. 0 if that would take more
 * than there is room for, or if a second dispatch is better. */
int64_t staging_finishing_bytes(const gpu_info *gpu, const fragment_plan *plan, int64_t tiles,
                                int64_t splits, int64_t room);

/* For an invocation that keeps so many halves of a and b in registers. */
int32_t fragment_registers(int32_t sums, int32_t halves);

/* The units that a slice of a or b takes in shared memory. */
int32_t slice_units(int32_t lines, int32_t depth, bool along_k);

/* The tilings that an untuned device chooses among, with their subgroups, their blocks and their
 * slices. */
enum { MOST_USUAL_STAGINGS = 16 };
const fragment_tiling *usual_stagings(const gpu_info *gpu, size_t *count);

/* Of the main loop, by a model that follows an H100 within a fifth, in which the best tiling has
 * about GPU_FASTEST_MATRIX_UNITS. */
double staging_speed(const fragment_plan *plan);

/* Of the builds for f16 and bf16, the one for this type. Split f32 is f16. */
#define MATRIX_BUILD_FOR(dtype, shader) ((dtype) == VKERN_BF16 ? &shader##_bf16 : &shader##_f16)

#endif
