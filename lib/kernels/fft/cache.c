#include "kernels/fft/cache.h"

enum { DEFAULT_PLAN_LIMIT = 128 };

cached_plan *cached_plan_hold(cached_plan *plan) {
    if (plan)
        atomic_fetch_add(&plan->holders, 1);
    return plan;
}

void cached_plan_let_go(cached_plan *plan) {
    if (!plan || atomic_fetch_sub(&plan->holders, 1) > 1)
        return;
    schedule_release(&plan->schedule);
    free(plan);
}

void fft_cache_keep_newest(fft_cache *cache, uint64_t count) {
    cached_plan **link = &cache->newest;
    for (cache->counts.plans = 0; *link && cache->counts.plans < count; cache->counts.plans++)
        link = &(*link)->older;
    while (*link) {
        cached_plan *dropped = *link;
        *link = dropped->older;
        cached_plan_let_go(dropped);
    }
}

void fft_cache_init(fft_cache *cache) {
    os_mutex_init(&cache->lock);
    cache->counts =
        (vkern_fft_cache_info){.size = sizeof cache->counts, .plan_limit = DEFAULT_PLAN_LIMIT};
}

void fft_cache_release(fft_cache *cache) {
    fft_cache_keep_newest(cache, 0);
    os_mutex_destroy(&cache->lock);
}

static bool serves(const cached_plan *plan, const fft_problem *problem, fft_sharing sharing) {
    return plan->sharing == sharing &&
           memcmp(&plan->problem.base, &problem->base, fft_family.problem_bytes) == 0;
}

static cached_plan *take_out(fft_cache *cache, const cached_plan *wanted) {
    for (cached_plan **link = &cache->newest; *link; link = &(*link)->older) {
        cached_plan *each = *link;
        if (serves(each, &wanted->problem, wanted->sharing) &&
            each->chosen.source == wanted->chosen.source &&
            config_distance(&each->chosen.config, &wanted->chosen.config) == 0) {
            *link = each->older;
            return each;
        }
    }
    return NULL;
}

static vkern_status make(const gpu_info *gpu, const cached_plan *wanted, cached_plan **plan) {
    cached_plan *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    memcpy(made, wanted, sizeof *made);
    atomic_init(&made->holders, 1);
    const vkern_status status = schedule_make(gpu, &made->problem, &made->chosen.config,
                                              made->sharing, false, &made->schedule);
    if (status == VKERN_OK)
        *plan = made;
    else
        cached_plan_let_go(made);
    return status;
}

/* Only to use all processors. A failure shows when the transform runs. */
static void compile_ahead(const encoder *encoder, const fft_schedule *schedule,
                          const operands *operands) {
    gpu_job job = {.hooks = encoder->job.hooks};
    schedule_record(&job, schedule, operands);
    gpu_count_spills(encoder->gpu, &job, &(int32_t){0});
    job_release(&job);
}

vkern_status cache_find(fft_cache *cache, const encoder *encoder, const fft_problem *problem,
                        const operands *operands, cached_plan **plan) {
    const fft_sharing sharing = fft_sharing_of(&encoder->job, operands);
    if (*plan && serves(*plan, problem, sharing))
        return VKERN_OK;
    cached_plan wanted = {.sharing = sharing,
                          .chosen = encoder_select(encoder, &problem->base, operands, sharing)};
    TRY(selection_check(&problem->base, &wanted.chosen));
    memcpy(&wanted.problem, problem, sizeof *problem);
    os_lock(&cache->lock);
    cached_plan *found = take_out(cache, &wanted);
    const bool is_new = !found;
    ++*(is_new ? &cache->counts.misses : &cache->counts.hits);
    const vkern_status status = is_new ? make(encoder->info, &wanted, &found) : VKERN_OK;
    if (status == VKERN_OK) {
        found->older = cache->newest;
        cache->newest = cached_plan_hold(found);
        if (is_new)
            fft_cache_keep_newest(cache, cache->counts.plan_limit);
    }
    os_unlock(&cache->lock);
    TRY(status);
    if (is_new)
        compile_ahead(encoder, &found->schedule, operands);
    cached_plan_let_go(*plan);
    *plan = found;
    return VKERN_OK;
}
