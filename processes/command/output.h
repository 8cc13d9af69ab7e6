/* What the rest of this folder needs of the `output` query, which command.h declares. */
#pragma once

#include "processes/command/runner.h"

/* The turn has ended, so those who wait for its output should ask again. */
void followers_wake(struct runner *runner, const char *turn_id);
/* Answers all of them now. */
void followers_dismiss(struct runner *runner);
