/* Writes as points of a fault: vkern's through the linker's --wrap, and SQLite's through a VFS.
 * One that fails has written half. Nothing is really synced, which would only take time. */
#include "fault.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_full(void) {
    if (!fault_strikes(FAULT_DISK))
        return false;
    errno = ENOSPC;
    return true;
}

static bool is_file(FILE *stream) {
    return stream && fileno(stream) > STDERR_FILENO;
}

static bool loses_what_is_pending(FILE *stream) {
    if (!is_file(stream) || __fpending(stream) == 0 || !is_full())
        return false;
    __fpurge(stream);
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

WRAP(size_t, fwrite, (const void *data, size_t size, size_t count, FILE *stream)) {
    return __real_fwrite(data, size, count && is_file(stream) && is_full() ? count / 2 : count,
                         stream);
}

WRAP(int, fflush, (FILE * stream)) {
    return loses_what_is_pending(stream) ? EOF : __real_fflush(stream);
}

WRAP(int, fclose, (FILE * stream)) {
    const bool fails = loses_what_is_pending(stream);
    return __real_fclose(stream) != 0 || fails ? EOF : 0;
}

WRAP(int, fsync, (int file)) {
    (void)file;
    return is_full() ? -1 : 0;
}

WRAP(int, rename, (const char *from, const char *to)) {
    return is_full() ? -1 : __real_rename(from, to);
}

WRAP(int, mkdir, (const char *path, mode_t mode)) {
    return is_full() ? -1 : __real_mkdir(path, mode);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

static sqlite3_vfs *real_vfs;

/* A database and its journal have different methods. */
typedef struct methods {
    sqlite3_io_methods failing;
    const sqlite3_io_methods *real;
} methods;

static int write_for_sqlite(sqlite3_file *file, const void *data, int bytes, sqlite3_int64 at) {
    const bool fails = is_full();
    const int result =
        ((const methods *)file->pMethods)->real->xWrite(file, data, fails ? bytes / 2 : bytes, at);
    return fails ? SQLITE_FULL : result;
}

static int sync_for_sqlite(sqlite3_file *file, int flags) {
    (void)file;
    (void)flags;
    return is_full() ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static const sqlite3_io_methods *failing_in_place_of(const sqlite3_io_methods *real) {
    static methods known[4];
    methods *found = known;
    while (found->real && found->real != real)
        if (++found == known + sizeof known / sizeof *known)
            abort();
    *found = (methods){*real, real};
    found->failing.xWrite = write_for_sqlite;
    found->failing.xSync = sync_for_sqlite;
    return &found->failing;
}

static int open_for_sqlite(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                           int *granted) {
    (void)vfs;
    file->pMethods = NULL;
    if (flags & SQLITE_OPEN_CREATE && (!name || access(name, F_OK) != 0) && is_full())
        return SQLITE_CANTOPEN;
    const int result = real_vfs->xOpen(real_vfs, name, file, flags, granted);
    if (file->pMethods)
        file->pMethods = failing_in_place_of(file->pMethods);
    return result;
}

void disk_intercept(void) {
    static sqlite3_vfs failing;
    real_vfs = sqlite3_vfs_find(NULL);
    failing = *real_vfs;
    failing.zName = "failing";
    failing.xOpen = open_for_sqlite;
    sqlite3_vfs_register(&failing, true);
}
