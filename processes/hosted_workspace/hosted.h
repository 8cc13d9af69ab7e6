/* `hosted_workspace_process`. What a person asks for becomes a *job*, which is the input of
 * await_approval and then of the turn that does it:
 *
 *   {action, requester, reason} and, for run_command, {order}; for an edit, what files.h planned; for
 *   apply_changes, what worktree.h compared. */
#pragma once

#include "engine/graph/work.h"
#include "processes/workspace/workspace.h"

#define SHELL_PROFILE "hosted-workspace-shell/1"
#define FILES_PROFILE "hosted-workspace-files/1"

/* Its context is a `struct workspace_context`. */
extern const struct definition hosted_definition;

/* rules.c: who may do what, and when. */
bool hosted_authorize(const struct attempt *attempt, struct error *err);
bool hosted_gate(const struct attempt *attempt, struct error *err);
void hosted_view(const struct definition *definition, const struct process *process, json_t *shown);
void hosted_describe(const struct definition *definition, const struct actor *actor, json_t *shown);
/* The workspace that a launch names, or `default`. */
const char *hosted_launch_workspace(const json_t *launch_input);
bool hosted_wants_worktree(const json_t *launch_input);
/* Whether that action waits for approval in the process's pinned mode. */
bool hosted_needs_approval(const struct process *process, const char *action);
/* The options of the process's next step. `input` is an action's, or NULL. */
MUST_CHECK bool hosted_options(const struct definition *definition, const struct process *process, const json_t *input,
                               struct run_options *out, struct error *err);

/* facts.c: what a decision needs to know of the files. */
void hosted_gather_launch(struct inquiry *inquiry);
void hosted_gather_folder(struct inquiry *inquiry);
void hosted_gather_edit(struct inquiry *inquiry);
void hosted_gather_changes(struct inquiry *inquiry);
void hosted_gather_close(struct inquiry *inquiry);
void hosted_query_files(struct inquiry *inquiry);

/* file_work.c: the work of apply_edit, and of open_workspace with a worktree. It reports {applied, message}. */
extern const struct work_def hosted_file_work;
