/* A barrier waits for all that came before it. So small dispatches share the GPU only if they stand
 * in one wave, between the same two barriers. Each moves up to the first wave that it can be in. */
#include "gpu/internal.h"

#include "base/numbers.h"

/* A step passes no more than these. */
enum { WINDOW = 48 };

typedef struct placed_step {
    size_t job, position, wave;
    const gpu_step *step;
    hazard_range ranges[GPU_MAX_SPANS];
} placed_step;

static bool must_follow(const placed_step *later, const placed_step *earlier) {
    bool found = later->step->kind == GPU_STEP_FENCE || earlier->step->kind == GPU_STEP_FENCE;
    for (int i = 0; !found && i < later->step->span_count; i++)
        found = hazard_conflicts(earlier->ranges, earlier->step->span_count, later->ranges[i]);
    return found;
}

static int by_wave(const void *first, const void *second) {
    const placed_step *a = first, *b = second;
    if (a->wave != b->wave)
        return a->wave < b->wave ? -1 : 1;
    return a->position < b->position ? -1 : a->position > b->position;
}

static void find_waves(placed_step *steps, size_t count) {
    size_t least = 0;
    for (size_t i = 0; i < count; i++) {
        least = i > WINDOW ? MAX(least, steps[i - WINDOW - 1].wave) : 0;
        steps[i].wave = least;
        for (size_t j = i - MIN(i, WINDOW); j < i; j++)
            if (steps[j].wave >= steps[i].wave && must_follow(&steps[i], &steps[j]))
                steps[i].wave = steps[j].wave + 1;
    }
}

vkern_status commands_add_in_waves(gpu *gpu, gpu_commands *commands, const gpu_job *jobs,
                                   const job_places *places, size_t count) {
    size_t step_count = 0;
    for (size_t i = 0; i < count; i++)
        step_count += jobs[i].step_count;
    placed_step *steps = malloc((step_count + 1) * sizeof *steps), *next = steps;
    if (!steps)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < jobs[i].step_count; j++, next++) {
            *next = (placed_step){i, (size_t)(next - steps), .step = &jobs[i].steps[j]};
            gpu_span spans[GPU_MAX_SPANS];
            job_resolve(&jobs[i], next->step, &places[i], spans);
            for (int k = 0; k < next->step->span_count; k++)
                next->ranges[k] = hazard_range_of(&spans[k], k >= next->step->input_count);
        }
    find_waves(steps, step_count);
    qsort(steps, step_count, sizeof *steps, by_wave);
    for (size_t i = 0; i < step_count && commands->open; i++)
        commands_add_step(gpu, commands, &jobs[steps[i].job], steps[i].step, &places[steps[i].job]);
    free(steps);
    return VKERN_OK;
}
