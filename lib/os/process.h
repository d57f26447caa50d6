/* The clock, the environment and shared libraries. */
#ifndef OS_PROCESS_H
#define OS_PROCESS_H

#include "base/text.h"

/* Seconds on a clock that never goes back. */
double os_now(void);

/* Such as "2026-01-31T12:00:00Z". */
short_text os_date(void);

/* For less than a second. */
void os_sleep(double seconds);

int64_t os_memory_bytes(void);

/* NULL if the variable is unset. os_setting also gives NULL if it is empty. */
const char *os_environment(const char *name);
const char *os_setting(const char *name);

/* Any value but 0, off, no and false is on. */
bool os_switch(const char *name, bool if_unset);

bool os_stderr_is_terminal(void);

/* After this, the first SIGINT or SIGTERM only makes os_interrupted true. For commands alone. */
void os_catch_interrupt(void);
bool os_interrupted(void);

typedef void (*os_function)(void);

extern const char os_vulkan_library_name[];

/* Finds a function in a library, which stays loaded. NULL on failure, with the error set. */
os_function os_load_function(const char *library, const char *name);

#endif
