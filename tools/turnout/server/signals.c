#include "tools/turnout/server/signals.h"

#include <poll.h>
#include <signal.h>

void signals_hold(void)
{
    sigset_t held;

    sigemptyset(&held);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGHUP);
    sigprocmask(SIG_SETMASK, &held, NULL);
    /* A parent may have left SIGCHLD ignored, which would lose exit statuses. */
    signal(SIGCHLD, SIG_DFL);
}

void signals_release(void)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool stop_is_pending(void)
{
    sigset_t pending;

    return sigpending(&pending) == 0 && (sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT));
}

bool pause_unless_stopping(int64_t duration_ms, struct error *err)
{
    poll(NULL, 0, (int)duration_ms);
    return !stop_is_pending() || error_set(err, ERROR_SYSTEM, "interrupted");
}
