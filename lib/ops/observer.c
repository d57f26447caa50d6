#include "ops/observer.h"

_Thread_local observer *thread_observer;

void observe_write(const written_array *result, const operation *what, gpu_job *job) {
    static const operation unknown;
    if (result->kind != WRITE_CREATES)
        atomic_fetch_add_explicit(&result->array->storage->writes, 1, memory_order_relaxed);
    if (thread_observer)
        thread_observer->note(thread_observer, result, what ? what : &unknown, job);
}
