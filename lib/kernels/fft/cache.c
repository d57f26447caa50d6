#include "kernels/fft/cache.h"

#include "base/sized.h"
#include <vkern/fft.h>

enum { DEFAULT_PLAN_LIMIT = 128 };

/* Under the device's fft_lock. It holds each plan that it lists. */
typedef struct fft_cache {
    cached_plan *newest;
    vkern_fft_cache_info counts;
} fft_cache;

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

static void keep_newest(fft_cache *cache, uint64_t count) {
    cached_plan **link = &cache->newest;
    for (cache->counts.plans = 0; *link && cache->counts.plans < count; cache->counts.plans++)
        link = &(*link)->older;
    while (*link) {
        cached_plan *dropped = *link;
        *link = dropped->older;
        cached_plan_let_go(dropped);
    }
}

static void destroy(fft_cache *cache) {
    keep_newest(cache, 0);
    free(cache);
}

/* Takes the lock, unless it fails. */
static vkern_status enter(vkern_device *device) {
    os_lock(&device->fft_lock);
    if (device->fft_cache)
        return VKERN_OK;
    device->fft_cache = calloc(1, sizeof(fft_cache));
    if (!device->fft_cache) {
        os_unlock(&device->fft_lock);
        return FAIL_HOST_MEMORY();
    }
    device->fft_cache->counts.plan_limit = DEFAULT_PLAN_LIMIT;
    device->release_fft_cache = destroy;
    return VKERN_OK;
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

static vkern_status make(const vkern_device *device, const cached_plan *wanted,
                         cached_plan **plan) {
    cached_plan *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    memcpy(made, wanted, sizeof *made);
    atomic_init(&made->holders, 1);
    const vkern_status status = schedule_make(&device->for_kernels, &made->problem,
                                              &made->chosen.config, made->sharing, &made->schedule);
    if (status == VKERN_OK)
        *plan = made;
    else
        cached_plan_let_go(made);
    return status;
}

typedef struct planning {
    vkern_device *device;
    const fft_problem *problem;
    fft_sharing sharing;
} planning;

static void record_plan(const void *context, const config *config, gpu_job *job) {
    const planning *of = context;
    fft_schedule schedule;
    job->status =
        schedule_make(&of->device->for_kernels, of->problem, config, of->sharing, &schedule);
    if (job->status == VKERN_OK)
        schedule_record(job, &schedule, &(operands){0});
    schedule_release(&schedule);
}

/* Only to use all processors. A failure shows when the transform runs. */
static void compile_ahead(gpu *gpu, const fft_schedule *schedule) {
    gpu_job job = {0};
    schedule_record(&job, schedule, &(operands){0});
    gpu_count_spills(gpu, &job, &(int32_t){0});
    job_release(&job);
}

vkern_status cache_find(vkern_device *device, const fft_problem *problem, fft_sharing sharing,
                        cached_plan **plan) {
    if (*plan && serves(*plan, problem, sharing))
        return VKERN_OK;
    const compiler compiler = {device->gpu, record_plan, &(planning){device, problem, sharing},
                               sharing};
    cached_plan wanted = {.sharing = sharing,
                          .chosen = selector_choose(device->selector, &problem->base, &compiler)};
    TRY(selection_check(&problem->base, &wanted.chosen));
    memcpy(&wanted.problem, problem, sizeof *problem);
    TRY(enter(device));
    fft_cache *cache = device->fft_cache;
    cached_plan *found = take_out(cache, &wanted);
    const bool is_new = !found;
    ++*(is_new ? &cache->counts.misses : &cache->counts.hits);
    const vkern_status status = is_new ? make(device, &wanted, &found) : VKERN_OK;
    if (status == VKERN_OK) {
        found->older = cache->newest;
        cache->newest = cached_plan_hold(found);
        if (is_new)
            keep_newest(cache, cache->counts.plan_limit);
    }
    os_unlock(&device->fft_lock);
    TRY(status);
    if (is_new)
        compile_ahead(device->gpu, &found->schedule);
    cached_plan_let_go(*plan);
    *plan = found;
    return VKERN_OK;
}

vkern_status vkern_fft_cache_get_info(vkern_device *device, vkern_fft_cache_info *info) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(info);
    TRY(enter(device));
    vkern_fft_cache_info counts = device->fft_cache->counts;
    os_unlock(&device->fft_lock);
    const gpu_lookup_use tables = gpu_get_lookup_use(device->gpu);
    counts.size = sizeof counts;
    counts.table_bytes = (uint64_t)tables.bytes;
    counts.table_limit_bytes = (uint64_t)tables.limit_bytes;
    return error_in(__func__,
                    sized_write("info", &counts, SIZE_THROUGH(vkern_fft_cache_info, misses), info));
}

vkern_status vkern_fft_cache_set_limits(vkern_device *device, uint64_t plans,
                                        uint64_t table_bytes) {
    REQUIRE_ARGUMENT(device);
    TRY(enter(device));
    device->fft_cache->counts.plan_limit = plans;
    keep_newest(device->fft_cache, plans);
    os_unlock(&device->fft_lock);
    gpu_limit_lookups(device->gpu, (int64_t)MIN(table_bytes, INT64_MAX));
    return VKERN_OK;
}

vkern_status vkern_fft_cache_clear(vkern_device *device) {
    REQUIRE_ARGUMENT(device);
    TRY(enter(device));
    keep_newest(device->fft_cache, 0);
    os_unlock(&device->fft_lock);
    gpu_drop_idle_lookups(device->gpu);
    return VKERN_OK;
}
