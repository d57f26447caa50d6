/* Between vkern's UTF-8 and errno, and Windows' UTF-16 and error codes. */
#ifndef OS_WINDOWS_WIDE_H
#define OS_WINDOWS_WIDE_H

#include "os/system.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* The caller frees these. NULL with errno set, as for text that is not UTF-8. */
wchar_t *wide_text(const char *text);
char *narrow_text(const wchar_t *text);

/* The same, but absolute, and marked if it is too long for MAX_PATH. */
wchar_t *wide_path(const char *path);

/* Passes on whether a call of Windows succeeded, and if not sets errno. */
bool succeeded(BOOL result);

/* Sets errno if it cannot, and then closes the handle. */
FILE *stream_of_handle(HANDLE handle, bool writes);

/* In the user's language. */
short_text text_of_windows_error(DWORD code);

#endif
