#include "processes/command/supervisor/sandbox.h"

#include "engine/base/file.h"

#include <errno.h>
#include <unistd.h>

#define STATUS_MAX_BYTES (4 * KIB)
#define INIT_MEMBER "\"child-pid\":"

static void record_init(struct sandbox *sandbox, struct recorder *recorder, pid_t bubblewrap)
{
    const char *member = strstr(buffer_text(&sandbox->status), INIT_MEMBER);
    struct process_status_line init;

    if (sandbox->init_seen || !member || !strchr(member, '\n'))
        return;
    sandbox->init_seen = true;
    pid_t pid = (pid_t)strtol(member + strlen(INIT_MEMBER), NULL, 10);
    if (identity_read(pid, &init) && (init.parent == bubblewrap || init.parent == getpid()))
        recorder_add_control(recorder, RECORD_SANDBOX, &init.identity, sizeof(init.identity));
}

void sandbox_read(struct sandbox *sandbox, struct recorder *recorder, pid_t bubblewrap)
{
    while (sandbox->pipe >= 0) {
        char bytes[512];
        ssize_t count = read(sandbox->pipe, bytes, sizeof(bytes));

        if (count < 0 && errno == EAGAIN)
            break;
        if (count <= 0 || sandbox->status.length > STATUS_MAX_BYTES)
            fd_close(&sandbox->pipe);
        else
            buffer_add(&sandbox->status, bytes, (size_t)count);
    }
    record_init(sandbox, recorder, bubblewrap);
}

bool sandbox_ran_command(const struct sandbox *sandbox)
{
    return strstr(buffer_text(&sandbox->status), "\"exit-code\":") != NULL;
}
