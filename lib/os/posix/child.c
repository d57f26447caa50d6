#include "os/child.h"

#include "os/posix/dialect.h"
#include "os/process.h"
#include "os/system.h"
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* `handed` becomes the child's descriptor `as`, and is closed here. Returns 0 or an errno. */
static int spawn(const char *program, const char *const *arguments, const char *folder, int handed,
                 int as, pid_t *id) {
    /* A SIGCHLD that the caller's parent ignored would leave nothing to wait for. */
    signal(SIGCHLD, SIG_DFL);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawn_file_actions_adddup2(&actions, handed, as);
    if (!failure && folder)
        failure = posix_spawn_file_actions_addchdir_np(&actions, folder);
    if (!failure)
        failure = dialect_spawn(id, program, &actions, &attributes, (char **)arguments);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(handed);
    return failure;
}

vkern_status os_spawn_self(const char *name, const char *argument, os_child *child) {
    int ends[2];
    if (!dialect_make_channel(ends))
        return FAIL(VKERN_ERROR_FILE, "cannot make a channel to a worker: %s", strerror(errno));
    pid_t id = 0;
    char program[PATH_MAX];
    dialect_find_own_program(program, sizeof program);
    const int failure =
        spawn(program, (const char *[]){name, argument, NULL}, NULL, ends[1], STDIN_FILENO, &id);
    if (failure) {
        close(ends[0]);
        return FAIL(VKERN_ERROR_FILE, "cannot start a worker: %s", strerror(failure));
    }
    *child = (os_child){id, ends[0]};
    return VKERN_OK;
}

bool os_become_child(const char *name, int *channel) {
    dialect_follow_parent(name);
    /* A crash is a result here, and there may be many. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    *channel = STDIN_FILENO;
    /* A parent that died before the first line has closed its end. */
    char first = 0;
    return recv(*channel, &first, 1, MSG_PEEK) == 1;
}

static bool has_ended_within(pid_t id, double seconds, int *ending) {
    for (const double end = os_now() + seconds; waitpid(id, ending, WNOHANG) == 0; os_sleep(0.002))
        if (os_now() > end)
            return false;
    return true;
}

static short_text text_of_ending(int ending) {
    short_text result = {""};
    if (WIFSIGNALED(ending))
        text_append(result.text, sizeof result.text, "signal %d (%s)", WTERMSIG(ending),
                    strsignal(WTERMSIG(ending)));
    else
        text_append(result.text, sizeof result.text, "exit status %d", WEXITSTATUS(ending));
    return result;
}

short_text os_end_child(os_child *child, double wait_seconds) {
    int ending = SIGKILL;
    if (child->id) {
        close(child->channel);
        if (!has_ended_within(child->id, wait_seconds, &ending)) {
            kill(child->id, SIGKILL);
            has_ended_within(child->id, LONGEST_DEATH_SECONDS, &ending);
        }
    }
    *child = (os_child){0};
    return text_of_ending(ending);
}

ptrdiff_t os_channel_move(int channel, os_direction direction, void *data, size_t bytes,
                          double wait_seconds) {
    struct pollfd wanted = {.fd = channel, .events = direction == OS_SEND ? POLLOUT : POLLIN};
    if (poll(&wanted, 1, isinf(wait_seconds) ? -1 : (int)(wait_seconds * 1000)) <= 0)
        return 0;
    const ssize_t moved = direction == OS_SEND ? send(channel, data, bytes, dialect_send_flags)
                                               : recv(channel, data, bytes, MSG_DONTWAIT);
    if (moved < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    return moved > 0 ? moved : -1;
}

vkern_status os_read_program(const char *const *arguments, const char *folder, size_t limit,
                             char **data, size_t *bytes) {
    int ends[2], ending = 0;
    if (!dialect_make_pipe(ends))
        return fail_on("run", arguments[0]);
    pid_t id = 0;
    const int failure = spawn(arguments[0], arguments, folder, ends[1], STDOUT_FILENO, &id);
    if (failure) {
        close(ends[0]);
        return FAIL(VKERN_ERROR_FILE, "cannot run %s: %s", arguments[0], strerror(failure));
    }
    FILE *output = fdopen(ends[0], "rb");
    const vkern_status status = os_read_stream(output, arguments[0], limit, data, bytes);
    if (!output)
        close(ends[0]);
    waitpid(id, &ending, 0);
    return status != VKERN_OK || ending == 0
               ? status
               : discard_output(arguments[0], text_of_ending(ending), data);
}
