#include "os/file.h"

#include "base/encoding.h"
#include "base/list.h"
#include "base/numbers.h"
#include "os/process.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static vkern_status fail_on(const char *action, const char *path) {
    return FAIL(VKERN_ERROR_FILE, "cannot %s %s: %s", action, path, strerror(errno));
}

os_path_kind os_path_kind_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return errno == ENOENT || errno == ENOTDIR ? OS_PATH_MISSING : OS_PATH_OTHER;
    if (S_ISREG(facts.st_mode))
        return OS_PATH_FILE;
    return S_ISDIR(facts.st_mode) ? OS_PATH_FOLDER : OS_PATH_OTHER;
}

static char *xdg_folder(const char *variable, const char *under_home) {
    const char *base = os_setting(variable);
    if (base && base[0] == '/') /* The XDG specification has relative paths ignored. */
        return text_format("%s/vkern", base);
    const char *home = os_setting("HOME");
    return home ? text_format("%s/%s/vkern", home, under_home) : NULL;
}

char *os_data_folder(void) {
    return xdg_folder("XDG_DATA_HOME", ".local/share");
}

char *os_cache_folder(void) {
    return xdg_folder("XDG_CACHE_HOME", ".cache");
}

vkern_status os_make_parent_folders(const char *path) {
    char *partial = strdup(path);
    if (!partial)
        return FAIL_HOST_MEMORY();
    vkern_status status = VKERN_OK;
    for (char *at = partial; *at && status == VKERN_OK; at++) {
        if (*at != '/' || at == partial)
            continue;
        *at = '\0';
        if (os_path_kind_of(partial) != OS_PATH_FOLDER && mkdir(partial, 0777) != 0 &&
            errno != EEXIST)
            status = fail_on("create the folder", partial);
        *at = '/';
    }
    free(partial);
    return status;
}

vkern_status os_make_temporary_folder(char **path) {
    const char *parent = os_setting("TMPDIR") ? os_setting("TMPDIR") : "/tmp";
    *path = text_format("%s/vkern-XXXXXX", parent);
    if (!*path)
        return FAIL_HOST_MEMORY();
    if (mkdtemp(*path))
        return VKERN_OK;
    const vkern_status status = fail_on("create a folder in", parent);
    free(*path);
    *path = NULL;
    return status;
}

void os_remove_folder(const char *path) {
    DIR *listing = opendir(path);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(path);
}

vkern_status os_read_file(const char *path, size_t limit, char **data, size_t *bytes) {
    return os_read_stream(fopen(path, "rbe"), path, limit, data, bytes);
}

vkern_status os_read_stream(FILE *file, const char *path, size_t limit, char **data,
                            size_t *bytes) {
    if (!file)
        return fail_on("read", path);
    const size_t piece = 64 * KIB;
    LIST_OF(char) content = {0};
    vkern_status status = VKERN_OK;
    do {
        status = LIST_RESERVE(&content, content.count + piece + 1);
        if (status != VKERN_OK)
            break;
        content.count += fread(content.items + content.count, 1, piece, file);
        content.items[content.count] = '\0';
        if (ferror(file))
            status = fail_on("read", path);
        else if (content.count > limit)
            status = FAIL(VKERN_ERROR_LIMIT, "%s is larger than the limit of %s", path,
                          text_of_bytes((int64_t)limit).text);
    } while (status == VKERN_OK && !feof(file));
    fclose(file);
    if (status != VKERN_OK) {
        free(content.items);
        return status;
    }
    *data = content.items;
    *bytes = content.count;
    return VKERN_OK;
}

vkern_status os_read_text(const char *path, size_t limit, char **text) {
    size_t bytes = 0;
    TRY(os_read_file(path, limit, text, &bytes));
    const vkern_status status = error_in(path, text_decode(text, bytes));
    if (status != VKERN_OK) {
        free(*text);
        *text = NULL;
    }
    return status;
}

vkern_status os_open_file(const char *path, os_file *file, int64_t *bytes) {
    struct stat facts;
    /* This comes first, since opening a pipe waits for its writer. */
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return FAIL(VKERN_ERROR_FILE, "cannot read %s: it is not a regular file", path);
    const os_file opened = {fopen(path, "rbe"), path};
    if (!opened.stream || fstat(fileno(opened.stream), &facts) != 0) {
        const vkern_status status = fail_on("read", path);
        os_close_file(&opened);
        return status;
    }
    *file = opened;
    *bytes = facts.st_size;
    return VKERN_OK;
}

vkern_status os_read_at(const os_file *file, int64_t offset, void *data, size_t bytes) {
    if (fseeko(file->stream, offset, SEEK_SET) == 0 && fread(data, 1, bytes, file->stream) == bytes)
        return VKERN_OK;
    if (feof(file->stream))
        return FAIL(VKERN_ERROR_FILE, "cannot read %s: it has become shorter", file->path);
    return fail_on("read", file->path);
}

void os_close_file(const os_file *file) {
    if (file->stream)
        fclose(file->stream);
}

vkern_status os_write(const os_file *file, const void *data, size_t bytes) {
    return fwrite(data, 1, bytes, file->stream) == bytes ? VKERN_OK : fail_on("write", file->path);
}

typedef struct supply {
    os_filler *fill;
    const void *context;
} supply;

typedef struct block {
    const void *data;
    size_t bytes;
} block;

static vkern_status write_block(const os_file *file, const void *context) {
    const block *whole = context;
    return os_write(file, whole->data, whole->bytes);
}

/* Closes the stream. NULL is one that has just failed to open. */
static vkern_status write_stream(FILE *stream, const char *path, supply source, bool syncs) {
    if (!stream)
        return fail_on("write", path);
    vkern_status status = source.fill(&(os_file){stream, path}, source.context);
    /* EINVAL comes from a file system that has no such thing. */
    if (status == VKERN_OK && syncs &&
        (fflush(stream) != 0 || (fsync(fileno(stream)) != 0 && errno != EINVAL)))
        status = fail_on("write", path);
    if (fclose(stream) != 0 && status == VKERN_OK)
        status = fail_on("write", path);
    return status;
}

vkern_status os_append_to_file(const char *path, const char *text) {
    const supply source = {write_block, &(block){text, strlen(text)}};
    return write_stream(fopen(path, "abe"), path, source, false);
}

char *os_absolute_path(const char *path) {
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = text_format("%s%s%s", here ? here : "", here ? "/" : "", path);
    free(here);
    return absolute;
}

bool os_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool os_same_place(const char *first, const char *second) {
    if (os_path_kind_of(first) != OS_PATH_MISSING || os_path_kind_of(second) != OS_PATH_MISSING)
        return os_same_file(first, second);
    const char *const paths[] = {first, second}, *names[2];
    char *folders[2];
    for (int i = 0; i < 2; i++) {
        const char *slash = strrchr(paths[i], '/');
        names[i] = slash ? slash + 1 : paths[i];
        folders[i] = text_format("%.*s.", (int)(names[i] - paths[i]), paths[i]);
    }
    const bool is_same =
        strcmp(first, second) == 0 || (strcmp(names[0], names[1]) == 0 && folders[0] &&
                                       folders[1] && os_same_file(folders[0], folders[1]));
    free(folders[0]);
    free(folders[1]);
    return is_same;
}

bool os_file_starts_with(const char *path, const char *prefix) {
    FILE *file = os_path_kind_of(path) == OS_PATH_FILE ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    while (*prefix && fgetc(file) == *prefix)
        prefix++;
    fclose(file);
    return !*prefix;
}

/* A name such as /dev/stdout may lead to a log file, which must be added to and not replaced. */
static FILE *own_stream_at(const char *path) {
    FILE *const streams[] = {stdout, stderr};
    struct stat named, open;
    for (size_t i = 0; i < 2 && stat(path, &named) == 0; i++)
        if (fstat(fileno(streams[i]), &open) == 0 && open.st_dev == named.st_dev &&
            open.st_ino == named.st_ino)
            return streams[i];
    return NULL;
}

/* A private file stays private. */
static FILE *create_successor(const char *path, const char *predecessor) {
    FILE *stream = fopen(path, "wbxe");
    struct stat old;
    if (stream && stat(predecessor, &old) == 0)
        fchmod(fileno(stream), old.st_mode & ACCESSPERMS);
    return stream;
}

/* It cuts the path. The file has its new content by now, so a refusal is no failure. */
static void sync_folder_of(char *path) {
    const int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

static vkern_status replace_file(const char *path, supply source, bool syncs) {
    FILE *stream = own_stream_at(path);
    if (stream)
        return source.fill(&(os_file){stream, path}, source.context);
    if (os_path_kind_of(path) == OS_PATH_OTHER)
        return write_stream(fopen(path, "wbe"), path, source, false);

    static atomic_uint serial;
    char *resolved = realpath(path, NULL); /* A symbolic link stays one. */
    const char *target = resolved ? resolved : path;
    /* The clock tells apart processes of equal id on hosts that share the folder. */
    char *temporary = text_format("%s.%ld-%u-%.0f.tmp", target, (long)getpid(),
                                  atomic_fetch_add(&serial, 1), os_now() * 1e6);
    vkern_status status =
        temporary ? write_stream(create_successor(temporary, target), path, source, syncs)
                  : FAIL_HOST_MEMORY();
    if (status == VKERN_OK && rename(temporary, target) != 0)
        status = fail_on("write", path);
    if (status == VKERN_OK && syncs)
        sync_folder_of(temporary);
    if (status != VKERN_OK && temporary)
        unlink(temporary);
    free(temporary);
    free(resolved);
    return status;
}

vkern_status os_replace_file(const char *path, const void *data, size_t bytes) {
    return replace_file(path, (supply){write_block, &(block){data, bytes}}, false);
}

vkern_status os_replace_file_durably(const char *path, os_filler *fill, const void *context) {
    return replace_file(path, (supply){fill, context}, true);
}

vkern_status os_check_replaceable(const char *path) {
    const os_path_kind kind = os_path_kind_of(path);
    if (kind == OS_PATH_FOLDER)
        return FAIL(VKERN_ERROR_FILE, "cannot write %s: it is a folder", path);
    if (kind != OS_PATH_MISSING && access(path, W_OK) != 0)
        return fail_on("write", path);
    if (kind == OS_PATH_OTHER)
        return VKERN_OK;
    char *folder = text_format("%s", path);
    if (!folder)
        return FAIL_HOST_MEMORY();
    const vkern_status status =
        access(dirname(folder), W_OK | X_OK) == 0 ? VKERN_OK : fail_on("write", path);
    free(folder);
    return status;
}

void os_remove_file(const char *path) {
    unlink(path);
}

/* Returns the bytes in all the matching files, and the name of the oldest. */
static int64_t survey(DIR *listing, const char *name_prefix, char *oldest, size_t capacity) {
    int64_t total = 0;
    time_t oldest_time = 0;
    oldest[0] = '\0';
    rewinddir(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat facts;
        if (strncmp(entry->d_name, name_prefix, strlen(name_prefix)) != 0 ||
            fstatat(dirfd(listing), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(facts.st_mode))
            continue;
        total += facts.st_size;
        if (!oldest[0] || facts.st_mtime < oldest_time) {
            oldest_time = facts.st_mtime;
            snprintf(oldest, capacity, "%s", entry->d_name);
        }
    }
    return total;
}

void os_prune_folder(const char *folder, const char *name_prefix, int64_t limit) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    char oldest[256];
    while (survey(listing, name_prefix, oldest, sizeof oldest) > limit)
        if (unlinkat(dirfd(listing), oldest, 0) != 0)
            break;
    closedir(listing);
}
