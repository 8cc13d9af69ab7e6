#include "processes/workspace/beneath.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "processes/workspace/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINKS_MAX = 40, FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

int root_open_parent(const struct root *root, const char *resolved, bool create, const char **name)
{
    int folder = openat(root->fd, ".", FOLDER_FLAGS);

    *name = resolved;
    for (const char *slash = NULL; folder >= 0 && (slash = strchr(*name, '/')); *name = slash + 1) {
        AUTO_FREE char *part = xstrndup(*name, (size_t)(slash - *name));
        AUTO_CLOSE int above = folder;

        if (create && mkdirat(above, part, 0777) != 0 && errno != EEXIST)
            return -1;
        folder = openat(above, part, FOLDER_FLAGS);
    }
    return folder;
}

bool root_open(struct root *root, const char *path, const char *shown, struct error *err)
{
    AUTO(root_close) struct root top = {.fd = open("/", FOLDER_FLAGS)};
    const char *name = NULL;
    AUTO_CLOSE int parent = root_open_parent(&top, path + 1, false, &name);

    *root = (struct root){.fd = parent < 0 ? -1 : openat(parent, name, FOLDER_FLAGS), .shown = shown};
    return root->fd >= 0 || error_set(err, ERROR_WORKSPACE_UNAVAILABLE, "cannot open the workspace's folder %s: %s",
                                      path, strerror(errno));
}

void root_close(struct root *root)
{
    fd_close(&root->fd);
}

/* The link's target, or NULL if the path is missing or is no link. */
static char *read_link(const struct root *root, const char *resolved)
{
    const char *name = NULL;
    AUTO_CLOSE int parent = root_open_parent(root, resolved, false, &name);
    char target[PATH_MAX];
    ssize_t length = parent < 0 ? -1 : readlinkat(parent, name, target, sizeof(target));

    return length > 0 ? xstrndup(target, (size_t)length) : NULL;
}

static void drop_last_part(struct buffer *path)
{
    const char *slash = strrchr(path->data, '/');

    buffer_set_length(path, slash ? (size_t)(slash - path->data) : 0);
}

/* Walks `*rest` onto `done`, and gives the fault, or NULL. A link's target replaces its name in `*rest`. */
static const char *walk(const struct root *root, struct buffer *done, char **rest)
{
    static const char outside[] = "leads outside the workspace";
    size_t at = 0;

    for (int links = 0; (*rest)[at];) {
        if (at == 0 && (*rest)[0] == '/') {
            if (!path_is_within(*rest, root->shown))
                return outside;
            at = strlen(root->shown);
            buffer_free(done);
        }
        size_t length = strcspn(*rest + at, "/");
        AUTO_FREE char *part = xstrndup(*rest + at, length);

        at += length + strspn(*rest + at + length, "/");
        if (length == 0 || text_equal(part, "."))
            continue;
        if (text_equal(part, "..")) {
            if (done->length == 0)
                return outside;
            drop_last_part(done);
            continue;
        }
        buffer_join(done, "/", part);

        AUTO_FREE char *target = read_link(root, done->data);
        if (!target)
            continue;
        if (++links > LINKS_MAX)
            return "goes through too many links";
        AUTO_FREE char *before = *rest;
        *rest = xasprintf("%s/%s", target, before + at);
        at = 0;
        drop_last_part(done);
    }
    return NULL;
}

char *root_resolve(const struct root *root, const char *path, const char *field, struct error *err)
{
    AUTO_BUFFER done = {0};
    AUTO_FREE char *rest = xstrdup(path ? path : ".");
    const char *fault = walk(root, &done, &rest);

    if (!fault && !utf8_is_clean(buffer_text(&done), done.length))
        fault = "leads to a name that is not valid UTF-8";
    if (!fault)
        return done.length ? buffer_release(&done) : xstrdup(".");
    error_add_field(err, field, "%s", fault);
    return NULL;
}
