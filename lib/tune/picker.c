#include "tune/picker.h"

#include "os/thread.h"

/* A compiled candidate goes first if it promises this share of what the best does. */
#define GOOD_ENOUGH 0.3

static candidates *candidates_of(const picker *picker) {
    return &picker->evaluator->candidates;
}

static uint64_t hash_of_pipelines(const evaluator *evaluator, const operands *operands,
                                  const config *config) {
    gpu_job job = {0};
    evaluator->problem->family->record(&job, evaluator->tuning->gpu, evaluator->problem, config,
                                       operands);
    uint64_t hash = 0;
    const gpu_step *steps = job.steps;
    for (size_t i = 0; i < job.step_count; i++)
        if (steps[i].kind == GPU_STEP_DISPATCH)
            hash = hash_bytes(hash, &steps[i].variant, sizeof steps[i].variant);
    job_release(&job);
    return hash;
}

static vkern_status find_kernels(picker *picker) {
    const candidates *all = candidates_of(picker);
    const problem *problem = picker->evaluator->problem;
    picker->kernels = calloc(all->list.count, sizeof *picker->kernels);
    if (!picker->kernels)
        return FAIL_HOST_MEMORY();
    const operands operands = example_stand_ins(problem);
    for (size_t i = 0; i < all->list.count; i++)
        picker->kernels[i] =
            hash_of_pipelines(picker->evaluator, &operands, &all->list.items[i].config);
    return VKERN_OK;
}

static vkern_status create_guide(picker *picker) {
    const evaluator *evaluator = picker->evaluator;
    const tuning_settings *settings = &evaluator->tuning->settings;
    const candidates *all = candidates_of(picker);
    const family *family = evaluator->problem->family;
    const size_t parameters = (size_t)family_parameter_count(family);
    const size_t axes = parameters + (family->estimate != NULL);
    double *values = calloc(all->list.count, axes * sizeof *values);
    if (!values)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < all->list.count; i++) {
        const config *config = &all->list.items[i].config;
        double *point = values + i * axes;
        for (size_t axis = 0; axis < parameters; axis++)
            point[axis] = config->of[axis];
        if (family->estimate)
            point[parameters] =
                family->estimate(evaluator->tuning->gpu, evaluator->problem, config);
    }
    const vkern_status status = guide_create(values, all->list.count, (int)axes, settings->strategy,
                                             settings->seed, &picker->guide);
    free(values);
    return status;
}

vkern_status picker_create(evaluator *evaluator, picker *created) {
    *created = (picker){.evaluator = evaluator};
    const candidates *all = &evaluator->candidates;
    TRY(create_guide(created));
    for (size_t i = 0; i < all->list.count; i++)
        if (all->list.items[i].state != UNTRIED)
            TRY(picker_learn(created, &all->list.items[i]));
    return gpu_is_software(evaluator->tuning->gpu) ? VKERN_OK : find_kernels(created);
}

void picker_release(picker *picker) {
    guide_release(&picker->guide);
    free(picker->kernels);
    table_clear(&picker->compiled, NULL, NULL);
}

vkern_status picker_learn(picker *picker, const candidate *tried) {
    return guide_observe(&picker->guide, (size_t)(tried - candidates_of(picker)->list.items),
                         tried->seconds);
}

static bool is_compiled(const picker *picker, size_t place) {
    return !picker->kernels ||
           table_find(&picker->compiled, &picker->kernels[place], sizeof *picker->kernels);
}

/* These two give SIZE_MAX if there is none. */
static size_t next_starter(const picker *picker, bool only_if_uncompiled) {
    const candidates *all = candidates_of(picker);
    for (int i = 0; i < all->starter_count; i++)
        if (!picker->guide.tried[all->starters[i]] &&
            !(only_if_uncompiled && is_compiled(picker, all->starters[i])))
            return all->starters[i];
    return SIZE_MAX;
}

static size_t most_promising(const picker *picker, bool compiled) {
    const guide *guide = &picker->guide;
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < guide->point_count; i++)
        if (!guide->tried[i] && (found == SIZE_MAX || guide->merits[i] > guide->merits[found]) &&
            is_compiled(picker, i) == compiled)
            found = i;
    return found;
}

static vkern_status compile_next_batch(picker *picker) {
    /* Twice the processors evens out their work, when all will be tried anyway. */
    const int size = MIN(os_cpu_count() * (picker->guide.model ? 1 : 2), RUNNER_MAX_BATCH);
    candidate *batch[RUNNER_MAX_BATCH];
    int count = 0;
    while (count < size) {
        size_t place = next_starter(picker, true);
        place = place == SIZE_MAX ? most_promising(picker, false) : place;
        if (place == SIZE_MAX)
            break;
        if (!table_insert(&picker->compiled, &picker->kernels[place], sizeof(uint64_t), "", 1))
            return FAIL_HOST_MEMORY();
        batch[count++] = &candidates_of(picker)->list.items[place];
    }
    return evaluator_compile(picker->evaluator, batch, count);
}

vkern_status picker_pick(picker *picker, candidate **next) {
    const guide *guide = &picker->guide;
    size_t place = 0;
    TRY(guide_choose(&picker->guide, &place));
    if (next_starter(picker, false) != SIZE_MAX) {
        place = next_starter(picker, false);
    } else if (!is_compiled(picker, place)) {
        const size_t ready = most_promising(picker, true);
        if (ready != SIZE_MAX &&
            (!guide->model || guide->merits[ready] >= GOOD_ENOUGH * guide->merits[place]))
            place = ready;
    }
    *next = &candidates_of(picker)->list.items[place];
    return is_compiled(picker, place) ? VKERN_OK : compile_next_batch(picker);
}
