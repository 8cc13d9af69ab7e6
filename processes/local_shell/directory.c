#include "processes/local_shell/directory.h"

#include "engine/base/text.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool can_enter(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return false;
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode) && access(path, X_OK) == 0;
}

const char *directory_home(void)
{
    const char *home = getenv("HOME");

    return home && home[0] == '/' && can_enter(home) ? home : "/";
}

/* `path` has no final slash, so the root is empty. */
static void descend(struct buffer *path, const char *steps)
{
    while (*steps) {
        size_t length = strcspn(steps, "/");

        if (length == 2 && text_starts_with(steps, "..")) {
            const char *slash = strrchr(buffer_text(path), '/');

            buffer_set_length(path, slash ? (size_t)(slash - path->data) : 0);
        } else if (length > 1 || (length == 1 && steps[0] != '.')) {
            buffer_add_char(path, '/');
            buffer_add(path, steps, length);
        }
        steps += length + (steps[length] == '/');
    }
}

char *directory_resolve(const char *base, const char *given, const char *field, struct error *err)
{
    AUTO_BUFFER path = {0};
    bool from_home = text_equal(given, "~") || text_starts_with(given, "~/");

    if (given[0] != '/')
        descend(&path, from_home ? directory_home() : base);
    descend(&path, given + from_home);
    if (path.length == 0)
        buffer_add_char(&path, '/');
    if (can_enter(path.data))
        return buffer_release(&path);
    error_add_field(err, field, "is not a directory that the server can enter (%s): %s", strerror(errno), path.data);
    return NULL;
}
