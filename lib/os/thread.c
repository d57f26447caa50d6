#include "os/thread.h"

#include "base/numbers.h"
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MAX_THREADS = 64 };

void os_mutex_init(os_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

void os_mutex_destroy(os_mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

void os_lock(os_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void os_unlock(os_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

int os_cpu_count(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

typedef struct shared_loop {
    void (*task)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next, finished;
} shared_loop;

static void *take_tasks(void *argument) {
    shared_loop *loop = argument;
    for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;) {
        loop->task(loop->context, index);
        atomic_fetch_add(&loop->finished, 1);
    }
    return NULL;
}

static void share_out(size_t count, size_t processors, void (*task)(void *context, size_t index),
                      void (*meanwhile)(void *context), void *context) {
    if (count == 0)
        return;
    shared_loop loop = {.task = task, .context = context, .count = count};
    const size_t wanted = MIN(MIN(processors, count), MAX_THREADS) - (meanwhile ? 0 : 1);
    pthread_t threads[MAX_THREADS];
    size_t started = 0;
    while (started < wanted && pthread_create(&threads[started], NULL, take_tasks, &loop) == 0)
        started++;
    if (meanwhile && started > 0) {
        while (atomic_load(&loop.finished) < count)
            meanwhile(context);
    } else {
        take_tasks(&loop);
    }
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

void os_parallel_for(size_t count, void (*task)(void *context, size_t index),
                     void (*meanwhile)(void *context), void *context) {
    share_out(count, (size_t)os_cpu_count(), task, meanwhile, context);
}

void os_all_at_once(size_t count, void (*task)(void *context, size_t index), void *context) {
    share_out(count, count, task, NULL, context);
}
