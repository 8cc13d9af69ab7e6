#include "processes/command/helper.h"

#include "engine/base/file.h"
#include "engine/base/log.h"
#include "engine/base/text.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "turnout-supervisor"

struct parcel {
    STAILQ_ENTRY(parcel) link;
    struct buffer message;
    int fds[ORDER_FD_COUNT];
};

struct helper {
    struct event_base *base;
    int program;
    pid_t pid; /* 0 while there is none */
    int pidfd;
    int socket;
    struct event *exited;
    struct event *writable;
    STAILQ_HEAD(, parcel) queue; /* at most one order for each running command */
};

static void drop_first(struct helper *helper)
{
    struct parcel *parcel = STAILQ_FIRST(&helper->queue);

    STAILQ_REMOVE_HEAD(&helper->queue, link);
    explicit_bzero(parcel->message.data, parcel->message.length);
    buffer_free(&parcel->message);
    for (size_t i = 0; i < ORDER_FD_COUNT; i++)
        fd_close(&parcel->fds[i]);
    free(parcel);
}

/* Supervisors that are at work have sessions of their own, and go on. */
static void dismiss(struct helper *helper)
{
    while (!STAILQ_EMPTY(&helper->queue))
        drop_first(helper);
    if (helper->exited)
        event_free(helper->exited);
    if (helper->writable)
        event_free(helper->writable);
    helper->exited = helper->writable = NULL;
    fd_close(&helper->socket);
    fd_close(&helper->pidfd);
    if (helper->pid > 0) {
        kill(helper->pid, SIGKILL);
        waitpid(helper->pid, NULL, 0);
    }
    helper->pid = 0;
}

static void on_exited(evutil_socket_t fd, short what, void *arg)
{
    (void)fd, (void)what;
    log_warning(PROGRAM " has died; the next command starts another");
    dismiss(arg);
}

static bool transmit(int socket, const struct parcel *parcel)
{
    size_t size = (parcel->fds[ORDER_FD_SPOOL] >= 0 ? 2 : 1) * sizeof(int);
    union {
        char space[CMSG_SPACE(sizeof(parcel->fds))];
        struct cmsghdr header;
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){parcel->message.data, parcel->message.length},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};

    control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), parcel->fds, size);
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

static void flush(struct helper *helper)
{
    while (!STAILQ_EMPTY(&helper->queue)) {
        bool sent = transmit(helper->socket, STAILQ_FIRST(&helper->queue));

        if (!sent && errno == EAGAIN) {
            event_add(helper->writable, NULL);
            return;
        }
        if (!sent)
            log_warning("cannot reach " PROGRAM ": %s", strerror(errno));
        drop_first(helper);
    }
}

static void on_writable(evutil_socket_t fd, short what, void *arg)
{
    (void)fd, (void)what;
    flush(arg);
}

/* It needs PATH to find the shell, and gets none of the server's secrets. */
static bool is_for_helper(const char *variable)
{
#ifdef TURNOUT_CRASH_POINTS
    if (text_starts_with(variable, "TURNOUT_CRASH_DIR="))
        return true;
#endif
    return text_starts_with(variable, "PATH=");
}

static bool spawn(struct helper *helper, int socket)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", helper->program);
    char *variables[3] = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    for (size_t i = 0, count = 0; environ[i] && count < COUNT_OF(variables) - 1; i++)
        if (is_for_helper(environ[i]))
            variables[count++] = environ[i];
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, HANDOFF_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawn(&helper->pid, path, &actions, &attributes, (char *[]){PROGRAM, NULL}, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = code;
    return code == 0;
}

static bool summon(struct helper *helper, struct error *err)
{
    int ends[2] = {-1, -1};

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 && spawn(helper, ends[1]))
        helper->pidfd = pidfd_open(helper->pid, 0);
    helper->socket = ends[0];
    fd_close(&ends[1]);
    if (helper->pidfd < 0) {
        error_from_errno(err, "cannot start " PROGRAM);
        dismiss(helper);
        return false;
    }
    /* The kernel doubles this, and a message has to fit. */
    setsockopt(helper->socket, SOL_SOCKET, SO_SNDBUF, &(int){200 * KIB}, sizeof(int));
    helper->exited = xcheck(event_new(helper->base, helper->pidfd, EV_READ, on_exited, helper));
    helper->writable = xcheck(event_new(helper->base, helper->socket, EV_WRITE, on_writable, helper));
    event_add(helper->exited, NULL);
    return true;
}

static int open_program(const char *sibling, struct error *err)
{
    char target[PATH_MAX] = "";
    const char *beside = readlink(sibling, target, sizeof(target) - 1) > 0 ? target : sibling;
    const char *slash = strrchr(beside, '/');
    AUTO_FREE char *path = xasprintf("%.*s" PROGRAM, slash ? (int)(slash + 1 - beside) : 0, beside);
    AUTO_CLOSE int opened = open(path, O_PATH | O_CLOEXEC);
    int fd = opened < 0 ? -1 : fcntl(opened, F_DUPFD_CLOEXEC, HANDOFF_FD + 1);

    if (fd < 0)
        error_from_errno(err, "cannot open %s, which must be installed beside turnout", path);
    return fd;
}

struct helper *helper_start(struct event_base *base, const char *sibling, struct error *err)
{
    struct helper *helper = NEW(struct helper);

    *helper = (struct helper){.base = base, .program = open_program(sibling, err), .pidfd = -1, .socket = -1};
    STAILQ_INIT(&helper->queue);
    if (helper->program >= 0 && summon(helper, err))
        return helper;
    helper_free(helper);
    return NULL;
}

bool helper_send(struct helper *helper, struct buffer *message, int *done_fd, int *spool_fd, struct error *err)
{
    struct parcel *parcel = NEW(struct parcel);

    *parcel = (struct parcel){.message = *message, .fds = {[ORDER_FD_DONE] = *done_fd, [ORDER_FD_SPOOL] = *spool_fd}};
    *message = (struct buffer){0};
    *done_fd = *spool_fd = -1;
    STAILQ_INSERT_TAIL(&helper->queue, parcel, link);
    if (!helper->pid && !summon(helper, err))
        return false;
    flush(helper);
    return true;
}

void helper_free(struct helper *helper)
{
    if (!helper)
        return;
    dismiss(helper);
    fd_close(&helper->program);
    free(helper);
}
