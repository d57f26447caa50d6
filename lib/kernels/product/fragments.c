#include "kernels/product/fragments.h"

#include "base/numbers.h"
#include "kernels/product/counters.h"

enum { OTHER_REGISTERS = 23 };

/* One workgroup reads all parts of its tile, where a second dispatch has many. On an H100
 * that saves up to a microsecond for four parts of 32 by 32, and loses for larger ones. */
enum { MOST_SUMS_TO_FINISH = 4096 };

static bool serves(const gpu_info *gpu, const gpu_matrix_shape *shape, vkern_dtype dtype) {
    const uint32_t feature = dtype == VKERN_BF16 ? GPU_MATRIX_BF16 : GPU_MATRIX_F16;
    return dtype_widened(dtype) == VKERN_F32 && shape->feature == feature &&
           (gpu->features & feature);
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

bool fragment_plan_make(const gpu_info *gpu, vkern_dtype dtype, const fragment_tiling *of,
                        fragment_plan *plan) {
    const gpu_matrix_shape *shape = NULL;
    for (int i = 0; i < gpu->matrix_shape_count && !shape; i++)
        if (fragment_code(&gpu->matrix_shapes[i]) == of->fragment &&
            serves(gpu, &gpu->matrix_shapes[i], dtype))
            shape = &gpu->matrix_shapes[i];
    if (!shape)
        return false;
    const int32_t subgroups = of->subgroups_m * of->subgroups_n * MAX(of->subgroups_k, 1);
    const int32_t lanes = of->subgroup ? of->subgroup : gpu->subgroup_size;

    /* As many blocks side by side as fit, for long stores. */
    int32_t stored = MIN(of->blocks_n, 64 / shape->n) + 1, units = 0;
    do
        units = subgroups * shape->m * (--stored * shape->n / 4 + 2);
    while (stored > 1 &&
           (of->blocks_n % stored != 0 || units * UNIT_BYTES > gpu->max_shared_bytes));

    *plan = (fragment_plan){.constants = {shape->m, shape->n, shape->k, of->blocks_m, of->blocks_n,
                                          lanes, units, stored, of->stages, of->prefetch,
                                          of->subgroups_k, of->is_rolled, 0, 0},
                            .tile_m = of->subgroups_m * of->blocks_m * shape->m,
                            .tile_n = of->subgroups_n * of->blocks_n * shape->n,
                            .sums = of->blocks_m * shape->m * of->blocks_n * shape->n / lanes,
                            .footprint = {subgroups * lanes, 0, units * UNIT_BYTES}};
    /* The quads that an invocation stores of those blocks. Where registers are few, half as many
     * wait. */
    const int32_t quads = shape->m * stored * shape->n / 4 / (lanes * MAX(of->subgroups_k, 1));
    plan->constants.slots = CLAMP(quads, 1, gpu_is_software(gpu) ? 2 : of->is_rolled ? 4 : 8);
    return plan->sums <= 192 && subgroups <= 32 && units * UNIT_BYTES <= gpu->max_shared_bytes;
}

int32_t fragment_registers(int32_t sums, int32_t halves) {
    return sums + halves / 2 + OTHER_REGISTERS;
}

/* A rolled loop holds a row of b's fragments and one of a's. Its compilers, for AMD's and Intel's
 * GPUs, hold those twice, and take more for addresses. */
static int32_t halves_held(const fragment_plan *plan) {
    const fragment_constants *of = &plan->constants;
    const int32_t lines = (of->is_rolled ? 1 : of->blocks_m) * of->m + of->blocks_n * of->n;
    const int32_t in_fragments = lines * of->k / of->subgroup;
    return plan->units_in_flight * UNIT_HALVES +
           (of->is_rolled ? 2 * in_fragments + 64 : in_fragments);
}

bool staging_plan_make(const gpu_info *gpu, vkern_dtype dtype, const fragment_tiling *of,
                       const bool along_k[2], fragment_plan *plan) {
    if (dtype_bytes(dtype) != 2 || !fragment_plan_make(gpu, dtype, of, plan))
        return false;
    fragment_constants *constants = &plan->constants;
    footprint *taken = &plan->footprint;
    const int32_t units = of->stages * (slice_units(plan->tile_m, of->tile_k, along_k[0]) +
                                        slice_units(plan->tile_n, of->tile_k, along_k[1]));
    plan->units_in_flight =
        of->prefetch * (plan->tile_m + plan->tile_n) * of->tile_k / UNIT_HALVES / taken->workgroup;
    constants->shared_units = MAX(constants->shared_units, units);
    taken->shared_bytes = constants->shared_units * UNIT_BYTES;
    taken->registers = fragment_registers(plan->sums, halves_held(plan));
    return of->tile_k % (of->subgroups_k * constants->k) == 0 && of->prefetch <= 2 &&
           taken->workgroup / constants->subgroup % of->prefetch == 0 &&
           plan->units_in_flight <= 32 && taken->shared_bytes <= gpu->max_shared_bytes;
}

bool staging_can_finish(const gpu_info *gpu, const fragment_plan *plan, int64_t tiles) {
    return plan->footprint.shared_bytes + UNIT_BYTES <= gpu->max_shared_bytes &&
           can_finish_splits(gpu, tiles);
}

int64_t staging_finishing_bytes(const gpu_info *gpu, const fragment_plan *plan, int64_t tiles,
                                int64_t splits, int64_t room) {
    const int64_t bytes = tiles * splits * plan->sums * plan->footprint.workgroup * 4;
    const bool is_little = splits * plan->tile_m * plan->tile_n <= MOST_SUMS_TO_FINISH;
    return splits > 1 && is_little && bytes <= room && staging_can_finish(gpu, plan, tiles) ? bytes
                                                                                            : 0;
}

int32_t slice_units(int32_t lines, int32_t depth, bool along_k) {
    return along_k ? lines * (depth / UNIT_HALVES | 1) : depth * (lines / UNIT_HALVES | 1);
}

/* A step takes some time for its products, and more for each line that its tile loads from global
 * memory and each subgroup from shared memory. */
double staging_speed(const fragment_plan *plan) {
    const fragment_constants *of = &plan->constants;
    const double from_global = 1.0 / plan->tile_m + 1.0 / plan->tile_n;
    const double from_shared = 1.0 / (of->blocks_m * of->m) + 1.0 / (of->blocks_n * of->n);
    return 1 / (0.05 + 3.5 * from_global + 1.5 * from_shared);
}

#define STAGING(down, across, deep, m, n, k)                                                       \
    { 0, down, across, deep, m, n, k, 1, 1, 0, 0 }

/* Of the rolled ones, those of 16 or more subgroups suit fragments of 8 rows, and narrow subgroups.
 */
const fragment_tiling *usual_stagings(const gpu_info *gpu, size_t *count) {
    static const fragment_tiling unrolled[] = {
        STAGING(2, 2, 1, 4, 4, 64),  STAGING(4, 2, 1, 2, 4, 64),  STAGING(2, 2, 1, 4, 2, 64),
        STAGING(4, 1, 1, 4, 4, 32),  STAGING(2, 2, 2, 2, 2, 128), STAGING(2, 2, 1, 2, 2, 64),
        STAGING(4, 1, 1, 2, 2, 32),  STAGING(4, 1, 1, 2, 1, 32),  STAGING(2, 2, 1, 1, 1, 128),
        STAGING(2, 2, 2, 2, 1, 128), STAGING(1, 2, 2, 1, 1, 256), STAGING(2, 2, 2, 1, 1, 256),
        STAGING(2, 2, 1, 3, 4, 64),
    };
    static const fragment_tiling rolled[] = {
        STAGING(2, 4, 1, 4, 2, 32), STAGING(4, 8, 1, 4, 1, 32), STAGING(4, 4, 1, 4, 1, 32),
        STAGING(2, 4, 1, 2, 2, 32), STAGING(2, 2, 1, 2, 2, 32), STAGING(4, 8, 1, 2, 1, 32),
        STAGING(4, 4, 1, 2, 1, 32), STAGING(2, 2, 1, 2, 1, 32), STAGING(2, 2, 1, 1, 1, 64),
        STAGING(1, 4, 1, 1, 1, 64), STAGING(2, 4, 1, 1, 1, 32), STAGING(4, 1, 1, 1, 1, 64),
    };
    *count = takes_rolled_loops(gpu) ? COUNT_OF(rolled) : COUNT_OF(unrolled);
    return takes_rolled_loops(gpu) ? rolled : unrolled;
}
