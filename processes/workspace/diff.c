#include "processes/workspace/diff.h"

#include "engine/base/display.h"
#include "engine/base/file.h"
#include "engine/base/subprocess.h"
#include "processes/workspace/sandbox.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DIFF_MAX_BYTES = 16 * MIB, DIFF_TROUBLE = 2 };

/* diff gets both versions from memory, so it opens nothing that a command could swap. It is not
 * confined, so it is never taken from the server's PATH, which may lead into a workspace. */
static int become_diff(void *before_pointer)
{
    const struct buffer *before = before_pointer;
    int fd = memfd_create("before", 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);

    if (fd >= 0 && setenv("PATH", SANDBOX_PATH, 1) == 0 && fd_write_all(fd, before->data, before->length))
        execvpe("diff", (char *const *)STRINGS("diff", "-a", "-u", "-L", "a", "-L", "b", path, "-"),
                (char *const *)STRINGS("LC_ALL=C"));
    dprintf(STDERR_FILENO, "cannot run diff: %s", strerror(errno));
    return DIFF_TROUBLE;
}

bool diff_add(struct buffer *out, const char *path, const struct buffer *before, const struct buffer *after,
              struct error *err)
{
    AUTO(subprocess_result_free) struct subprocess_result result = {0};
    AUTO_BUFFER name = {0};
    struct buffer old = before ? *before : (struct buffer){0};
    struct subprocess_options options = {.argv = STRINGS("diff"),
                                         .function = become_diff,
                                         .function_arg = &old,
                                         .input = after->data,
                                         .input_length = after->length,
                                         .output_limit = DIFF_MAX_BYTES};

    if (!subprocess_run(&options, &result, err))
        return false;
    if (result.exit_code != 0 && result.exit_code != 1)
        return error_set(err, ERROR_WORKSPACE_UNAVAILABLE, "cannot make the edit's diff: %s",
                         buffer_text(&result.errors));

    /* On one line, so that a file's name cannot pass for part of the diff. */
    display_add_line(&name, path, strlen(path));
    buffer_printf(out, "--- %s%s\n+++ b/%s\n", before ? "a/" : "/dev/null", before ? name.data : "", name.data);

    const char *hunks = strstr(buffer_text(&result.output), "@@");
    if (hunks)
        buffer_add(out, hunks, result.output.length - (size_t)(hunks - result.output.data));
    return true;
}
