/* What the two algorithms for matrix units share. */
#ifndef KERNELS_MATMUL_FRAGMENTS_H
#define KERNELS_MATMUL_FRAGMENTS_H

#include "kernels/matmul/plan.h"

/* The places of the fragment_constants among a kernel's own. */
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

fragment_tiling matmul_fragment_tiling(const config *config);

/* Fills in all of the plan but its shader, from its fragments. */
void plan_take_fragments(const config *config, plan *plan);

/* The rules that both algorithms have for what is promising. */
bool fragments_promising(const gpu_info *gpu, const product *whole, const config *config,
                         const plan *plan);

#endif
