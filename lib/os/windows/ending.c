/* Hearing of Ctrl-C and of a console that closes, without changing what they do. */
#include "os/windows/wide.h"

static BOOL WINAPI withdraw_and_pass_on(DWORD event) {
    (void)event;
    markers_withdraw();
    return FALSE;
}

void system_watch_for_ending(bool watches) {
    SetConsoleCtrlHandler(withdraw_and_pass_on, watches);
}
