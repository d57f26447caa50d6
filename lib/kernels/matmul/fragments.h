/* What the two algorithms for matrix units share: the host's side of shaders/include/fragments.glsl
 * and fragment_sums.glsl. */
#ifndef KERNELS_MATMUL_FRAGMENTS_H
#define KERNELS_MATMUL_FRAGMENTS_H

#include "kernels/matmul/plan.h"

/* The places of those shaders' constants among a kernel's own. */
enum {
    OWN_FRAGMENT_M,
    OWN_FRAGMENT_N,
    OWN_FRAGMENT_K,
    OWN_BLOCKS_M,
    OWN_BLOCKS_N,
    OWN_SUBGROUP,
    OWN_SHARED_UNITS,
    OWN_STORED_BLOCKS,
    OWN_FRAGMENT_COUNT
};

enum { UNIT_BYTES = 16, UNIT_HALVES = 8 };

/* The value of the parameter: 16x8x16 is 160816. */
static inline int32_t fragment_code(const gpu_matrix_shape *shape) {
    return shape->m * 10000 + shape->n * 100 + shape->k;
}

/* The listed shape for this type that has the most products, or 0 if there is none. */
int32_t largest_fragment(const gpu_info *gpu, vkern_dtype dtype);

/* That of the model, for products of this type; 0 if its matrix units are not to be used unasked.
 */
double matrix_speed(const gpu_info *gpu, vkern_dtype dtype);

/* Fills in all of the plan's kernel but its shader and depth, with the shared memory that storing
 * takes. False unless the device lists the shape for this type. */
bool shape_fragments(const gpu_info *gpu, vkern_dtype dtype, const config *config, plan *plan);

/* Once the kernel is whole. `held` is the halves of a and b that an invocation keeps in registers.
 */
void estimate_footprint(plan *plan, int32_t held);

/* The rules that both algorithms have for what is promising. */
bool fragments_promising(const gpu_info *gpu, const product *whole, const config *config,
                         const plan *plan);

/* The units that a slice of a or b takes in shared memory. */
int32_t slice_units(int32_t lines, int32_t depth, bool along_k);

/* Of the builds for f16 and bf16, the one for this type. Split f32 is f16. */
#define MATRIX_BUILD_FOR(dtype, shader) ((dtype) == VKERN_BF16 ? &shader##_bf16 : &shader##_f16)

#endif
