/* Where Linux and macOS differ. Each one's file also has its folders and its Vulkan loader. */
#ifndef OS_POSIX_DIALECT_H
#define OS_POSIX_DIALECT_H

#include <spawn.h>
#include <stdbool.h>
#include <time.h>

/* It stands still while the machine sleeps. */
extern const clockid_t dialect_steady_clock;

/* Like fsync, but always through the disk's own cache. */
int dialect_sync(int descriptor);

/* No child inherits these ends unasked. With the flags, a send neither blocks nor raises SIGPIPE.
 */
bool dialect_make_pipe(int ends[2]);
bool dialect_make_channel(int ends[2]);
extern const int dialect_send_flags;

void dialect_find_own_program(char *path, size_t capacity);

/* posix_spawnp in this environment. */
int dialect_spawn(pid_t *id, const char *program, posix_spawn_file_actions_t *actions,
                  posix_spawnattr_t *attributes, char **arguments);

/* Has this process die with its parent, and be listed as `name`. */
void dialect_follow_parent(const char *name);

#endif
