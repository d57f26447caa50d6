/* AddressSanitizer's allocator stands in for any that replaces glibc's. */
#include "os/process.h"
#include "os/thread.h"
#include "unit.h"
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static void trim_with_the_other(void *context, size_t task) {
    (void)task;
    atomic_int *arrived = context;
    ++*arrived;
    while (*arrived < 2)
        continue;
    os_trim_heap();
}

/* Only the first call of a process is at risk, so each trial is a process. */
static void two_threads_make_the_first_trim(void) {
    for (int trial = 0; trial < 30; trial++) {
        const pid_t child = fork();
        if (child == 0) {
            atomic_int arrived = 0;
            os_all_at_once(2, trim_with_the_other, &arrived);
            _exit(0);
        }
        int status = -1;
        EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
}

UNIT_MAIN(CASE(two_threads_make_the_first_trim))
