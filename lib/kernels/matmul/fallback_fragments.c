/* The fallback's choices on matrix units. Their speeds are those on an H100, and are scaled so that
 * the best of them has the speed that the model gives. */
#include "kernels/matmul/cost_model.h"
#include "kernels/matmul/fragments.h"

#include "base/numbers.h"
#include "kernels/product/split.h"

#define FRAGMENTS(down, across, m, n, k)                                                           \
    [SUBGROUPS_M] = (down), [SUBGROUPS_N] = (across), [BLOCKS_M] = (m), [BLOCKS_N] = (n),          \
    [TILE_K] = (k), [BAND] = 1, [SPLIT_K] = 1
#define STAGED_FRAGMENTS(down, across, deep, m, n, k)                                              \
    {                                                                                              \
        {                                                                                          \
            [ALGORITHM] = STAGED,                                                                  \
            FRAGMENTS(down, across, m, n, k), [SUBGROUPS_K] = (deep), [STAGES] = 1, [PREFETCH] = 1 \
        }                                                                                          \
    }
#define PACKED_FRAGMENTS(m, n, k, steps)                                                           \
    {                                                                                              \
        { [ALGORITHM] = PACKED, FRAGMENTS(2, 2, m, n, k), [PREFETCH] = (steps) }                   \
    }

/* For a device with many registers. They were fitted as the tiles of fallback.c were. */
static const choice unrolled[] = {
    {STAGED_FRAGMENTS(2, 2, 1, 4, 4, 64), GPU_FASTEST_MATRIX_UNITS},
    {STAGED_FRAGMENTS(4, 2, 1, 3, 4, 64), 6.3},
    {STAGED_FRAGMENTS(2, 4, 1, 3, 3, 64), 5.2},
    {STAGED_FRAGMENTS(2, 2, 2, 2, 2, 128), 4},
    {STAGED_FRAGMENTS(2, 2, 1, 2, 2, 64), 3.8},
    {STAGED_FRAGMENTS(4, 1, 1, 2, 4, 32), 3.7},
    {STAGED_FRAGMENTS(2, 2, 1, 1, 1, 128), 2.25},
    {STAGED_FRAGMENTS(1, 1, 1, 2, 2, 32), 2.25},
    {STAGED_FRAGMENTS(1, 2, 2, 1, 1, 256), 1.6},
    {STAGED_FRAGMENTS(2, 1, 2, 1, 1, 256), 1.4},
};

/* These are faster than staging only if each invocation loads its own part of a fragment. */
static const choice packed_halves[] = {{PACKED_FRAGMENTS(4, 4, 256, 3), 7.3},
                                       {PACKED_FRAGMENTS(2, 2, 128, 4), 5.6}};

static const choice packed_splits[] = {{PACKED_FRAGMENTS(4, 2, 64, 2), 2.3},
                                       {PACKED_FRAGMENTS(2, 2, 64, 1), 1.5}};

/* False if it does not suit the device. */
static bool adapt(const cost_model *model, config *config, plan *plan) {
    const matmul_problem *matmul = model->matmul;
    const gpu_info *gpu = model->gpu;
    int32_t *of = config->of;
    of[FRAGMENT] = largest_fragment(gpu, matmul->base.dtype);
    of[SUBGROUP] = gpu_narrowest_subgroup(gpu);
    of[ROLLED] = takes_rolled_loops(gpu);
    of[BY_LANE] = of[ALGORITHM] == PACKED && gpu->keeps_fragment_layouts;
    return plan_make(gpu, matmul, config, 0, plan) &&
           (!of[ROLLED] || footprint_fits(gpu, plan->footprint)) &&
           (!gpu_is_software(gpu) || plan->sums <= 8);
}

static void enter_scaled(cost_model *model, const choice *choices, size_t count, double scale) {
    for (size_t i = 0; i < count; i++) {
        choice each = {choices[i].config, choices[i].speed * scale};
        plan plan;
        if (adapt(model, &each.config, &plan))
            cost_model_enter(model, each);
    }
}

static void enter_rolled(cost_model *model, double best_speed) {
    choice fitting[MOST_USUAL_STAGINGS];
    size_t count = 0, usual_count = 0;
    const fragment_tiling *usual = usual_stagings(model->gpu, &usual_count);
    double fastest = 0;
    for (const fragment_tiling *of = usual; of < usual + usual_count; of++) {
        config each = STAGED_FRAGMENTS(of->subgroups_m, of->subgroups_n, of->subgroups_k,
                                       of->blocks_m, of->blocks_n, of->tile_k);
        plan plan;
        if (!adapt(model, &each, &plan))
            continue;
        fitting[count] = (choice){each, staging_speed(&plan.fragments)};
        fastest = MAX(fastest, fitting[count].speed);
        count++;
    }
    if (count > 0)
        enter_scaled(model, fitting, count, best_speed / fastest);
}

static void enter_splits(cost_model *model, double scale) {
    size_t count = 0;
    const fragment_tiling *usual = usual_splits(model->gpu, &count);
    for (const fragment_tiling *of = usual; of < usual + count; of++) {
        config each = STAGED_FRAGMENTS(of->subgroups_n, of->subgroups_m, 1, of->blocks_n,
                                       of->blocks_m, of->tile_k);
        plan plan;
        if (adapt(model, &each, &plan))
            cost_model_enter(model, (choice){each, scale * split_speed(&plan.fragments, true)});
    }
    enter_scaled(model, packed_splits, takes_rolled_loops(model->gpu) ? 2 : 1, scale);
}

void enter_matrix_units(cost_model *model) {
    const gpu_info *gpu = model->gpu;
    const double speed = matrix_speed(gpu, model->matmul->base.dtype);
    const double scale = speed / GPU_FASTEST_MATRIX_UNITS;
    if (speed == 0)
        return;
    if (model->matmul->precision) {
        enter_splits(model, scale);
        return;
    }
    if (product_narrowest(&model->whole) <= 2)
        return;
    if (takes_rolled_loops(gpu)) {
        enter_rolled(model, speed);
        return;
    }
    enter_scaled(model, unrolled, COUNT_OF(unrolled), scale);
    if (gpu->keeps_fragment_layouts)
        enter_scaled(model, packed_halves, COUNT_OF(packed_halves), scale);
}
