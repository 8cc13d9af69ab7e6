/* The configuration as it may be shown to anyone, under the policy of engine/base/redact.h. */
#pragma once

#include "engine/extension.h"

/* The file's tree, with aliases resolved and the flags and variables that beat it applied. Every scalar is text. */
json_t *config_preview(const struct settings *settings, struct error *err);
