/* A command's arguments, streams and Ctrl-C. */
#include "os/process.h"
#include "os/windows/wide.h"
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>
#include <stdatomic.h>

static UINT shells_code_page;
static atomic_bool catches_interrupt, interrupted;

/* The console outlives the command. */
static void restore_console(void) {
    SetConsoleOutputCP(shells_code_page);
}

static void restore_console_at_exit(void) {
    fflush(stdout);
    restore_console();
}

static BOOL WINAPI on_console_event(DWORD event) {
    const bool is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
    if (is_key && catches_interrupt && !atomic_exchange(&interrupted, true))
        return TRUE;
    restore_console();
    return FALSE;
}

static vkern_status read_arguments(int *argc, char ***argv) {
    static char **arguments;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), argc);
    arguments = wide ? calloc((size_t)*argc + 1, sizeof *arguments) : NULL;
    int count = 0;
    while (arguments && count < *argc && (arguments[count] = narrow_text(wide[count])))
        count++;
    LocalFree(wide);
    *argv = arguments;
    return arguments && count == *argc ? VKERN_OK : FAIL_HOST_MEMORY();
}

vkern_status os_start_command(int *argc, char ***argv) {
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    setvbuf(stderr, NULL, _IONBF, 0);
    shells_code_page = GetConsoleOutputCP();
    if (shells_code_page && SetConsoleOutputCP(CP_UTF8))
        atexit(restore_console_at_exit);
    SetConsoleCtrlHandler(on_console_event, TRUE);
    return read_arguments(argc, argv);
}

bool os_stderr_is_terminal(void) {
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode = 0;
    return GetConsoleMode(console, &mode) &&
           SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

void os_catch_interrupt(void) {
    catches_interrupt = true;
}

bool os_interrupted(void) {
    return interrupted;
}
