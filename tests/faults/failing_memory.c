/* Host allocations as points of a fault. The linker's --wrap sends vkern's here, and leaves the
 * driver's alone. */
#include "fault.h"

#include <cJSON.h>
#include <errno.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_long blocks;

static bool is_refused(void) {
    if (!fault_strikes(FAULT_MEMORY))
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block, bool is_new) {
    blocks += block && is_new;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define ALLOCATOR(type, name, parameters, arguments, is_new)                                       \
    type *__real_##name parameters, *__wrap_##name parameters;                                     \
    type *__wrap_##name parameters {                                                               \
        return is_refused() ? NULL : counted(__real_##name arguments, is_new);                     \
    }

ALLOCATOR(void, malloc, (size_t bytes), (bytes), true)
ALLOCATOR(void, calloc, (size_t count, size_t bytes), (count, bytes), true)
ALLOCATOR(void, realloc, (void *block, size_t bytes), (block, bytes), !block)
ALLOCATOR(char, strdup, (const char *text), (text), true)
ALLOCATOR(char, getcwd, (char *room, size_t bytes), (room, bytes), !room)
ALLOCATOR(char, realpath, (const char *path, char *room), (path, room), !room)

void __real_free(void *block), __wrap_free(void *block);

void __wrap_free(void *block) {
    blocks -= block != NULL;
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

static sqlite3_mem_methods sqlites_own;

static void *allocate_for_sqlite(int bytes) {
    return fault_strikes(FAULT_SQLITE) ? NULL : counted(sqlites_own.xMalloc(bytes), true);
}

static void *reallocate_for_sqlite(void *block, int bytes) {
    return fault_strikes(FAULT_SQLITE) ? NULL : sqlites_own.xRealloc(block, bytes);
}

static void free_for_sqlite(void *block) {
    blocks--;
    sqlites_own.xFree(block);
}

void memory_intercept(void) {
    cJSON_InitHooks(&(cJSON_Hooks){__wrap_malloc, __wrap_free});
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlites_own);
    sqlite3_mem_methods ours = sqlites_own;
    ours.xMalloc = allocate_for_sqlite;
    ours.xRealloc = reallocate_for_sqlite;
    ours.xFree = free_for_sqlite;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &ours);
    sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0); /* It would hide the small allocations. */
}

long memory_blocks_alive(void) {
    return blocks;
}
