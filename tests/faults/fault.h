/* One fault at a time, which strikes at the nth point of its kind that the program passes. */
#ifndef TESTS_FAULT_H
#define TESTS_FAULT_H

#include <stdbool.h>
#include <stddef.h>

#define SHARED __attribute__((visibility("default")))

typedef enum fault_kind {
    FAULT_NONE,
    FAULT_MEMORY, /* an allocation of vkern's or cJSON's */
    FAULT_SQLITE, /* one of SQLite's */
    FAULT_VULKAN, /* a call that may run out of memory */
    FAULT_LOSS,   /* a call that may lose the device */
    FAULT_DISK,   /* a write, or another call that may find the disk full */
    FAULT_KINDS
} fault_kind;

typedef struct fault_plan {
    fault_kind kind;
    long point; /* from 0; a negative one only counts the points */
    bool lasts; /* so every later point fails too */
} fault_plan;

SHARED void fault_arm(fault_plan plan);
SHARED fault_plan fault_armed(void);
SHARED long fault_points_passed(void);
SHARED bool fault_has_struck(void);

/* Passes a point, and says whether it is to fail. */
SHARED bool fault_strikes(fault_kind kind);

/* Between the two there are no points: for the tests' own work. They nest. */
SHARED void fault_pause(void);
SHARED void fault_resume(void);

/* Prints the plan, and the stack where it struck. */
SHARED void fault_explain(void);

/* failing_vulkan.c */
SHARED long vulkan_objects_alive(void);
SHARED void vulkan_destroy_what_is_kept(void);

/* failing_memory.c */
void memory_intercept(void);
long memory_blocks_alive(void);

/* failing_disk.c */
void disk_intercept(void);

#endif
