/* Reads the section `extensions.hosted-workspace`, and refuses what would be unsafe. */
#pragma once

#include "engine/extension.h"
#include "processes/workspace/workspace.h"

/* It looks at the folders, and changes nothing. A missing folder or secret is only a warning here:
 * the server must still start, so that running work is adopted and can be cancelled. */
MUST_CHECK bool workspaces_read(struct workspaces *workspaces, const struct config_node *section,
                                const struct settings *settings, struct error *err);
/* Takes the configuration of `fresh`, leaves it the old one, and publishes the new grants. */
void workspaces_reload(struct workspaces *workspaces, struct workspaces *fresh);
/* Also after a failed read. */
void workspaces_clear(struct workspaces *workspaces);
