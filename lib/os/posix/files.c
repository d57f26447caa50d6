#include "os/posix/dialect.h"
#include "os/system.h"
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

const char system_separators[] = "/";

bool os_path_is_rooted(const char *path) {
    return path[0] == '/';
}

char *os_absolute_path(const char *path) {
    if (os_path_is_rooted(path))
        return strdup(path);
    char *here = getcwd(NULL, 0);
    if (!here)
        return errno == ENOMEM ? NULL : strdup(path);
    char *absolute = text_format("%s/%s", here, path);
    free(here);
    return absolute;
}

static bool take_facts(int result, const struct stat *found, file_facts *facts) {
    if (result != 0)
        return false;
    *facts = (file_facts){.kind = S_ISREG(found->st_mode)   ? OS_PATH_FILE
                                  : S_ISDIR(found->st_mode) ? OS_PATH_FOLDER
                                                            : OS_PATH_OTHER,
                          .bytes = found->st_size,
                          .has_number = true,
                          .volume = (uint64_t)found->st_dev,
                          .number = found->st_ino};
    return true;
}

bool system_examine(const char *path, file_facts *facts) {
    struct stat found;
    return take_facts(stat(path, &found), &found, facts);
}

bool system_examine_stream(FILE *stream, file_facts *facts) {
    struct stat found;
    return take_facts(fstat(fileno(stream), &found), &found, facts);
}

char *system_resolve(const char *path) {
    return realpath(path, NULL);
}

bool system_may_write(const char *path) {
    return access(path, W_OK) == 0;
}

FILE *system_open(const char *path, open_purpose purpose) {
    static const char *const modes[] = {
        [OPEN_TO_READ] = "rbe", [OPEN_TO_WRITE] = "wbe", [OPEN_TO_APPEND] = "abe"};
    return fopen(path, modes[purpose]);
}

FILE *system_create_successor(const char *path, const char *predecessor) {
    FILE *stream = fopen(path, "wbxe");
    struct stat old;
    if (stream && stat(predecessor, &old) == 0)
        fchmod(fileno(stream), old.st_mode & ACCESSPERMS);
    return stream;
}

FILE *system_duplicate(FILE *stream) {
    const int copy = fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0);
    FILE *duplicate = copy >= 0 ? fdopen(copy, "wb") : NULL;
    if (copy >= 0 && !duplicate)
        close(copy);
    return duplicate;
}

/* Unlike fcntl's locks, these belong to the open file, and not to the process. */
bool system_try_lock(FILE *stream, lock_purpose purpose) {
    return flock(fileno(stream), (purpose == LOCK_TO_OWN ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0;
}

bool system_truncate(const char *path, int64_t bytes) {
    return truncate(path, bytes) == 0;
}

bool system_seek(FILE *stream, int64_t offset) {
    return fseeko(stream, offset, SEEK_SET) == 0;
}

bool system_sync(FILE *stream) {
    /* EINVAL comes from a file system that has no such thing. */
    return dialect_sync(fileno(stream)) == 0 || errno == EINVAL;
}

/* The file has its new content by now, so a refusal is no failure. */
static void sync_folder_of(const char *path) {
    char *name = folder_of(path);
    const int folder = name ? open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    free(name);
    if (folder >= 0) {
        dialect_sync(folder);
        close(folder);
    }
}

bool system_rename(const char *from, const char *to, bool syncs) {
    if (rename(from, to) != 0)
        return false;
    if (syncs)
        sync_folder_of(to);
    return true;
}

void os_remove_file(const char *path) {
    unlink(path);
}
