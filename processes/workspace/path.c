#include "processes/workspace/path.h"

#include "engine/base/text.h"

bool path_is_within(const char *path, const char *folder)
{
    if (!path || !folder)
        return false;

    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

char *path_join(const char *folder, const char *relative)
{
    if (!text_or_null(relative) || text_equal(relative, "."))
        return xstrdup(folder);
    return xasprintf("%s/%s", text_equal(folder, "/") ? "" : folder, relative);
}

static char *resolve(const char *path)
{
    AUTO_FREE char *existing = xstrdup(path);
    size_t length = strlen(path);
    char *resolved = NULL;

    while (!(resolved = realpath(length ? existing : path[0] == '/' ? "/" : ".", NULL)) && length > 0) {
        const char *slash = strrchr(existing, '/');

        length = slash ? (size_t)(slash - existing) : 0;
        existing[length] = '\0';
    }
    if (!resolved)
        return xstrdup(path);

    char *whole = path_join(resolved, path + length + strspn(path + length, "/"));
    free(resolved);
    for (size_t end = strlen(whole); end > 1 && whole[end - 1] == '/'; end--)
        whole[end - 1] = '\0';
    return whole;
}

char *path_canonical(const char *path, const char *neighbour)
{
    const char *slash = neighbour && path[0] != '/' ? strrchr(neighbour, '/') : NULL;
    AUTO_FREE char *whole = slash ? xasprintf("%.*s/%s", (int)(slash - neighbour), neighbour, path) : xstrdup(path);

    return resolve(whole);
}
