#include "tests/support/site.h"

#include <sys/stat.h>
#include <unistd.h>

struct server *site;

const char *make_workspace(const char *name)
{
    const char *path = scratch("%s", name);

    mkdir(path, 0755);
    ck_assert(geteuid() != 0 || chown(path, NOBODY, NOBODY) == 0);
    return path;
}

const char *token_of(const char *actor)
{
    static json_t *tokens;

    if (!tokens)
        tokens = keep_json(json_object());
    if (!json_get(tokens, actor))
        json_put(tokens, actor, json_text(server_token(site, actor)));
    return json_get_text(tokens, actor);
}
