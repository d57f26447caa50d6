#include "kernels/product/split.h"

#include "base/numbers.h"

enum { STEP = 16, SPLITTING_WORKGROUP = 128, LONGEST_SLICE = 64 };

int64_t split_depth_of(const weight_lines *of) {
    return round_up(round_up(of->channels, 4) * of->taps, STEP);
}

int64_t split_words_of(const weight_lines *of) {
    return of->count * (split_depth_of(of) + 1);
}

void record_splitting(gpu_job *job, const weight_lines *of, gpu_span to) {
    const bool are_adjacent = of->line_step == 1;
    const int32_t constants[] = {SPLITTING_WORKGROUP, are_adjacent};
    const int32_t arguments[] = {(int32_t)of->count,     (int32_t)of->channels,
                                 (int32_t)of->taps,      (int32_t)split_depth_of(of),
                                 (int32_t)of->line_step, (int32_t)of->channel_step,
                                 (int32_t)of->tap_step};
    job_dispatch(job, &(gpu_dispatch){.shader = &shader_split_lines,
                                      .groups = ceil_div(of->count, are_adjacent ? 8 : 2),
                                      .constants = constants,
                                      .constant_bytes = sizeof constants,
                                      .spans = (gpu_span[]){of->span, to},
                                      .input_count = 1,
                                      .output_count = 1,
                                      .arguments = arguments,
                                      .argument_bytes = sizeof arguments});
}

gpu_span split_weights_for(gpu_job *job, const weight_lines *of, gpu_span ready) {
    if (ready.end)
        return ready;
    const gpu_span made = job_scratch(job, 4 * split_words_of(of));
    record_splitting(job, of, made);
    return made;
}

bool split_plan_make(const gpu_info *gpu, const fragment_tiling *of, bool live_is_a,
                     fragment_plan *plan) {
    if (of->subgroups_k != 1 || of->prefetch != 1 || of->tile_k % STEP != 0 ||
        of->tile_k > LONGEST_SLICE || gpu->loop_limit || !gpu_can_shuffle(gpu) ||
        !(gpu->subgroup_operations & SUBGROUPS_VOTE) ||
        !fragment_plan_make(gpu, VKERN_F16, of, plan))
        return false;
    fragment_constants *constants = &plan->constants;
    footprint *taken = &plan->footprint;
    const int32_t lines = plan->tile_m + plan->tile_n;
    constants->shared_units =
        MAX(constants->shared_units, of->stages * lines * (of->tile_k / 4 + 1));
    taken->shared_bytes = constants->shared_units * UNIT_BYTES +
                          4 * of->stages * (live_is_a ? plan->tile_m : plan->tile_n);
    plan->units_in_flight = lines * of->tile_k / 4 / taken->workgroup;
    /* Both parts of a row of b's fragments and of one of a's, a product, and its correction. */
    const int32_t in_fragments =
        2 * (constants->m + constants->blocks_n * constants->n) * constants->k;
    const int32_t halves = (in_fragments + 4 * constants->m * constants->n) / constants->subgroup;
    taken->registers =
        fragment_registers(5 * plan->sums / 4, 3 * plan->units_in_flight * UNIT_HALVES / 2 +
                                                   (of->is_rolled ? 2 * halves + 64 : halves));
    return constants->subgroup >= LONGEST_SLICE / UNIT_HALVES && plan->units_in_flight <= 32 &&
           taken->shared_bytes <= gpu->max_shared_bytes;
}

#define SPLITTING(down, across, m, n, k)                                                           \
    { 0, down, across, 1, m, n, k, 1, 1, 0, 0 }

const fragment_tiling *usual_splits(const gpu_info *gpu, size_t *count) {
    static const fragment_tiling unrolled[] = {
        SPLITTING(2, 2, 4, 2, 32), SPLITTING(4, 2, 2, 4, 32), SPLITTING(4, 1, 2, 3, 32),
        SPLITTING(4, 2, 3, 2, 32), SPLITTING(2, 2, 2, 4, 32), SPLITTING(2, 2, 2, 2, 32),
        SPLITTING(1, 4, 2, 2, 32), SPLITTING(2, 2, 1, 1, 64)};
    static const fragment_tiling rolled[] = {SPLITTING(2, 4, 4, 2, 16), SPLITTING(2, 4, 2, 2, 16),
                                             SPLITTING(4, 8, 2, 1, 16), SPLITTING(2, 4, 2, 1, 32),
                                             SPLITTING(4, 4, 2, 1, 32), SPLITTING(2, 2, 1, 1, 16)};
    *count = takes_rolled_loops(gpu) ? COUNT_OF(rolled) : COUNT_OF(unrolled);
    return takes_rolled_loops(gpu) ? rolled : unrolled;
}

/* There are three times the products and twice the loads, and each tile splits its live lines. */
double split_speed(const fragment_plan *plan, bool live_is_a) {
    return 1 / (2 / staging_speed(plan) + 0.05 + 6.0 / (live_is_a ? plan->tile_n : plan->tile_m));
}
