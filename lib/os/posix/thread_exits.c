/* An ending thread calls its keys' destructors in rounds, the oldest key's first. Ours comes in two
 * rounds, and so encloses those of a driver that was loaded later. */
#include "os/process.h"
#include "os/thread.h"
#include <stdatomic.h>
#include <stdbool.h>

static const double POLL_SECONDS = 1e-4, LONGEST_WAIT_SECONDS = 1;

static pthread_key_t key;
static bool has_key;
static atomic_int ending, holds;
static _Thread_local enum { UNWATCHED, WATCHED, ENDING, ENDED } stage;

static void on_round(void *value) {
    if (stage == ENDING) {
        stage = ENDED;
        ending--;
        return;
    }
    for (ending++; holds > 0; ending++) {
        ending--;
        os_sleep(POLL_SECONDS);
    }
    stage = ENDING;
    pthread_setspecific(key, value);
}

__attribute__((constructor)) static void create_key(void) {
    has_key = pthread_key_create(&key, on_round) == 0;
}

/* A thread may outlive a library that was unloaded. */
__attribute__((destructor)) static void delete_key(void) {
    if (has_key)
        pthread_key_delete(key);
}

void os_watch_thread_exit(void) {
    if (stage == UNWATCHED && has_key && pthread_setspecific(key, &key) == 0)
        stage = WATCHED;
}

/* The wait has an end, since another destructor may need something that the caller holds. */
void os_hold_thread_exits(void) {
    holds++;
    const double start = os_now();
    while (ending > (stage == ENDING) && os_now() - start < LONGEST_WAIT_SECONDS)
        os_sleep(POLL_SECONDS);
}

void os_allow_thread_exits(void) {
    holds--;
}
