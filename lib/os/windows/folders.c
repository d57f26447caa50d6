#include "os/process.h"
#include "os/windows/wide.h"

/* Profiles belong to this machine's GPUs, so they do not roam. */
static char *local_folder(const char *name) {
    const char *base = os_setting("LOCALAPPDATA");
    return base ? text_format("%s\\%s", base, name) : NULL;
}

char *os_data_folder(void) {
    return local_folder("vkern");
}

char *os_cache_folder(void) {
    return local_folder("vkern\\cache");
}

bool system_make_folder(const char *path) {
    wchar_t *wide = wide_path(path);
    const bool is_made = wide && succeeded(CreateDirectoryW(wide, NULL));
    free(wide);
    return is_made;
}

/* Each user has a temporary folder of their own, whose permissions this one inherits. */
vkern_status os_make_temporary_folder(char **path) {
    wchar_t wide[MAX_PATH + 1] = L"";
    GetTempPathW(ARRAYSIZE(wide), wide);
    char *parent = narrow_text(wide);
    *path = parent ? text_format("%svkern-%s", parent, unique_name().text) : NULL;
    vkern_status status = *path ? VKERN_OK : FAIL_HOST_MEMORY();
    if (*path && !system_make_folder(*path)) {
        status = fail_on("create a folder in", parent);
        free(*path);
        *path = NULL;
    }
    free(parent);
    return status;
}

void system_remove_empty_folder(const char *path) {
    wchar_t *wide = wide_path(path);
    if (wide)
        RemoveDirectoryW(wide);
    free(wide);
}

void system_list_files(const char *folder, const char *name_prefix,
                       void (*visit)(const listed_file *file, void *context), void *context) {
    char *pattern = text_format("%s\\*", folder);
    wchar_t *wide = pattern ? wide_path(pattern) : NULL;
    WIN32_FIND_DATAW entry;
    HANDLE listing = wide ? FindFirstFileW(wide, &entry) : INVALID_HANDLE_VALUE;
    free(pattern);
    free(wide);
    if (listing == INVALID_HANDLE_VALUE)
        return;
    do {
        const DWORD irregular = FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT;
        char *name = entry.dwFileAttributes & irregular ? NULL : narrow_text(entry.cFileName);
        const FILETIME written = entry.ftLastWriteTime;
        if (name && strncmp(name, name_prefix, strlen(name_prefix)) == 0)
            visit(&(listed_file){name, (int64_t)entry.nFileSizeHigh << 32 | entry.nFileSizeLow,
                                 (int64_t)written.dwHighDateTime << 32 | written.dwLowDateTime},
                  context);
        free(name);
    } while (FindNextFileW(listing, &entry));
    FindClose(listing);
}
