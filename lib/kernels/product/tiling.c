#include "kernels/product/tiling.h"

#include "base/numbers.h"

/* For addresses and counters, as Mesa's compilers for five makers' GPUs take them. */
enum { OTHER_REGISTERS_ROLLED = 24, OTHER_REGISTERS_UNROLLED = 32 };

/* The columns that each invocation computes, or 0 if its teams of 32 do not make up the tile. */
static int32_t thread_n_of(const tiling *of) {
    const int32_t team_rows = 32 / of->lanes_n * of->thread_m, teams_down = of->tile_m / team_rows;
    if (of->thread_m % 4 != 0 || of->tile_m % team_rows != 0 ||
        of->workgroup / 32 % teams_down != 0)
        return 0;
    const int32_t lanes_across = of->workgroup / 32 / teams_down * of->lanes_n;
    return of->tile_n % (4 * lanes_across) == 0 ? of->tile_n / lanes_across : 0;
}

bool tiling_plan_make(const gpu_info *gpu, vkern_dtype dtype, const tiling *of, tiling_plan *plan) {
    const int32_t words = dtype == VKERN_F64 ? 2 : 1, rows = tiling_rows(dtype, of);
    const int32_t shared_bytes = 4 * words * of->stages * rows * (of->tile_m + of->tile_n + 8);
    if ((dtype == VKERN_F16 ? of->tile_k : rows) > 32 || rows < 4 ||
        (of->has_pairs && tiling_k_in_word(dtype) == 1) || shared_bytes > gpu->max_shared_bytes)
        return false;
    const int32_t thread_n = thread_n_of(of), sums = of->thread_m * thread_n;
    if (thread_n == 0 || thread_n > 16 || sums * words > 144)
        return false;
    const int32_t fetched = (of->tile_m + of->tile_n) * rows / of->workgroup;
    const int32_t fragments = (of->is_rolled ? 1 : 2) * (of->thread_m + thread_n);
    const int32_t registers = words * (sums + fragments + fetched) +
                              (of->is_rolled ? OTHER_REGISTERS_ROLLED : OTHER_REGISTERS_UNROLLED);
    *plan = (tiling_plan){.constants = {of->thread_m, thread_n, of->lanes_n, of->stages,
                                        of->is_rolled, of->has_pairs},
                          .sums = sums,
                          .fetched = fetched,
                          .footprint = {of->workgroup, registers, shared_bytes}};
    return true;
}

static bool fits_within(const gpu_info *gpu, footprint of, double slack, int32_t widening) {
    const int64_t groups = MAX(gpu->busy_invocations / of.workgroup, 1);
    return of.registers * widening <= slack * gpu->registers &&
           (int64_t)of.registers * of.workgroup <= gpu->processor_registers &&
           (double)(groups * of.shared_bytes) <= slack * gpu->processor_shared_bytes;
}

bool footprint_fits(const gpu_info *gpu, footprint of) {
    return fits_within(gpu, of, 1, 1);
}

bool footprint_may_fit(const gpu_info *gpu, footprint of, int32_t subgroup) {
    return fits_within(gpu, of, 1.35, MAX(subgroup / MAX(gpu->min_subgroup_size, 1), 1));
}

int32_t footprint_subgroup(const gpu_info *gpu, footprint of) {
    const int32_t narrowest = gpu_narrowest_subgroup(gpu);
    return 2 * of.registers > gpu->registers && gpu_allows_subgroups(gpu, narrowest, of.workgroup)
               ? narrowest
               : 0;
}

bool tiling_fit(const gpu_info *gpu, vkern_dtype dtype, int32_t loader_registers, tiling *of) {
    for (int32_t is_rolled = 0; is_rolled <= 1; is_rolled++) {
        of->is_rolled = is_rolled;
        tiling_plan plan;
        if (!tiling_plan_make(gpu, dtype, of, &plan))
            return false;
        plan.footprint.registers += loader_registers;
        of->subgroup = footprint_subgroup(gpu, plan.footprint);
        if (footprint_fits(gpu, plan.footprint))
            return true;
    }
    return false;
}

bool tiling_promising(const gpu_info *gpu, vkern_dtype dtype, int32_t loader_registers,
                      const tiling *of) {
    tiling_plan plan;
    if (!tiling_plan_make(gpu, dtype, of, &plan))
        return false;
    plan.footprint.registers += loader_registers;
    return footprint_may_fit(gpu, plan.footprint, of->subgroup) &&
           !(of->is_rolled && gpu_has_many_registers(gpu)) &&
           (!of->has_pairs ||
            (gpu->features & (dtype == VKERN_F16 ? GPU_DOT_F16 : GPU_DOT_BYTES))) &&
           (of->subgroup == 0 || gpu->min_subgroup_size < gpu->max_subgroup_size);
}

int64_t depth_within_loop_limit(const gpu_info *gpu, int32_t sums) {
    const int32_t limit = gpu_loop_limit_for_sums(gpu);
    return limit ? floor_pow2(limit / (2 * MAX(sums, 32))) : 0;
}
