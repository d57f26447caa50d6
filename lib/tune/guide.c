#include "tune/guide.h"

#include "base/error.h"
#include "base/numbers.h"
#include <math.h>
#include <stdlib.h>

/* With fewer trials than this, the model has too little to go on. */
enum { FIRST_GUIDED_TRIAL = 8 };

vkern_status guide_create(const double *values, size_t point_count, int axis_count,
                          vkern_strategy strategy, uint64_t seed, guide *created) {
    *created = (guide){.point_count = point_count,
                       .tried = calloc(point_count, sizeof(bool)),
                       .lots = calloc(point_count, sizeof(float)),
                       .expected = calloc(point_count, sizeof(float))};
    if (!created->tried || !created->lots || !created->expected)
        return FAIL_HOST_MEMORY();
    seed = splitmix64(&seed);
    for (size_t i = 0; i < point_count; i++)
        created->lots[i] = (float)(splitmix64(&seed) >> 40);
    return strategy == VKERN_STRATEGY_EXHAUSTIVE
               ? VKERN_OK
               : model_create(values, point_count, axis_count, &created->model);
}

void guide_release(guide *guide) {
    model_destroy(guide->model);
    free(guide->tried);
    free(guide->lots);
    free(guide->expected);
    *guide = (struct guide){0};
}

vkern_status guide_observe(guide *guide, size_t point, double seconds) {
    if (guide->tried[point])
        return VKERN_OK;
    guide->tried[point] = true;
    guide->tried_count++;
    return guide->model ? model_observe(guide->model, point, isnan(seconds) ? 0 : 1 / seconds)
                        : VKERN_OK;
}

vkern_status guide_choose(guide *guide, size_t *best) {
    const bool is_guided = guide->model && guide->tried_count >= FIRST_GUIDED_TRIAL;
    if (is_guided)
        TRY(model_expect(guide->model, guide->expected));
    const float *merits = guide->merits = is_guided ? guide->expected : guide->lots;
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < guide->point_count; i++)
        if (!guide->tried[i] && (found == SIZE_MAX || merits[i] > merits[found]))
            found = i;
    *best = found;
    return VKERN_OK;
}
