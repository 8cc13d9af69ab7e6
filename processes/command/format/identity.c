#include "processes/command/format/identity.h"

#include "engine/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

/* As proc(5) numbers them. */
enum { FIELD_PARENT = 4, FIELD_GROUP = 5, FIELD_SESSION = 6, FIELD_THREADS = 20, FIELD_START = 22 };

bool identity_read(pid_t pid, struct process_status_line *out)
{
    char text[1024];
    int64_t fields[FIELD_START + 1];

    snprintf(text, sizeof(text), "/proc/%d/stat", (int)pid);
    AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    if (length < 0)
        return false;
    text[length] = '\0';

    /* The program's name comes first, and may hold anything. */
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < 4) {
        errno = EINVAL;
        return false;
    }
    char state = at[2];
    at += 3;
    for (size_t i = FIELD_PARENT; i <= FIELD_START; i++)
        fields[i] = strtoll(at, &at, 10);
    *out = (struct process_status_line){.identity = {pid, fields[FIELD_START]},
                                        .parent = (pid_t)fields[FIELD_PARENT],
                                        .group = (pid_t)fields[FIELD_GROUP],
                                        .session = (pid_t)fields[FIELD_SESSION],
                                        .dead = (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1};
    return true;
}

bool identity_equal(struct identity left, struct identity right)
{
    return left.pid == right.pid && left.start_ticks == right.start_ticks;
}

int identity_open(struct identity identity)
{
    struct process_status_line now;

    if (identity.pid <= 1 || identity.pid > INT32_MAX) {
        errno = EINVAL;
        return -1;
    }
    /* Opened first and checked afterwards, so that the pid cannot change hands in between. */
    int fd = pidfd_open((pid_t)identity.pid, 0);
    if (fd < 0)
        return -1;
    if (identity_read((pid_t)identity.pid, &now)) {
        if (identity_equal(now.identity, identity) && !now.dead)
            return fd;
        errno = ESRCH;
    } else if (errno == ENOENT && pidfd_send_signal(fd, 0, NULL, 0) == 0) {
        errno = EACCES; /* alive, in a /proc that hides it */
    }
    fd_close(&fd);
    return -1;
}

bool identity_signal(struct identity identity, int number)
{
    AUTO_CLOSE int fd = identity_open(identity);

    return fd >= 0 && pidfd_send_signal(fd, number, NULL, 0) == 0;
}

bool identity_has_ended(struct identity identity)
{
    AUTO_CLOSE int fd = identity_open(identity);

    return fd < 0 && errno == ESRCH;
}
