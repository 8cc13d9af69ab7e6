/* The `log` section of the configuration, and the log's lines about processes. */
#pragma once

struct registry;

/* Puts the section into effect. Call it once the file is read, so that the lines before the
 * extensions start have the chosen format too. */
void log_extension_apply(const struct registry *registry);
