#include "tools/turnout/server/starter.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/extension.h"
#include "tools/turnout/command.h"

static const char opening[] =
    "# Turnout's configuration. `turnout check` validates it, and SIGHUP reloads actors and grants.\n"
    "# Commented lines show a default or an example. docs/configuration.md has every key.\n"
    "\n"
    "# listen: 127.0.0.1:7420          # or `off`; put TLS in a proxy in front\n"
    "# public_url: https://ops.example.com/turnout/\n"
    "# database_url: postgresql://turnout@db.example.com/turnout    # default: a private cluster\n"
    "# node: web1                      # default: the host name\n"
    "# retention: 90d                  # of ended processes; default: keep everything\n"
    "\n"
    "# An extension that is not listed is absent. The local shell runs commands with the full rights\n"
    "# of the server's user, with no sandbox and no approval.\n";

static const char closing[] = "\n"
                              "# commands:\n"
                              "#   shell: [bash, -lc]\n"
                              "#   pass_env: [SSH_AUTH_SOCK]\n"
                              "#   max_running: 1024\n"
                              "#   log_limit: 64MiB\n"
                              "\n"
                              "# The actor `admin` is built in; its token is admin.token in the state directory.\n"
                              "# actors:\n"
                              "#   lead: {admin: true}\n"
                              "#   oncall: {}\n"
                              "#   agent: {bot: true}\n"
                              "\n"
                              "# extensions:\n"
                              "#   local-shell:\n"
                              "#     operators: [oncall]\n";

bool starter_write(const char *path, const char *state_dir, struct error *err)
{
    AUTO_BUFFER sources = {0};
    AUTO_BUFFER text = {0};

    (void)state_dir;
    for (const struct extension_def *const *def = all_extensions; *def; def++)
        if (text_equal((*def)->name, "local-shell"))
            buffer_join(&sources, ", ", (*def)->name);
    buffer_printf(&text, "%sextension_loading:\n  sources: [%s]\n%s", opening, buffer_text(&sources), closing);
    return file_replace(path, text.data, text.length, 0600, err);
}
