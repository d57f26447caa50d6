#include "os/process.h"

#include "os/posix/dialect.h"
#include "os/system.h"
#include "os/thread.h"
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

double os_now(void) {
    struct timespec now;
    clock_gettime(dialect_steady_clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

short_text os_date(void) {
    const time_t now = time(NULL);
    struct tm parts;
    short_text result = {""};
    if (gmtime_r(&now, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

void os_sleep(double seconds) {
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

void os_trim_heap(void) {
#ifdef __GLIBC__
    /* In a program with another allocator, such as tcmalloc, the first call sets glibc's heap up,
     * and glibc takes no lock for that. */
    static os_mutex lock = OS_MUTEX_INIT;
    os_lock(&lock);
    malloc_trim(0);
    os_unlock(&lock);
#endif
}

int64_t os_memory_bytes(void) {
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

const char *os_environment(const char *name) {
    return getenv(name);
}

unsigned system_process_id(void) {
    return (unsigned)getpid();
}

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows changes them. */
vkern_status os_start_command(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    return VKERN_OK;
}

bool os_stderr_is_terminal(void) {
    return isatty(STDERR_FILENO);
}

static atomic_bool interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = true;
}

void os_catch_interrupt(void) {
    const struct sigaction once = {.sa_handler = note_interrupt,
                                   .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}

bool os_interrupted(void) {
    return interrupted;
}

os_function system_load_function(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol) {
        error_set("%s", dlerror());
        return NULL;
    }
    os_function function = NULL;
    memcpy(&function, &symbol, sizeof function);
    return function;
}
