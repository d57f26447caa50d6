#include "kernels/matmul/fragments.h"

#include "base/numbers.h"

enum { OTHER_REGISTERS = 23 };

static bool serves(const gpu_info *gpu, const gpu_matrix_shape *shape, vkern_dtype dtype) {
    const uint32_t feature = dtype == VKERN_BF16 ? GPU_MATRIX_BF16 : GPU_MATRIX_F16;
    return dtype != VKERN_F64 && shape->feature == feature && (gpu->features & feature);
}

int32_t largest_fragment(const gpu_info *gpu, vkern_dtype dtype) {
    const gpu_matrix_shape *largest = NULL;
    for (const gpu_matrix_shape *each = gpu->matrix_shapes;
         each < gpu->matrix_shapes + gpu->matrix_shape_count; each++)
        if (serves(gpu, each, dtype) &&
            (!largest || each->m * each->n * each->k > largest->m * largest->n * largest->k))
            largest = each;
    return largest ? fragment_code(largest) : 0;
}

double matrix_speed(const gpu_info *gpu, vkern_dtype dtype) {
    const gpu_accelerators *known = &gpu->accelerators;
    return !largest_fragment(gpu, dtype) ? 0
           : dtype == VKERN_BF16         ? known->matrix_bf16
                                         : known->matrix_f16;
}

bool shape_fragments(const gpu_info *gpu, vkern_dtype dtype, const config *config, plan *plan) {
    const int32_t *of = config->of;
    const gpu_matrix_shape *shape = NULL;
    for (int i = 0; i < gpu->matrix_shape_count && !shape; i++)
        if (fragment_code(&gpu->matrix_shapes[i]) == of[FRAGMENT] &&
            serves(gpu, &gpu->matrix_shapes[i], dtype))
            shape = &gpu->matrix_shapes[i];
    if (!shape)
        return false;
    const int32_t subgroups = of[SUBGROUPS_M] * of[SUBGROUPS_N] * MAX(of[SUBGROUPS_K], 1);
    const int32_t lanes = of[SUBGROUP] ? of[SUBGROUP] : gpu->subgroup_size;
    plan->sums = of[BLOCKS_M] * shape->m * of[BLOCKS_N] * shape->n / lanes;

    /* As many blocks side by side as fit, for long stores. */
    int32_t stored = MIN(of[BLOCKS_N], 64 / shape->n) + 1, units = 0;
    do
        units = subgroups * shape->m * (--stored * shape->n / 4 + 2);
    while (stored > 1 &&
           (of[BLOCKS_N] % stored != 0 || units * UNIT_BYTES > gpu->max_shared_bytes));

    plan->kernel = (kernel){
        .workgroup = subgroups * lanes,
        .subgroup = lanes,
        .tile_m = of[SUBGROUPS_M] * of[BLOCKS_M] * shape->m,
        .tile_n = of[SUBGROUPS_N] * of[BLOCKS_N] * shape->n,
        .band = of[BAND],
        .tiles_in_group = 1,
        .load_run = UNIT_HALVES,
        .own = {shape->m, shape->n, shape->k, of[BLOCKS_M], of[BLOCKS_N], lanes, units, stored},
        .store_slots = {4, 4}};
    return plan->sums <= 192 && subgroups <= 32 && units * UNIT_BYTES <= gpu->max_shared_bytes;
}

void estimate_footprint(plan *plan, int32_t held) {
    plan->footprint = (footprint){plan->kernel.workgroup, plan->sums + held / 2 + OTHER_REGISTERS,
                                  plan->kernel.own[OWN_SHARED_UNITS] * UNIT_BYTES};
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

int32_t slice_units(int32_t lines, int32_t depth, bool along_k) {
    return along_k ? lines * (depth / UNIT_HALVES | 1) : depth * (lines / UNIT_HALVES | 1);
}
