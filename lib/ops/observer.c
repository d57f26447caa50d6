#include "ops/observer.h"

#include "graph/device.h"

_Thread_local observer *thread_observer;

static void count_in_replays(storage *written);

static vkern_status count_write(void *written) {
    atomic_fetch_add_explicit(&((storage *)written)->writes, 1, memory_order_relaxed);
    count_in_replays(written);
    return VKERN_OK;
}

static void forget(void *written) {
    storage_unwatch(written);
}

static void count_in_replays(storage *written) {
    if (!gpu_is_capturing(written->device->gpu))
        return;
    atomic_fetch_add(&written->watchers, 1);
    gpu_capture_action(written->device->gpu, (gpu_action){count_write, forget, written});
}

void observe_write(const written_array *result, const operation *what, gpu_job *job) {
    static const operation unknown;
    if (result->kind == WRITE_CREATES)
        count_in_replays(result->array->storage);
    else
        count_write(result->array->storage);
    if (thread_observer)
        thread_observer->note(thread_observer, result, what ? what : &unknown, job);
}

void observe_whole(const vkern_array *result, const operation *what) {
    if (thread_observer)
        thread_observer->note(thread_observer, &(written_array){result, WRITE_REPLACES}, what,
                              NULL);
}
