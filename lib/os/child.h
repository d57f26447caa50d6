/* Other processes. They are spawned, never forked: a driver's threads and locks do not survive a
 * fork. For commands alone. */
#ifndef OS_CHILD_H
#define OS_CHILD_H

#include "base/text.h"
#include <vkern/base.h>

/* All zeros is no process. On Windows these are handles, which fit in 32 bits. */
typedef struct os_child {
    int id;
    int channel;
} os_child;

/* Starts this program again with one argument. The child must call os_become_child. It dies with
 * this process, on Linux with the calling thread, and does not feel Ctrl-C. */
vkern_status os_spawn_self(const char *name, const char *argument, os_child *child);

/* Gives the channel to the parent. False if os_spawn_self did not start this process. */
bool os_become_child(const char *name, int *channel);

/* Closes the channel, gives the child `wait_seconds` to exit, and then kills it. Returns how it
 * ended, such as "signal 11 (Segmentation fault)". */
short_text os_end_child(os_child *child, double wait_seconds);

typedef enum os_direction { OS_SEND, OS_RECEIVE } os_direction;

/* Moves as many of the bytes as can be within `wait_seconds`, which may be infinite. Returns how
 * many, or -1 if the other end is gone. */
ptrdiff_t os_channel_move(int channel, os_direction direction, void *data, size_t bytes,
                          double wait_seconds);

/* Runs a program from $PATH with no shell, and reads its standard output as os_read_file would.
 * `folder` is where it runs, or NULL for here. VKERN_ERROR_FILE if it cannot be started. */
vkern_status os_read_program(const char *const *arguments, const char *folder, size_t limit,
                             char **data, size_t *bytes);

#endif
