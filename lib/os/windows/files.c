#include "os/process.h"
#include "os/windows/wide.h"
#include <io.h>
#include <wchar.h>

/* A reader or a virus scanner that has a file open keeps it from being replaced. */
#define RENAME_PATIENCE_SECONDS 2.0

const char system_separators[] = "/\\";

bool os_path_is_rooted(const char *path) {
    return path[0] == '/' || path[0] == '\\' || (text_is_alphanumeric(path[0]) && path[1] == ':');
}

char *os_absolute_path(const char *path) {
    wchar_t *wide = wide_path(path);
    char *absolute = wide ? narrow_text(wide) : errno == ENOMEM ? NULL : strdup(path);
    free(wide);
    return absolute;
}

/* NULL on failure. Others may read, write and remove the file meanwhile, as on other systems. */
static HANDLE open_handle(const char *path, DWORD access, DWORD creation, DWORD flags,
                          void *security) {
    wchar_t *wide = wide_path(path);
    if (!wide)
        return NULL;
    HANDLE handle =
        CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    &(SECURITY_ATTRIBUTES){sizeof(SECURITY_ATTRIBUTES), security, FALSE}, creation,
                    flags, NULL);
    const bool is_open = succeeded(handle != INVALID_HANDLE_VALUE);
    free(wide);
    return is_open ? handle : NULL;
}

/* A folder too. */
static HANDLE open_existing(const char *path, DWORD access) {
    return open_handle(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

static HANDLE handle_of(FILE *stream) {
    return (HANDLE)_get_osfhandle(_fileno(stream)); /* NOLINT(performance-no-int-to-ptr) */
}

/* Such as NUL or a named pipe, whose server would take a look for a client. */
static bool is_device(const char *path) {
    wchar_t *wide = wide_path(path);
    const bool is = wide && wcsncmp(wide, L"\\\\.\\", 4) == 0;
    free(wide);
    return is;
}

static bool examine(HANDLE handle, file_facts *facts) {
    *facts = (file_facts){.kind = OS_PATH_OTHER};
    if (GetFileType(handle) != FILE_TYPE_DISK)
        return true;
    BY_HANDLE_FILE_INFORMATION found;
    if (!succeeded(GetFileInformationByHandle(handle, &found)))
        return false;
    facts->kind = found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? OS_PATH_FOLDER : OS_PATH_FILE;
    facts->bytes = (int64_t)found.nFileSizeHigh << 32 | found.nFileSizeLow;
    facts->volume = found.dwVolumeSerialNumber;
    facts->number = (uint64_t)found.nFileIndexHigh << 32 | found.nFileIndexLow;
    facts->has_number = facts->number != 0 && facts->number != UINT64_MAX;
    return true;
}

bool system_examine(const char *path, file_facts *facts) {
    *facts = (file_facts){.kind = OS_PATH_OTHER};
    if (is_device(path))
        return true;
    HANDLE handle = open_existing(path, 0);
    if (!handle)
        return false;
    const bool is_known = examine(handle, facts);
    CloseHandle(handle);
    return is_known;
}

bool system_examine_stream(FILE *stream, file_facts *facts) {
    return examine(handle_of(stream), facts);
}

char *system_resolve(const char *path) {
    HANDLE handle = open_existing(path, 0);
    if (!handle)
        return NULL;
    const DWORD count = GetFinalPathNameByHandleW(handle, NULL, 0, 0);
    wchar_t *wide = succeeded(count > 0) ? calloc(count + 1, sizeof *wide) : NULL;
    const bool is_found =
        wide && succeeded(GetFinalPathNameByHandleW(handle, wide, count + 1, 0) > 0);
    char *resolved = is_found && wide[0] ? narrow_text(wide) : NULL;
    free(wide);
    CloseHandle(handle);
    return resolved;
}

bool system_may_write(const char *path) {
    if (is_device(path))
        return true;
    HANDLE handle = open_existing(path, FILE_WRITE_DATA); /* For a folder, to add a file. */
    return handle && CloseHandle(handle);
}

static HANDLE duplicate_handle_of(FILE *stream) {
    HANDLE self = GetCurrentProcess(), copy = NULL;
    return succeeded(DuplicateHandle(self, handle_of(stream), self, &copy, 0, FALSE,
                                     DUPLICATE_SAME_ACCESS))
               ? copy
               : NULL;
}

FILE *system_open(const char *path, open_purpose purpose) {
    static const struct {
        DWORD access, creation;
    } ways[] = {[OPEN_TO_READ] = {GENERIC_READ, OPEN_EXISTING},
                [OPEN_TO_WRITE] = {GENERIC_WRITE, OPEN_EXISTING},
                [OPEN_TO_APPEND] = {FILE_APPEND_DATA | FILE_READ_ATTRIBUTES, OPEN_ALWAYS}};
    HANDLE handle = NULL;
    if (purpose == OPEN_TO_READ && strcmp(path, "/dev/stdin") == 0)
        handle = duplicate_handle_of(stdin);
    else
        handle = open_handle(path, ways[purpose].access, ways[purpose].creation,
                             FILE_ATTRIBUTE_NORMAL, NULL);
    return handle ? stream_of_handle(handle, purpose != OPEN_TO_READ) : NULL;
}

/* For the caller to free. NULL if there are none to be had. */
static void *permissions_of(const char *path) {
    wchar_t *wide = wide_path(path);
    DWORD bytes = 0;
    if (wide)
        GetFileSecurityW(wide, DACL_SECURITY_INFORMATION, NULL, 0, &bytes);
    void *security = bytes ? malloc(bytes) : NULL;
    if (security && !GetFileSecurityW(wide, DACL_SECURITY_INFORMATION, security, bytes, &bytes)) {
        free(security);
        security = NULL;
    }
    free(wide);
    return security;
}

FILE *system_create_successor(const char *path, const char *predecessor) {
    void *security = permissions_of(predecessor);
    HANDLE handle = open_handle(path, GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, security);
    free(security);
    return handle ? stream_of_handle(handle, true) : NULL;
}

FILE *system_duplicate(FILE *stream) {
    HANDLE copy = duplicate_handle_of(stream);
    return copy ? stream_of_handle(copy, true) : NULL;
}

/* Windows lets nobody else read what is locked, so the lock is on a byte far past the end. */
bool system_try_lock(FILE *stream, lock_purpose purpose) {
    const DWORD flags =
        LOCKFILE_FAIL_IMMEDIATELY | (purpose == LOCK_TO_OWN ? LOCKFILE_EXCLUSIVE_LOCK : 0);
    OVERLAPPED place = {0};
    place.OffsetHigh = 1U << 30;
    if (LockFileEx(handle_of(stream), flags, 0, 1, 0, &place))
        return true;
    errno = GetLastError() == ERROR_LOCK_VIOLATION ? EAGAIN : ENOLCK;
    return false;
}

bool system_truncate(const char *path, int64_t bytes) {
    HANDLE handle = open_existing(path, GENERIC_WRITE);
    if (!handle)
        return false;
    const LARGE_INTEGER end = {.QuadPart = bytes};
    const bool is_cut =
        succeeded(SetFilePointerEx(handle, end, NULL, FILE_BEGIN) && SetEndOfFile(handle));
    CloseHandle(handle);
    return is_cut;
}

bool system_seek(FILE *stream, int64_t offset) {
    return _fseeki64(stream, offset, SEEK_SET) == 0;
}

bool system_sync(FILE *stream) {
    return succeeded(FlushFileBuffers(handle_of(stream))) || errno == EINVAL;
}

bool system_rename(const char *from, const char *to, bool syncs) {
    wchar_t *old = wide_path(from), *new = old ? wide_path(to) : NULL;
    const DWORD flags = MOVEFILE_REPLACE_EXISTING | (syncs ? MOVEFILE_WRITE_THROUGH : 0);
    bool is_moved = false;
    for (const double end = os_now() + RENAME_PATIENCE_SECONDS; new; os_sleep(0.01)) {
        is_moved = succeeded(MoveFileExW(old, new, flags));
        if (is_moved || (errno != EACCES && errno != EBUSY) || os_now() > end)
            break;
    }
    free(old);
    free(new);
    return is_moved;
}

void os_remove_file(const char *path) {
    wchar_t *wide = wide_path(path);
    if (wide)
        DeleteFileW(wide);
    free(wide);
}
