/* Who may launch, retry and answer a runbook, and when that needs approval. Everything here is pure.
 *
 * A runbook's process holds:
 *   params   workspace, approvers, inputs, exclusive, maxSteps (resolved), timeoutSeconds (if given)
 *   state    steps, commands, answers, stale (see course.h)
 *   memo     given, inherited   the run options of the launch (or of the calling turn), and the parent's
 *            terms              what the last approval showed of the workspace; absent if there was none
 *            covered            an ancestor holds the workspace's fence for it
 *            resumeAt           the turn that a retry would repeat
 *            childId            the latest child
 *            aborted            an abort was cut short by a blocked recovery */
#pragma once

#include "processes/runbook/revision.h"

/* A definition's callbacks. */
bool runbook_authorize(const struct attempt *attempt, struct error *err);
bool runbook_gate(const struct attempt *attempt, struct error *err);
bool runbook_launch(struct step *step, struct error *err);
void runbook_retry(struct step *step);
void runbook_describe(const struct definition *definition, const struct actor *actor, json_t *shown);

/* The options of one of the process's turns; with a NULL turn, the process's own. Clear *out in any case. */
MUST_CHECK bool runbook_options(const struct step *step, const json_t *turn, struct run_options *out,
                                struct error *err);
/* The process's own options without the workspace's, as run_options_to_json gives them. */
json_t *runbook_shown_options(const struct step *step);
/* What a `runbook` turn leaves in its memo, under "child", for the child's launch. */
json_t *runbook_handover(const struct step *step, const json_t *turn, struct error *err);
/* The inputs and the answers so far, by name. */
json_t *runbook_values(const struct process *process);

/* Whether the process may start a command now: the shell flag, the workspace, its owner's grant, and
 * no stale start. */
MUST_CHECK bool runbook_check_command(const struct step *step, struct error *err);
/* ERROR_STEP_LIMIT once the process has used up its steps. */
MUST_CHECK bool runbook_check_steps(const struct process *process, struct error *err);
