/* A runbook file, read into its spec: JSON that no longer shows how the file was saved. The spec is
 * what a revision hashes and stores, so a stricter parser can never disown a running process.
 *
 *   {format, id, title, description, workspace, preapproved, exclusive, options, start,
 *    inputs: [{name, type, label, help, default, choices, pattern, min, max, whole, required}],
 *    turns: [{name, kind, text, waitMs, as, pattern, with: {input: {from} or {value}}, options, next}]}
 *
 * A turn's `text` is its command, its question, its duration or its child's id. */
#pragma once

#include "engine/base/config.h"

enum { SPEC_FORMAT = 1, SPEC_TURNS_MAX = 500 };

enum spec_kind { KIND_RUN, KIND_APPROVE, KIND_ASK, KIND_WAIT, KIND_RUNBOOK };
extern const char *const spec_kind_names[];

/* The turns that compiling adds. A file cannot use these names. */
#define OPEN_NAME "open_runbook"
#define APPROVAL_NAME "await_approval"
#define HOLD_NAME "hold_workspace"
#define BLOCKED_NAME "recovery_blocked"
#define HALTED_NAME "halted"

struct spec_file {
    json_t *spec;    /* NULL if the file is at fault */
    json_t *heading; /* {id, title, workspace}, as far as even a faulty file gives them */
    json_t *lines;   /* for later checks: the line of "id", "workspace", "preapproved" and each "turns.NAME" */
};

/* Pure. It checks all that one file can show; errors are ERROR_CONFIG and start "NAME:LINE: ". Clear
 * *out afterwards, whatever the result. */
MUST_CHECK bool spec_parse(const char *name, const char *bytes, size_t length, struct spec_file *out,
                           struct error *err);
void spec_file_clear(struct spec_file *file);

enum spec_kind spec_turn_kind(const json_t *turn);
/* A `run` or a `runbook`. */
bool spec_turn_runs_commands(const json_t *turn);
/* The entry of that name among `turns` or `inputs`, or NULL. */
json_t *spec_find(const json_t *list, const char *name);
/* A new array of the turns that can be reached from `first`, itself included, with the good path first. */
json_t *spec_turns_from(const json_t *spec, const char *first);
