/* The clock, the environment, the console and the Vulkan loader. */
#ifndef OS_PROCESS_H
#define OS_PROCESS_H

#include "base/text.h"
#include <vkern/base.h>

/* Seconds on a clock that never goes back. */
double os_now(void);

/* Such as "2026-01-31T12:00:00Z". */
short_text os_date(void);

/* For less than a second. */
void os_sleep(double seconds);

int64_t os_memory_bytes(void);

/* Hands freed memory back to the system, where the C library would keep it. */
void os_trim_heap(void);

/* NULL if the variable is unset. os_setting also gives NULL if it is empty. */
const char *os_environment(const char *name);
const char *os_setting(const char *name);

/* Any value but 0, off, no and false is on. */
bool os_switch(const char *name, bool if_unset);

/* Makes a command's arguments and console UTF-8, and its standard streams binary, where they are
 * not. The arguments last as long as the process. */
vkern_status os_start_command(int *argc, char ***argv);

/* One that understands "\r" and ANSI's escapes. */
bool os_stderr_is_terminal(void);

/* After this, the first Ctrl-C or SIGTERM only makes os_interrupted true. For commands alone. */
void os_catch_interrupt(void);
bool os_interrupted(void);

typedef void (*os_function)(void);

/* Finds a function in $VKERN_VULKAN_LIBRARY, or else in this system's Vulkan loader, which stays
 * loaded. NULL on failure, with the error set. */
os_function os_load_vulkan_function(const char *name);

/* Of the drivers that are loaded now, those that cannot be loaded again and again stay for good. */
void os_keep_drivers_loaded(void);

#endif
