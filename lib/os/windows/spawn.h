/* Starting a process, and waiting for its end. */
#ifndef OS_WINDOWS_SPAWN_H
#define OS_WINDOWS_SPAWN_H

#include "os/windows/wide.h"

typedef enum standard_stream { STANDARD_INPUT, STANDARD_OUTPUT, STANDARD_ERROR } standard_stream;

/* The child has `handed` as one of its streams, and shares the others. It dies with this process,
 * and does not feel Ctrl-C. Closes `handed`. NULL on failure, with errno set. */
HANDLE spawn(const wchar_t *program, const char *const *arguments, const char *folder,
             HANDLE handed, standard_stream as);

/* Gives it so long to exit, kills it then, and closes it. Returns its exit code. */
DWORD end_process(HANDLE process, double wait_seconds);

short_text text_of_ending(DWORD code);

DWORD milliseconds_of(double seconds);

#endif
