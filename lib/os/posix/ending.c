/* Hearing of the signals that ask a process to end, without changing what they do. */
#include "base/numbers.h"
#include "os/system.h"
#include <signal.h>

/* The signal has its default again, and arrives when this returns. */
static void withdraw_and_end(int signal_number) {
    const int earlier_error = errno;
    markers_withdraw();
    raise(signal_number);
    errno = earlier_error;
}

void system_watch_for_ending(bool watches) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction usual = {.sa_handler = SIG_DFL},
                           ours = {.sa_handler = withdraw_and_end,
                                   .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction now;
        if (sigaction(signals[i], NULL, &now) == 0 &&
            now.sa_handler == (watches ? usual : ours).sa_handler)
            sigaction(signals[i], watches ? &ours : &usual, NULL);
    }
}
