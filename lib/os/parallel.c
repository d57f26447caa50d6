/* Sharing a loop among threads. */
#include "base/numbers.h"
#include "os/system.h"
#include <stdatomic.h>

enum { MAX_THREADS = 64 };

typedef struct shared_loop {
    void (*task)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next, finished;
} shared_loop;

static void take_tasks(void *argument) {
    shared_loop *loop = argument;
    for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;) {
        loop->task(loop->context, index);
        atomic_fetch_add(&loop->finished, 1);
    }
}

static void share_out(size_t count, size_t processors, void (*task)(void *context, size_t index),
                      void (*meanwhile)(void *context), void *context) {
    if (count == 0)
        return;
    shared_loop loop = {.task = task, .context = context, .count = count};
    const size_t wanted = MIN(MIN(processors, count), MAX_THREADS) - (meanwhile ? 0 : 1);
    system_thread threads[MAX_THREADS];
    size_t started = 0;
    for (; started < wanted; started++) {
        threads[started] = (system_thread){.run = take_tasks, .argument = &loop};
        if (!system_start_thread(&threads[started]))
            break;
    }
    if (meanwhile && started > 0) {
        while (atomic_load(&loop.finished) < count)
            meanwhile(context);
    } else {
        take_tasks(&loop);
    }
    while (started > 0)
        system_join_thread(&threads[--started]);
}

void os_parallel_for(size_t count, void (*task)(void *context, size_t index),
                     void (*meanwhile)(void *context), void *context) {
    share_out(count, (size_t)os_cpu_count(), task, meanwhile, context);
}

void os_all_at_once(size_t count, void (*task)(void *context, size_t index), void *context) {
    share_out(count, count, task, NULL, context);
}
