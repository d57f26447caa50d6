#include "os/posix/dialect.h"
#include "os/process.h"
#include "os/system.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

const char *const system_vulkan_libraries[] = {"libvulkan.so.1", NULL};
const char system_vulkan_advice[] = "on Debian and Ubuntu it is in libvulkan1";

const clockid_t dialect_steady_clock = CLOCK_MONOTONIC;
const int dialect_send_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

/* Each time that NVIDIA's is loaded, it takes more of the process's static thread-local storage. */
void os_keep_drivers_loaded(void) {
    static const char *const names[] = {"libGLX_nvidia.so.0", "libEGL_nvidia.so.0"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        void *driver = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        if (driver)
            dlclose(driver);
    }
}

static char *xdg_folder(const char *variable, const char *under_home) {
    const char *base = os_setting(variable);
    if (base && os_path_is_rooted(base)) /* The XDG specification has relative paths ignored. */
        return text_format("%s/vkern", base);
    const char *home = os_setting("HOME");
    return home ? text_format("%s/%s/vkern", home, under_home) : NULL;
}

char *os_data_folder(void) {
    return xdg_folder("XDG_DATA_HOME", ".local/share");
}

char *os_cache_folder(void) {
    return xdg_folder("XDG_CACHE_HOME", ".cache");
}

int dialect_sync(int descriptor) {
    return fsync(descriptor);
}

bool dialect_make_pipe(int ends[2]) {
    return pipe2(ends, O_CLOEXEC) == 0;
}

bool dialect_make_channel(int ends[2]) {
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
}

/* This name holds even after the file is replaced. */
void dialect_find_own_program(char *path, size_t capacity) {
    snprintf(path, capacity, "/proc/self/exe");
}

int dialect_spawn(pid_t *id, const char *program, posix_spawn_file_actions_t *actions,
                  posix_spawnattr_t *attributes, char **arguments) {
    return posix_spawnp(id, program, actions, attributes, arguments, environ);
}

void dialect_follow_parent(const char *name) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
}
