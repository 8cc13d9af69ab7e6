/* What an approval shows of a runbook. */
#pragma once

#include "engine/graph/step.h"

/* The process's inputs and answers, then every turn that can follow from the file's turn `first` (which
 * may be NULL or COMPLETED), then the children that the approval covers. Commands stand as they are,
 * and all else in comments. It is pure. The caller frees it. */
char *preview_text(const struct step *step, const char *first);
