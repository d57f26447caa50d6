/* Recordings: the actions that a replay repeats, and the memory that it needs for them. */
#include "gpu/internal.h"

#include "base/numbers.h"

/* A small array in a far larger buffer would keep that from the large ones that follow. */
enum { MOST_WASTE = 8 };

_Thread_local uint64_t gpu_thread_capture;

/* The pool's lock guards it until it ends. After that, only replaying changes anything. */
struct gpu_recording {
    gpu *gpu;
    gpu_recording *older;
    uint64_t capture;
    bool lacked_memory;
    LIST_OF(gpu_action) actions;
    LIST_OF(gpu_range) touched; /* in order, and apart */
    int64_t scratch_bytes;      /* the most that a job needs */
    bool has_lookups;
    os_mutex replay_lock;
    gpu_buffer scratch; /* during a replay */
};

static size_t touched_after(const gpu_recording *recording, uint64_t address) {
    return range_after(recording->touched.items, recording->touched.count, sizeof(gpu_range),
                       address);
}

static void touch(gpu_recording *recording, gpu_range added) {
    if (added.begin == added.end)
        return;
    if (LIST_RESERVE(&recording->touched, recording->touched.count + 1) != VKERN_OK) {
        recording->lacked_memory = true;
        return;
    }
    gpu_range *items = recording->touched.items;
    const size_t first = touched_after(recording, added.begin), count = recording->touched.count;
    size_t end = first;
    for (; end < count && items[end].begin < added.end; end++)
        added = (gpu_range){MIN(added.begin, items[end].begin), MAX(added.end, items[end].end)};
    memmove(items + first + 1, items + end, (count - end) * sizeof *items);
    items[first] = added;
    recording->touched.count = count + 1 - (end - first);
}

static bool is_touched(const gpu *gpu, const gpu_buffer *buffer) {
    for (const gpu_recording *each = gpu->recordings.newest; each; each = each->older) {
        const size_t at = touched_after(each, buffer->address);
        if (at < each->touched.count &&
            each->touched.items[at].begin < buffer->address + (uint64_t)buffer->bytes)
            return true;
    }
    return false;
}

/* Releasing cannot fail, so while there are recordings the list has room for every buffer. */
static vkern_status make_room_to_retire(gpu_recordings *all) {
    return LIST_RESERVE(&all->retired, all->buffer_count + 1);
}

vkern_status recordings_reserve(gpu *gpu) {
    return gpu->recordings.newest ? make_room_to_retire(&gpu->recordings) : VKERN_OK;
}

bool recordings_retire(gpu *gpu, const gpu_buffer *buffer) {
    if (!is_touched(gpu, buffer))
        return false;
    gpu->recordings.retired.items[gpu->recordings.retired.count++] = *buffer;
    return true;
}

bool recordings_reuse(gpu *gpu, int64_t bytes, gpu_buffer *buffer) {
    gpu_buffer *retired = gpu->recordings.retired.items, *best = NULL;
    for (size_t i = 0; i < gpu->recordings.retired.count; i++)
        if (retired[i].capture == gpu_thread_capture && retired[i].bytes >= bytes &&
            retired[i].bytes <= (best ? best->bytes : MOST_WASTE * bytes))
            best = &retired[i];
    if (best) {
        *buffer = *best;
        faults_log_free(gpu, buffer);
        *best = retired[--gpu->recordings.retired.count];
    }
    return best;
}

bool gpu_is_capturing(gpu *gpu) {
    return gpu_thread_capture && gpu_thread_capture == gpu->recordings.open_capture;
}

static void capture(gpu *gpu, gpu_action action, const gpu_step *steps, size_t step_count) {
    os_lock(&gpu->pool.lock);
    gpu_recording *open = gpu_is_capturing(gpu) ? gpu->recordings.open : NULL;
    const bool is_kept = open && action.context && LIST_APPEND(&open->actions, action) == VKERN_OK;
    if (open && !is_kept)
        open->lacked_memory = true;
    for (size_t i = 0; is_kept && i < step_count; i++)
        for (int j = 0; steps[i].kind == GPU_STEP_DISPATCH && j < steps[i].span_count; j++) {
            const gpu_span *span = &steps[i].spans[j];
            if (!span->in_scratch && !span->lookup)
                touch(open, (gpu_range){span->begin, span->end});
        }
    os_unlock(&gpu->pool.lock);
    if (!is_kept && action.context)
        action.release(action.context);
}

void gpu_capture_action(gpu *gpu, gpu_action action) {
    capture(gpu, action, NULL, 0);
}

typedef struct recorded_job {
    gpu_recording *recording; /* set when that ends */
    gpu_job job;
} recorded_job;

static vkern_status run_again(void *context) {
    recorded_job *recorded = context;
    return run_prepared(recorded->recording->gpu, &recorded->job, &recorded->recording->scratch);
}

static void forget_job(void *context) {
    job_release(&((recorded_job *)context)->job);
    free(context);
}

void recordings_capture_job(gpu *gpu, gpu_job *job) {
    recorded_job *recorded = malloc(sizeof *recorded);
    if (recorded && job_copy(job, &recorded->job) != VKERN_OK) {
        forget_job(recorded);
        recorded = NULL;
    }
    capture(gpu, (gpu_action){run_again, forget_job, recorded}, job_steps(job), job->step_count);
}

typedef struct recorded_upload {
    gpu *gpu;
    gpu_buffer to;
    int64_t offset, bytes;
    char data[];
} recorded_upload;

static vkern_status upload_again(void *context) {
    const recorded_upload *of = context;
    return gpu_upload(of->gpu, &of->to, of->offset, of->data, of->bytes);
}

void recordings_capture_upload(gpu *gpu, const gpu_buffer *to, int64_t offset, const void *data,
                               int64_t bytes) {
    recorded_upload *recorded = malloc(sizeof *recorded + (size_t)bytes);
    if (recorded) {
        *recorded = (recorded_upload){gpu, *to, offset, bytes};
        memcpy(recorded->data, data, (size_t)bytes);
    }
    const gpu_step touches = {.spans = {span_of(to->address + (uint64_t)offset, bytes)},
                              .span_count = 1};
    capture(gpu, (gpu_action){upload_again, free, recorded}, &touches, 1);
}

vkern_status gpu_recording_begin(gpu *gpu, gpu_recording **recording) {
    static _Atomic uint64_t last_capture;
    gpu_recording *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    gpu_recordings *all = &gpu->recordings;
    os_lock(&gpu->pool.lock);
    const vkern_status status =
        all->open || gpu_thread_capture
            ? FAIL(VKERN_ERROR_ARGUMENT, "another recording is open on this device or this thread")
            : make_room_to_retire(all);
    if (status == VKERN_OK) {
        *made = (gpu_recording){.gpu = gpu, .older = all->newest, .capture = ++last_capture};
        os_mutex_init(&made->replay_lock);
        all->newest = all->open = *recording = made;
        all->open_capture = gpu_thread_capture = made->capture;
    }
    os_unlock(&gpu->pool.lock);
    if (status != VKERN_OK)
        free(made);
    return status;
}

static void stop_capturing(const gpu_recording *recording) {
    gpu_recordings *all = &recording->gpu->recordings;
    os_lock(&recording->gpu->pool.lock);
    if (all->open == recording) {
        all->open = NULL;
        all->open_capture = 0;
    }
    os_unlock(&recording->gpu->pool.lock);
    if (gpu_thread_capture == recording->capture)
        gpu_thread_capture = 0;
}

/* NULL for an action of another kind. */
static recorded_job *job_at(const gpu_recording *recording, size_t place) {
    const gpu_action *action = &recording->actions.items[place];
    return action->run == run_again ? action->context : NULL;
}

vkern_status gpu_recording_end(gpu_recording *recording) {
    stop_capturing(recording);
    for (size_t i = 0; i < recording->actions.count; i++) {
        recorded_job *each = job_at(recording, i);
        if (!each)
            continue;
        each->recording = recording;
        recording->scratch_bytes = MAX(recording->scratch_bytes, each->job.scratch_bytes);
        recording->has_lookups |= each->job.lookups.count > 0;
    }
    return recording->lacked_memory ? FAIL_HOST_MEMORY() : VKERN_OK;
}

/* A replay that stopped halfway could not be repeated, so its jobs get their memory beforehand. */
static vkern_status take_memory(gpu_recording *recording) {
    TRY(gpu_allocate(recording->gpu, recording->scratch_bytes, &recording->scratch));
    for (size_t i = 0; recording->has_lookups && i < recording->actions.count; i++) {
        recorded_job *each = job_at(recording, i);
        if (each && each->job.lookups.count > 0)
            TRY(gpu_hold_lookups(recording->gpu, &each->job));
    }
    return VKERN_OK;
}

static void give_back_memory(gpu_recording *recording) {
    for (size_t i = 0; recording->has_lookups && i < recording->actions.count; i++) {
        recorded_job *each = job_at(recording, i);
        if (each && each->job.lookups.count > 0)
            gpu_let_go_of_lookups(recording->gpu, &each->job);
    }
    gpu_free(recording->gpu, &recording->scratch);
}

vkern_status gpu_recording_replay(gpu_recording *recording) {
    os_lock(&recording->replay_lock);
    const uint64_t capture = gpu_capture_swap(0);
    vkern_status status = take_memory(recording);
    gpu_capture_swap(capture);
    for (size_t i = 0; i < recording->actions.count && status == VKERN_OK; i++)
        status = recording->actions.items[i].run(recording->actions.items[i].context);
    give_back_memory(recording);
    os_unlock(&recording->replay_lock);
    return status;
}

void gpu_recording_release(gpu_recording *recording) {
    gpu *gpu = recording->gpu;
    gpu_recordings *all = &gpu->recordings;
    stop_capturing(recording);
    for (size_t i = 0; i < recording->actions.count; i++)
        recording->actions.items[i].release(recording->actions.items[i].context);
    os_lock(&gpu->pool.lock);
    gpu_recording **link = &all->newest;
    while (*link != recording)
        link = &(*link)->older;
    *link = recording->older;
    size_t kept = 0;
    for (size_t i = 0; i < all->retired.count; i++)
        if (is_touched(gpu, &all->retired.items[i]))
            all->retired.items[kept++] = all->retired.items[i];
        else
            pool_give_back(gpu, &all->retired.items[i]);
    all->retired.count = kept;
    os_unlock(&gpu->pool.lock);
    os_mutex_destroy(&recording->replay_lock);
    free(recording->actions.items);
    free(recording->touched.items);
    free(recording);
}
