#include "os/child.h"

#include "base/numbers.h"
#include "os/windows/spawn.h"
#include <math.h>

/* A write that is cancelled counts as none, so the reader must not have begun on it. A piece that
 * fits the pipe is taken whole before the reader gets to it. */
enum { PIPE_BYTES = 1 << 16, LARGEST_PIECE = PIPE_BYTES / 2, LONGEST_PATH = 1 << 15 };

static HANDLE handle_at(int number) {
    return LongToHandle(number); /* NOLINT(performance-no-int-to-ptr) */
}

/* Only a named pipe goes both ways and can be waited for. Its one client is made at once. */
static bool make_channel(HANDLE *ours, HANDLE *theirs) {
    short_text name = {"\\\\.\\pipe\\vkern-"};
    text_append(name.text, sizeof name.text, "%s", unique_name().text);
    *ours = CreateNamedPipeA(
        name.text, PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
        PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, PIPE_BYTES, PIPE_BYTES, 0, NULL);
    if (!succeeded(*ours != INVALID_HANDLE_VALUE))
        return false;
    *theirs = CreateFileA(name.text, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING,
                          FILE_FLAG_OVERLAPPED, NULL);
    if (succeeded(*theirs != INVALID_HANDLE_VALUE))
        return true;
    CloseHandle(*ours);
    return false;
}

vkern_status os_spawn_self(const char *name, const char *argument, os_child *child) {
    HANDLE ours = NULL, theirs = NULL;
    if (!make_channel(&ours, &theirs))
        return FAIL(VKERN_ERROR_FILE, "cannot make a channel to a worker: %s", strerror(errno));
    wchar_t program[LONGEST_PATH] = L"";
    GetModuleFileNameW(NULL, program, LONGEST_PATH);
    HANDLE process =
        spawn(program, (const char *[]){name, argument, NULL}, NULL, theirs, STANDARD_INPUT);
    if (!process) {
        CloseHandle(ours);
        return FAIL(VKERN_ERROR_FILE, "cannot start a worker: %s", strerror(errno));
    }
    *child = (os_child){HandleToLong(process), HandleToLong(ours)};
    return VKERN_OK;
}

static LONG WINAPI end_at_once(EXCEPTION_POINTERS *crash) {
    TerminateProcess(GetCurrentProcess(), crash->ExceptionRecord->ExceptionCode);
    return EXCEPTION_EXECUTE_HANDLER;
}

bool os_become_child(const char *name, int *channel) {
    (void)name; /* The program's own is listed. */
    /* A crash is a result here, and must not wait for a click or a debugger. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    SetUnhandledExceptionFilter(end_at_once);
    HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
    *channel = HandleToLong(input);
    /* A shell hands on the server's end of its pipes. */
    DWORD end = 0;
    return GetNamedPipeInfo(input, &end, NULL, NULL, NULL) && !(end & PIPE_SERVER_END);
}

short_text os_end_child(os_child *child, double wait_seconds) {
    DWORD code = EXIT_FAILURE;
    if (child->id) {
        CloseHandle(handle_at(child->channel));
        code = end_process(handle_at(child->id), wait_seconds);
    }
    *child = (os_child){0};
    return text_of_ending(code);
}

ptrdiff_t os_channel_move(int channel, os_direction direction, void *data, size_t bytes,
                          double wait_seconds) {
    HANDLE pipe = handle_at(channel);
    OVERLAPPED transfer = {.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL)};
    if (!transfer.hEvent)
        return -1;
    const DWORD piece = (DWORD)MIN(bytes, LARGEST_PIECE);
    DWORD moved = 0;
    BOOL is_done = direction == OS_SEND ? WriteFile(pipe, data, piece, NULL, &transfer)
                                        : ReadFile(pipe, data, piece, NULL, &transfer);
    if (is_done || GetLastError() == ERROR_IO_PENDING) {
        if (WaitForSingleObject(transfer.hEvent, milliseconds_of(wait_seconds)) != WAIT_OBJECT_0)
            CancelIoEx(pipe, &transfer);
        is_done = GetOverlappedResult(pipe, &transfer, &moved, TRUE);
    }
    const bool is_open = is_done || GetLastError() == ERROR_OPERATION_ABORTED;
    CloseHandle(transfer.hEvent);
    return is_open ? (ptrdiff_t)moved : -1;
}

/* CreateProcess would look in the current folder first. */
static bool find_program(const char *name, wchar_t found[LONGEST_PATH]) {
    wchar_t *wide = wide_text(name), folders[LONGEST_PATH] = L"";
    GetEnvironmentVariableW(L"PATH", folders, LONGEST_PATH);
    const bool is_found =
        wide && succeeded(SearchPathW(folders, wide, L".exe", LONGEST_PATH, found, NULL) > 0);
    free(wide);
    return is_found;
}

vkern_status os_read_program(const char *const *arguments, const char *folder, size_t limit,
                             char **data, size_t *bytes) {
    wchar_t program[LONGEST_PATH] = L"";
    HANDLE ours = NULL, theirs = NULL;
    if (!find_program(arguments[0], program) || !succeeded(CreatePipe(&ours, &theirs, NULL, 0)))
        return fail_on("run", arguments[0]);
    HANDLE process = spawn(program, arguments, folder, theirs, STANDARD_OUTPUT);
    if (!process) {
        CloseHandle(ours);
        return fail_on("run", arguments[0]);
    }
    const vkern_status status =
        os_read_stream(stream_of_handle(ours, false), arguments[0], limit, data, bytes);
    const DWORD code = end_process(process, INFINITY);
    return status != VKERN_OK || code == 0
               ? status
               : discard_output(arguments[0], text_of_ending(code), data);
}
