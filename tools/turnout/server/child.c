#include "tools/turnout/server/child.h"

#include "engine/base/file.h"
#include "tools/turnout/server/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAIT_POLL_MS = 5, LAST_WORDS_BYTES = 480 };

bool account_assume(struct account account)
{
    return account.uid == geteuid() ||
           (setgroups(0, NULL) == 0 && setgid(account.gid) == 0 && setuid(account.uid) == 0);
}

/* By way of copies above the targets, since one source may be another's target. */
static bool arrange_descriptors(const int fds[CHILD_FD_COUNT])
{
    int copies[CHILD_FD_COUNT];

    for (int i = 0; i < CHILD_FD_COUNT; i++)
        copies[i] = fcntl(fds[i] >= 0 ? fds[i] : open("/dev/null", O_RDWR), F_DUPFD, CHILD_FD_COUNT);
    for (int i = 0; i < CHILD_FD_COUNT; i++)
        if (dup2(copies[i], i) != i)
            return false;
    closefrom(CHILD_FD_COUNT);
    return true;
}

static _Noreturn void become(const struct child *child, pid_t parent)
{
    const char *environment[] = {"PATH=/usr/local/bin:/usr/bin:/bin", "LC_ALL=C", child->variable, NULL};

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    signals_release();
    /* The change of user clears the death signal, so that comes after it. */
    if (setsid() >= 0 && arrange_descriptors(child->fds) && chdir("/") == 0 && account_assume(child->account) &&
        prctl(PR_SET_PDEATHSIG, child->death_signal) == 0 && getppid() == parent)
        execvpe(child->argv[0], (char *const *)child->argv, (char *const *)environment);
    dprintf(STDERR_FILENO, "cannot run %s as uid %u: %s\n", child->argv[0], child->account.uid, strerror(errno));
    _exit(127);
}

pid_t child_start(const struct child *child, struct error *err)
{
    pid_t parent = getpid();
    sigset_t everything;
    sigset_t before;

    /* Until the child has reset them, libevent's handlers there would wake this process. */
    sigfillset(&everything);
    sigprocmask(SIG_SETMASK, &everything, &before);
    pid_t pid = fork();
    if (pid == 0)
        become(child, parent);
    if (pid < 0)
        error_from_errno(err, "cannot start %s", child->argv[0]);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

int child_wait(pid_t pid)
{
    int status = 0;
    pid_t ended = 0;

    while (!stop_is_pending() && (ended = waitpid(pid, &status, WNOHANG)) == 0)
        poll(NULL, 0, WAIT_POLL_MS);
    if (ended == 0) {
        kill(getpgid(pid) == pid ? -pid : pid, SIGTERM);
        ended = waitpid(pid, &status, 0);
    }
    return ended == pid && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

bool child_run(struct child child, int worst_status, struct error *err)
{
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);

    child.fds[STDERR_FILENO] = errors;
    child.death_signal = SIGKILL;
    pid_t pid = child_start(&child, err);
    if (pid < 0)
        return false;

    int status = child_wait(pid);
    if (stop_is_pending())
        return error_set(err, ERROR_SYSTEM, "interrupted");
    if (status >= 0 && status <= worst_status)
        return true;
    AUTO_FREE char *cause = last_words(errors, 0);
    return error_set(err, ERROR_SYSTEM, "%s failed: %s", basename(child.argv[0]), cause);
}

char *last_words(int fd, off_t offset)
{
    char tail[LAST_WORDS_BYTES + 1] = {0};
    AUTO_BUFFER words = {0};
    struct stat status;
    bool is_cut = fstat(fd, &status) == 0 && status.st_size - offset > LAST_WORDS_BYTES;

    if (pread(fd, tail, LAST_WORDS_BYTES, is_cut ? status.st_size - LAST_WORDS_BYTES : offset) <= 0)
        return xstrdup("it gave no reason");

    char *rest = is_cut && strchr(tail, '\n') < strrchr(tail, '\n') ? strchr(tail, '\n') : tail;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (line[0])
            buffer_join(&words, " | ", line);
    return buffer_release(&words);
}
