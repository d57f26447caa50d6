#include "os/windows/spawn.h"

#include <math.h>

enum { STREAMS = 3 };

/* Backslashes are doubled only before a quote. */
static char *write_quoted(char *to, const char *argument) {
    *to++ = '"';
    for (size_t backslashes = 0;; argument++) {
        if (*argument == '"' || !*argument) {
            const size_t escapes = backslashes + (*argument == '"');
            memset(to, '\\', escapes);
            to += escapes;
        }
        if (!*argument)
            break;
        backslashes = *argument == '\\' ? backslashes + 1 : 0;
        *to++ = *argument;
    }
    *to++ = '"';
    return to;
}

static wchar_t *command_line(const char *const *arguments) {
    size_t bytes = 1;
    for (const char *const *each = arguments; *each; each++)
        bytes += 2 * strlen(*each) + strlen(" \"\"");
    char *line = calloc(bytes, 1), *end = line;
    if (!line)
        return NULL;
    for (const char *const *each = arguments; *each; each++) {
        if (end != line)
            *end++ = ' ';
        end = write_quoted(end, *each);
    }
    wchar_t *wide = wide_text(line);
    free(line);
    return wide;
}

/* Nothing closes the job but this process's end, and that ends all who are in it. */
static void tie_to_this_process(HANDLE child) {
    static HANDLE job;
    static os_mutex lock = OS_MUTEX_INIT;
    os_lock(&lock);
    if (!job && (job = CreateJobObjectW(NULL, NULL))) {
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                           JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    }
    AssignProcessToJobObject(job, child);
    os_unlock(&lock);
}

/* The child inherits only the streams, and not those that other threads are handing out. */
static HANDLE create(const wchar_t *program, wchar_t *line, const wchar_t *folder,
                     const HANDLE streams[STREAMS]) {
    HANDLE inherited[STREAMS];
    size_t count = 0;
    for (int i = 0; i < STREAMS; i++)
        if (streams[i])
            inherited[count++] = streams[i];
    SIZE_T bytes = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &bytes);
    STARTUPINFOEXW start = {.StartupInfo = {.cb = sizeof start,
                                            .dwFlags = STARTF_USESTDHANDLES,
                                            .hStdInput = streams[STANDARD_INPUT],
                                            .hStdOutput = streams[STANDARD_OUTPUT],
                                            .hStdError = streams[STANDARD_ERROR]},
                            .lpAttributeList = bytes ? malloc(bytes) : NULL};
    PROCESS_INFORMATION made = {0};
    if (start.lpAttributeList &&
        succeeded(InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &bytes))) {
        const DWORD flags =
            EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP | CREATE_SUSPENDED;
        succeeded(UpdateProcThreadAttribute(start.lpAttributeList, 0,
                                            PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited,
                                            count * sizeof(HANDLE), NULL, NULL) &&
                  CreateProcessW(program, line, NULL, NULL, TRUE, flags, NULL, folder,
                                 &start.StartupInfo, &made));
        DeleteProcThreadAttributeList(start.lpAttributeList);
    }
    free(start.lpAttributeList);
    if (made.hProcess) {
        tie_to_this_process(made.hProcess);
        ResumeThread(made.hThread);
        CloseHandle(made.hThread);
    }
    return made.hProcess;
}

HANDLE spawn(const wchar_t *program, const char *const *arguments, const char *folder,
             HANDLE handed, standard_stream as) {
    static const DWORD standard[STREAMS] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
    HANDLE self = GetCurrentProcess(), streams[STREAMS] = {0};
    for (standard_stream i = STANDARD_INPUT; i <= STANDARD_ERROR; i++) {
        HANDLE own = i == as ? handed : GetStdHandle(standard[i]);
        if (own != INVALID_HANDLE_VALUE)
            DuplicateHandle(self, own, self, &streams[i], 0, TRUE, DUPLICATE_SAME_ACCESS);
    }
    wchar_t *line = command_line(arguments), *where = folder ? wide_path(folder) : NULL;
    HANDLE process = line && (where || !folder) ? create(program, line, where, streams) : NULL;
    free(line);
    free(where);
    for (int i = 0; i < STREAMS; i++)
        if (streams[i])
            CloseHandle(streams[i]);
    CloseHandle(handed);
    return process;
}

DWORD milliseconds_of(double seconds) {
    return isfinite(seconds) ? (DWORD)(seconds * 1000) : INFINITE;
}

DWORD end_process(HANDLE process, double wait_seconds) {
    DWORD code = EXIT_FAILURE;
    if (WaitForSingleObject(process, milliseconds_of(wait_seconds)) == WAIT_OBJECT_0) {
        GetExitCodeProcess(process, &code);
    } else {
        TerminateProcess(process, code);
        WaitForSingleObject(process, milliseconds_of(LONGEST_DEATH_SECONDS));
    }
    CloseHandle(process);
    return code;
}

short_text text_of_ending(DWORD code) {
    short_text result = {""};
    text_append(result.text, sizeof result.text,
                code & ERROR_SEVERITY_ERROR ? "exception 0x%08lX" : "exit status %lu", code);
    return result;
}
