/* From a definition's plan to the order that a supervisor gets. */
#pragma once

#include "processes/command/command.h"
#include "processes/command/runner.h"

/* Whether it runs the shell, and so the login profile, that shell_check looks at. */
bool plan_uses_checked_shell(const struct command_plan *plan, const struct command_options *options);
MUST_CHECK bool plan_to_order(const struct command_plan *plan, const struct runner *runner, const struct work *work,
                              int64_t start_by_ms, struct buffer *message, struct error *err);
void plan_free(struct command_plan *plan);
