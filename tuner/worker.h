/* A runner in a process of its own, which is started again whenever it has died. */
#ifndef TUNER_WORKER_H
#define TUNER_WORKER_H

#include "kernels/user/user.h"
#include "os/child.h"
#include "tune/runner.h"

#define WORKER_ARGUMENT "--worker"

/* It belongs to one thread, with which it dies. */
typedef struct worker {
    runner_link link;
    int device_index;
    const user_kernel *templates;
    os_child child;
} worker;

void worker_init(worker *worker, int device_index, const user_kernel *templates);
void worker_stop(worker *worker);

/* The worker's own main. */
int worker_serve(void);

#endif
