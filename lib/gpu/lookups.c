/* The lookup tables that a device keeps. */
#include "gpu/internal.h"

/* More would make the search for one slow. */
enum { MOST_KEPT = 1024 };

/* These two need the lock. */

static gpu_kept_lookup *hold_if_kept(gpu_lookups *all, const gpu_lookup *wanted) {
    gpu_kept_lookup **link = &all->newest;
    while (*link && !lookups_are_equal(&(*link)->what, wanted))
        link = &(*link)->older;
    gpu_kept_lookup *found = *link;
    if (found) {
        *link = found->older;
        found->older = all->newest;
        all->newest = found;
        found->holders++;
    }
    return found;
}

static void drop_idle_beyond(gpu *gpu, int64_t bytes) {
    int room = MOST_KEPT;
    for (gpu_kept_lookup **link = &gpu->lookups.newest; *link;) {
        gpu_kept_lookup *each = *link;
        if (each->holders > 0 || (each->buffer.bytes <= bytes && room > 0)) {
            bytes -= each->buffer.bytes;
            room--;
            link = &each->older;
            continue;
        }
        *link = each->older;
        gpu->lookups.bytes -= each->buffer.bytes;
        gpu_free(gpu, &each->buffer);
        free(each);
    }
}

static vkern_status compute(gpu *gpu, const gpu_lookup *wanted, gpu_buffer *buffer) {
    TRY(pool_allocate_lasting(gpu, wanted->bytes, buffer));
    void *data = calloc(1, (size_t)wanted->bytes);
    vkern_status status = data ? wanted->fill(wanted->key, data) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = gpu_upload(gpu, buffer, 0, data, wanted->bytes);
    free(data);
    return status;
}

/* Computing takes up to seconds, so it holds no lock. Of two threads that race, one wins. */
static vkern_status make_and_hold(gpu *gpu, gpu_job_lookup *lookup) {
    gpu_lookups *all = &gpu->lookups;
    gpu_kept_lookup *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    const vkern_status status = compute(gpu, &lookup->wanted, &made->buffer);
    os_lock(&all->lock);
    lookup->kept = status == VKERN_OK ? hold_if_kept(all, &lookup->wanted) : NULL;
    const bool is_kept = status == VKERN_OK && !lookup->kept;
    if (is_kept) {
        *made = (gpu_kept_lookup){all->newest, lookup->wanted, made->buffer, .holders = 1};
        all->newest = lookup->kept = made;
        all->bytes += made->buffer.bytes;
        drop_idle_beyond(gpu, all->limit_bytes);
    }
    os_unlock(&all->lock);
    if (!is_kept) {
        gpu_free(gpu, &made->buffer);
        free(made);
    }
    return status;
}

vkern_status gpu_hold_lookups(gpu *gpu, gpu_job *job) {
    gpu_job_lookup *lookups = job->lookups.items;
    /* All that are there come first, so that a new one cannot push one of them out. */
    os_lock(&gpu->lookups.lock);
    for (size_t i = 0; i < job->lookups.count; i++)
        lookups[i].kept = hold_if_kept(&gpu->lookups, &lookups[i].wanted);
    os_unlock(&gpu->lookups.lock);
    vkern_status status = VKERN_OK;
    for (size_t i = 0; i < job->lookups.count && status == VKERN_OK; i++)
        if (!lookups[i].kept)
            status = make_and_hold(gpu, &lookups[i]);
    if (status != VKERN_OK)
        gpu_let_go_of_lookups(gpu, job);
    return status;
}

void gpu_let_go_of_lookups(gpu *gpu, gpu_job *job) {
    os_lock(&gpu->lookups.lock);
    for (size_t i = 0; i < job->lookups.count; i++) {
        gpu_job_lookup *each = &job->lookups.items[i];
        if (each->kept)
            each->kept->holders--;
        each->kept = NULL;
    }
    os_unlock(&gpu->lookups.lock);
}

void gpu_drop_idle_lookups(gpu *gpu) {
    os_lock(&gpu->lookups.lock);
    drop_idle_beyond(gpu, 0);
    os_unlock(&gpu->lookups.lock);
}

void gpu_limit_lookups(gpu *gpu, int64_t bytes) {
    os_lock(&gpu->lookups.lock);
    gpu->lookups.limit_bytes = bytes;
    drop_idle_beyond(gpu, bytes);
    os_unlock(&gpu->lookups.lock);
}

gpu_lookup_use gpu_get_lookup_use(gpu *gpu) {
    os_lock(&gpu->lookups.lock);
    const gpu_lookup_use use = {gpu->lookups.bytes, gpu->lookups.limit_bytes};
    os_unlock(&gpu->lookups.lock);
    return use;
}
