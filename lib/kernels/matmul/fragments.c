#include "kernels/matmul/fragments.h"

#include "base/numbers.h"

fragment_tiling matmul_fragment_tiling(const config *config) {
    const int32_t *of = config->of;
    return (fragment_tiling){of[FRAGMENT], of[SUBGROUPS_M], of[SUBGROUPS_N], of[SUBGROUPS_K],
                             of[BLOCKS_M], of[BLOCKS_N],    of[TILE_K],      of[STAGES],
                             of[PREFETCH], of[ROLLED],      of[SUBGROUP]};
}

void plan_take_fragments(const config *config, plan *plan) {
    const fragment_plan *of = &plan->fragments;
    plan->sums = of->sums;
    plan->footprint = of->footprint;
    plan->kernel = (kernel){.workgroup = of->footprint.workgroup,
                            .subgroup = of->constants.subgroup,
                            .tile_m = of->tile_m,
                            .tile_n = of->tile_n,
                            .tile_k = config->of[TILE_K],
                            .band = config->of[BAND],
                            .tiles_in_group = 1,
                            .load_run = UNIT_HALVES,
                            .store_slots = {of->constants.slots, of->constants.slots}};
    memcpy(plan->kernel.own, &of->constants, sizeof of->constants);
}

bool fragments_promising(const gpu_info *gpu, const product *whole, const config *config,
                         const plan *plan) {
    const int32_t *of = config->of;
    const kernel *kernel = &plan->kernel;
    const bool has_many = gpu_has_many_registers(gpu);
    if (of[ROLLED] == has_many || of[SUBGROUP] == gpu->subgroup_size ||
        kernel->workgroup > (has_many ? 256 : 512) ||
        !(has_many ? plan->footprint.registers <= gpu->registers
                   : footprint_may_fit(gpu, plan->footprint, kernel->subgroup)))
        return false;
    /* Smaller fragments only take more instructions, unless the largest would overhang. */
    if (of[FRAGMENT] != largest_fragment(gpu, whole->of[MATRIX_A].dtype) &&
        MIN(whole->n, whole->k) > 8)
        return false;
    if (product_narrowest(whole) < 64)
        return plan->sums <= 32 && product_narrowest(whole) > 1 &&
               MIN(of[SUBGROUPS_M], of[SUBGROUPS_N]) * of[STAGES] <= 2;
    return is_near_square(of[BLOCKS_M] * kernel->own[OWN_FRAGMENT_M],
                          of[BLOCKS_N] * kernel->own[OWN_FRAGMENT_N], 2) &&
           tile_suits_the_work(gpu, whole, plan, 8, 256);
}
