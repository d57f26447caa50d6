/* Locks and threads. */
#ifndef OS_THREAD_H
#define OS_THREAD_H

#include <stddef.h>

#ifdef _WIN32
/* An SRWLOCK, without the thousands of names in windows.h. */
typedef struct os_mutex {
    void *state;
} os_mutex;
#define OS_MUTEX_INIT                                                                              \
    { NULL }
typedef void *os_thread_handle;
#else
#include <pthread.h>
typedef pthread_mutex_t os_mutex;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
typedef pthread_t os_thread_handle;
#endif

void os_mutex_init(os_mutex *mutex);
void os_mutex_destroy(os_mutex *mutex);
void os_lock(os_mutex *mutex);
void os_unlock(os_mutex *mutex);

/* The processors that this process may run on. */
int os_cpu_count(void);

/* Calls task(context, i) for each i below count, on all processors, and returns when all are done.
 * Until then the calling thread calls `meanwhile` again and again, or helps if that is NULL. */
void os_parallel_for(size_t count, void (*task)(void *context, size_t index),
                     void (*meanwhile)(void *context), void *context);

/* The same with a thread for each task, up to 64: for tasks that mostly wait. */
void os_all_at_once(size_t count, void (*task)(void *context, size_t index), void *context);

/* NVIDIA's driver for Linux deadlocks if a device is destroyed while a thread that has used the
 * driver is ending. So such a thread asks to be watched. A hold waits up to a second for watched
 * threads that are ending, and keeps the others from starting to. */
void os_watch_thread_exit(void);
void os_hold_thread_exits(void);
void os_allow_thread_exits(void);

#endif
