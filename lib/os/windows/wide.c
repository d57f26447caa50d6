#include "os/windows/wide.h"

#include <fcntl.h>
#include <io.h>
#include <wchar.h>

static int errno_of(DWORD code) {
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
        return ENOENT;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_ACCESS_DENIED:
        return EACCES;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
        return EBUSY;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION:
        return EILSEQ;
    case ERROR_BAD_EXE_FORMAT:
        return ENOEXEC;
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_INVALID_PARAMETER:
    case ERROR_INVALID_FUNCTION:
        return EINVAL;
    default:
        return EIO;
    }
}

bool succeeded(BOOL result) {
    if (!result)
        errno = errno_of(GetLastError());
    return result;
}

wchar_t *wide_text(const char *text) {
    const int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = succeeded(count) ? malloc((size_t)count * sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

char *narrow_text(const wchar_t *text) {
    const int bytes = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = succeeded(bytes) ? malloc((size_t)bytes) : NULL;
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, bytes, NULL, NULL);
    return narrow;
}

bool system_from_utf16(char *wide, size_t *bytes, char *narrow) {
    if (*bytes % 2 != 0) {
        errno = EILSEQ;
        return false;
    }
    if (wide[0] == '\xfe')
        _swab(wide, wide, (int)*bytes);
    const int units = (int)(*bytes / 2);
    *bytes = (size_t)WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, (const wchar_t *)wide,
                                         units, narrow, 3 * units, NULL, NULL);
    return succeeded(*bytes > 0);
}

/* C:\x becomes \\?\C:\x, and \\server\x becomes \\?\UNC\server\x. The path has room for that. */
static void mark_as_long(wchar_t *path) {
    const bool is_remote = path[0] == L'\\';
    if (is_remote && (path[2] == L'?' || path[2] == L'.'))
        return;
    const wchar_t *mark = is_remote ? L"\\\\?\\UNC" : L"\\\\?\\";
    wmemmove(path + wcslen(mark), path + is_remote, wcslen(path + is_remote) + 1);
    wmemcpy(path, mark, wcslen(mark));
}

wchar_t *wide_path(const char *path) {
    enum { LONGEST_MARK = 8, LONGEST_PLAIN_FOLDER = MAX_PATH - 13 };
    wchar_t *given = wide_text(path);
    if (!given)
        return NULL;
    const DWORD count = GetFullPathNameW(given, 0, NULL, NULL);
    wchar_t *full = succeeded(count > 0) ? calloc(count + LONGEST_MARK, sizeof *full) : NULL;
    if (full && GetFullPathNameW(given, count, full, NULL) > LONGEST_PLAIN_FOLDER && full[0])
        mark_as_long(full);
    free(given);
    return full;
}

FILE *stream_of_handle(HANDLE handle, bool writes) {
    const int descriptor =
        _open_osfhandle((intptr_t)handle, (writes ? _O_WRONLY : _O_RDONLY) | _O_NOINHERIT);
    FILE *stream = descriptor < 0 ? NULL : _fdopen(descriptor, writes ? "wb" : "rb");
    if (stream)
        return stream;
    if (descriptor < 0)
        CloseHandle(handle);
    else
        _close(descriptor);
    errno = EMFILE;
    return NULL;
}

short_text text_of_windows_error(DWORD code) {
    wchar_t words[sizeof(short_text) / 3] = L""; /* Each takes up to three bytes. */
    DWORD count = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                                 code, 0, words, ARRAYSIZE(words), NULL);
    while (count > 0 && wcschr(L". \r\n", words[count - 1]))
        words[--count] = L'\0';
    short_text result = {""};
    if (count == 0 ||
        !WideCharToMultiByte(CP_UTF8, 0, words, -1, result.text, sizeof result.text, NULL, NULL))
        snprintf(result.text, sizeof result.text, "Windows' error %lu", code);
    return result;
}
