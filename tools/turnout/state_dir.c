#include "tools/turnout/state_dir.h"

#include "engine/base/text.h"

#include <pwd.h>
#include <unistd.h>

/* The XDG specification says to ignore a relative path. */
static const char *absolute_or_null(const char *path)
{
    return path && path[0] == '/' ? path : NULL;
}

static char *default_directory(struct error *err)
{
    const char *state_home = absolute_or_null(getenv("XDG_STATE_HOME"));
    const char *home = absolute_or_null(getenv("HOME"));

    if (geteuid() == 0)
        return xstrdup("/var/lib/turnout");
    if (state_home)
        return xasprintf("%s/turnout", state_home);

    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    home = user ? absolute_or_null(user->pw_dir) : home;
    if (home)
        return xasprintf("%s/.local/state/turnout", home);
    error_set(err, ERROR_CONFIG, "this user has no home directory; name a state directory with --state-dir");
    return NULL;
}

char *state_dir_resolve(const char *given, struct error *err)
{
    if (!text_or_null(given))
        return default_directory(err);

    int length = (int)strlen(given);
    while (length > 1 && given[length - 1] == '/')
        length--;
    if (given[0] == '/')
        return xasprintf("%.*s", length, given);

    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!here) {
        error_from_errno(err, "cannot find the current directory, to which %s is relative", given);
        return NULL;
    }
    return xasprintf("%s/%.*s", here, length, given);
}
