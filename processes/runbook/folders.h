/* Finds and reads runbook files. It blocks, as reading the configuration does. */
#pragma once

#include "processes/workspace/workspace.h"

/* An array of inventory_file for the folders that `paths` lists, or without it for the folder
 * `runbooks` beside the configuration. What cannot be read is reported as a refused file; a folder
 * that a workspace's users could write to is an error. */
json_t *folders_read(const struct config_node *paths, const char *config_path, const struct workspaces *workspaces,
                     struct error *err);
