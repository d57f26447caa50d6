#include "kernels/matmul/plan.h"

#include "base/numbers.h"

const algorithm *const matmul_algorithms[] = {[TILED] = &tiled_algorithm,
                                              [DIRECT] = &direct_algorithm,
                                              [STAGED] = &staged_algorithm,
                                              [PACKED] = &packed_algorithm,
                                              [QUANTIZED] = &quantized_algorithm};

static int64_t scratch_limit(const gpu_info *gpu, const matmul_problem *matmul) {
    int64_t bytes = 0;
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++)
        bytes += matmul_bytes_of(matmul, matrix);
    /* It is one allocation, whose pieces get rounded up, and may be counted in 16-bit cells. */
    const int64_t largest = MIN((int64_t)gpu->facts.max_array_bytes, 4 * GIB) - MIB;
    return MIN(2 * bytes, largest);
}

static void plan_padding(const matmul_problem *matmul, int64_t room, plan *plan) {
    const product whole = product_of(matmul, NULL);
    for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++) {
        const int64_t bytes = padded_bytes(&whole, matrix);
        const bool is_split = matrix == MATRIX_B && plan->splits_b;
        plan->pads[matrix] = !is_split && whole.of[matrix].run < plan->kernel.load_run &&
                             plan->scratch_bytes + bytes <= room &&
                             bytes / dtype_bytes(whole.of[matrix].dtype) <= INT32_MAX;
        plan->scratch_bytes += plan->pads[matrix] ? bytes : 0;
    }
}

/* Only the tiles of the last wave are split, over the processors that would wait for them. */
static void plan_balancing(const gpu_info *gpu, int64_t tiles, int64_t bytes, plan *plan) {
    plan->whole_tiles = tiles - tiles % gpu->processors;
    plan->finishing_bytes = bytes;
    plan->fragments.constants.wave = gpu->processors;
    memcpy(plan->kernel.own, &plan->fragments.constants, sizeof plan->fragments.constants);
}

bool plan_make(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
               int64_t spent, plan *plan) {
    *plan = (struct plan){0};
    if (!matmul_algorithms[config->of[ALGORITHM]]->shape(gpu, matmul, config, plan) ||
        !gpu_allows_workgroup(gpu, plan->kernel.workgroup) ||
        !gpu_allows_subgroups(gpu, config->of[SUBGROUP], plan->kernel.workgroup))
        return false;
    plan->kernel.multiplies = true;
    const int64_t *mnk = matmul->base.shape, k = mnk[MATMUL_K];
    const bool may_split = config->of[SPLIT_K] > 1;
    const bool wants_room = plan->scratch_bytes > 0 || config->of[PAD] || may_split;
    const int64_t room = wants_room ? MAX(scratch_limit(gpu, matmul) - spent, 0) : 0;
    if (plan->scratch_bytes > room)
        return false;
    if (config->of[PAD])
        plan_padding(matmul, room, plan);

    const int64_t partial_bytes = matmul_batches(matmul) * mnk[MATMUL_M] * mnk[MATMUL_N] *
                                  dtype_bytes(matmul_sum_type(matmul->base.dtype));
    const int64_t tiles = matmul_batches(matmul) * ceil_div(mnk[MATMUL_M], plan->kernel.tile_m) *
                          ceil_div(mnk[MATMUL_N], plan->kernel.tile_n);
    const bool may_finish = config->of[ALGORITHM] == STAGED && !matmul->accumulate &&
                            !matmul->weights && !plan->splits_b;
    const int64_t part_bytes = tiles % gpu->processors * plan->sums * plan->kernel.workgroup * 4;
    const bool balances = config->of[BALANCED] && may_finish && tiles > gpu->processors &&
                          part_bytes > 0 &&
                          staging_can_finish(gpu, &plan->fragments, gpu->processors);
    const int64_t splits =
        CLAMP((room - plan->scratch_bytes) / (balances ? part_bytes : partial_bytes), 1,
              config->of[SPLIT_K]);
    int64_t step = plan->kernel.tile_k;
    while (matmul_bits_of(matmul, MATRIX_B) && step % matmul->block != 0)
        step *= 2;
    plan->split_depth = round_up(ceil_div(k, splits), step);
    plan->splits = ceil_div(k, plan->split_depth);
    if (plan->max_depth)
        plan->split_depth = MIN(plan->split_depth, round_up(plan->max_depth, step));
    if (balances && plan->splits > 1)
        plan_balancing(gpu, tiles, plan->splits * part_bytes, plan);
    else if (may_finish)
        plan->finishing_bytes = staging_finishing_bytes(gpu, &plan->fragments, tiles, plan->splits,
                                                        room - plan->scratch_bytes);
    if (plan->split_depth < k)
        plan->scratch_bytes +=
            plan->finishing_bytes ? plan->finishing_bytes : plan->splits * partial_bytes;
    return true;
}

int64_t plan_groups(const product *whole, const plan *plan) {
    return plan->whole_tiles +
           ceil_div(plan->splits * (product_tiles(whole, &plan->kernel) - plan->whole_tiles),
                    plan->kernel.tiles_in_group);
}

double plan_fill(const gpu_info *gpu, const product *whole, const plan *plan) {
    const kernel *kernel = &plan->kernel;
    const int64_t others = round_up(plan_groups(whole, plan) - plan->whole_tiles, gpu->processors);
    const double depth =
        (double)others * (double)MAX(plan->split_depth, ceil_div(whole->k, plan->splits)) +
        (double)plan->whole_tiles * (double)whole->k;
    const double room = depth * kernel->tiles_in_group * kernel->tile_m * kernel->tile_n;
    return (double)product_outputs(whole) * (double)whole->k / room;
}
