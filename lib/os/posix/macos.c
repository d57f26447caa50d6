#include "os/posix/dialect.h"
#include "os/process.h"
#include "os/system.h"
#include <crt_externs.h>
#include <fcntl.h>
#include <mach-o/dyld.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

/* dlopen looks neither in Homebrew's folder nor, on newer systems, in the SDK's. MoltenVK also
 * works without a loader. */
const char *const system_vulkan_libraries[] = {"libvulkan.1.dylib",
                                               "/usr/local/lib/libvulkan.1.dylib",
                                               "/opt/homebrew/lib/libvulkan.1.dylib",
                                               "libMoltenVK.dylib",
                                               "/usr/local/lib/libMoltenVK.dylib",
                                               "/opt/homebrew/lib/libMoltenVK.dylib",
                                               NULL};
const char system_vulkan_advice[] = "install the Vulkan SDK, or Homebrew's molten-vk";

void os_keep_drivers_loaded(void) {
}

const clockid_t dialect_steady_clock = CLOCK_UPTIME_RAW;
const int dialect_send_flags = 0; /* They are options of the socket here. */

static char *library_folder(const char *name) {
    const char *home = os_setting("HOME");
    return home ? text_format("%s/Library/%s/vkern", home, name) : NULL;
}

char *os_data_folder(void) {
    return library_folder("Application Support");
}

char *os_cache_folder(void) {
    return library_folder("Caches");
}

int dialect_sync(int descriptor) {
    return fcntl(descriptor, F_FULLFSYNC) == -1 ? fsync(descriptor) : 0;
}

bool dialect_make_pipe(int ends[2]) {
    return pipe(ends) == 0;
}

bool dialect_make_channel(int ends[2]) {
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return false;
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
    fcntl(ends[0], F_SETFL, O_NONBLOCK); /* The child may wait for ever. */
    return true;
}

void dialect_find_own_program(char *path, size_t capacity) {
    if (_NSGetExecutablePath(path, &(uint32_t){(uint32_t)capacity}) != 0)
        path[0] = '\0';
}

/* A pipe cannot be made close-on-exec in one step, and another thread may spawn in between. So the
 * child gets only what is named. */
int dialect_spawn(pid_t *id, const char *program, posix_spawn_file_actions_t *actions,
                  posix_spawnattr_t *attributes, char **arguments) {
    short flags = 0;
    posix_spawnattr_getflags(attributes, &flags);
    int failure = posix_spawnattr_setflags(attributes, flags | POSIX_SPAWN_CLOEXEC_DEFAULT);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO && !failure; standard++)
        if (fcntl(standard, F_GETFD) != -1)
            failure = posix_spawn_file_actions_addinherit_np(actions, standard);
    return failure ? failure
                   : posix_spawnp(id, program, actions, attributes, arguments, *_NSGetEnviron());
}

/* The main thread may hang in a driver. An orphan's parent is launchd. */
static void die_once_orphaned(void *unused) {
    (void)unused;
    while (getppid() != 1)
        os_sleep(0.2);
    kill(getpid(), SIGKILL);
}

void dialect_follow_parent(const char *name) {
    (void)name; /* The program's own is listed. */
    static system_thread watcher = {.run = die_once_orphaned};
    system_start_thread(&watcher);
}
