#include "os/process.h"

#include "os/windows/wide.h"
#include <math.h>

const char *const system_vulkan_libraries[] = {"vulkan-1.dll", NULL};
const char system_vulkan_advice[] = "it comes with the GPU's driver";

void os_keep_drivers_loaded(void) {
}

double os_now(void) {
    LARGE_INTEGER ticks, each_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&each_second);
    return (double)ticks.QuadPart / (double)each_second.QuadPart;
}

short_text os_date(void) {
    SYSTEMTIME now;
    GetSystemTime(&now);
    short_text result = {""};
    text_append(result.text, sizeof result.text, "%04d-%02d-%02dT%02d:%02d:%02dZ", now.wYear,
                now.wMonth, now.wDay, now.wHour, now.wMinute, now.wSecond);
    return result;
}

void os_sleep(double seconds) {
    Sleep((DWORD)ceil(seconds * 1000));
}

/* The heap does that by itself. */
void os_trim_heap(void) {
}

int64_t os_memory_bytes(void) {
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    GlobalMemoryStatusEx(&memory);
    return (int64_t)memory.ullTotalPhys;
}

unsigned system_process_id(void) {
    return GetCurrentProcessId();
}

/* Callers hold on to values, as they may with getenv. So each that is seen is kept, once. */
static const char *keep(const char *text) {
    typedef struct kept_text {
        struct kept_text *next;
        char text[];
    } kept_text;
    static kept_text *all;
    static os_mutex lock = OS_MUTEX_INIT;
    os_lock(&lock);
    kept_text *found = all;
    while (found && strcmp(found->text, text) != 0)
        found = found->next;
    if (!found && (found = malloc(sizeof *found + strlen(text) + 1))) {
        memcpy(found->text, text, strlen(text) + 1);
        found->next = all;
        all = found;
    }
    os_unlock(&lock);
    return found ? found->text : NULL;
}

const char *os_environment(const char *name) {
    wchar_t *wide_name = wide_text(name);
    const DWORD count = wide_name ? GetEnvironmentVariableW(wide_name, NULL, 0) : 0;
    wchar_t *wide = count ? calloc(count, sizeof *wide) : NULL;
    const bool is_read = wide && GetEnvironmentVariableW(wide_name, wide, count) < count;
    char *value = is_read ? narrow_text(wide) : NULL;
    const char *kept = value ? keep(value) : NULL;
    free(wide_name);
    free(wide);
    free(value);
    return kept;
}

os_function system_load_function(const char *library, const char *name) {
    /* A bare name is sought beside the program and in the system, but not in the current folder. */
    const bool is_bare = os_path_name(library) == library;
    wchar_t *wide = is_bare ? wide_text(library) : wide_path(library);
    if (!wide) {
        error_set("%s: %s", library, strerror(errno));
        return NULL;
    }
    HMODULE module = LoadLibraryExW(wide, NULL,
                                    LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                                        (is_bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR));
    const os_function function = module ? (os_function)GetProcAddress(module, name) : NULL;
    if (!function)
        error_set("%s: %s", library, text_of_windows_error(GetLastError()).text);
    free(wide);
    return function;
}
