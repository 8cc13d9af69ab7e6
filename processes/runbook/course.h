/* How any of a runbook's turns begins, takes an edge or fails. */
#pragma once

#include "engine/graph/step.h"

/* The targets of an action for which the file gives none. */
#define NOWHERE ((const char *const[]){NULL})

/* The selected turn's spec, and where an outcome leads from such a spec, or NULL. */
const json_t *course_turn(const struct step *step);
const char *course_next(const json_t *turn, const char *outcome);

/* In `enter`: counts the step. At the cap it fails the turn, and returns false. */
bool course_begin(struct step *step);
/* Raises a counter in the process's state, and returns it. */
int64_t course_count(struct step *step, const char *counter);
/* Takes the outcome's edge, or fails if the file gives none. `why` goes into that message, and may be NULL. */
void course_take(struct step *step, const char *outcome, const char *why);
/* The `interrupt` of a turn that has no outcome for being cut short. */
void course_interrupt(struct step *step);

/* No stale starts: a process that an outage held back for over 15 minutes goes on through its graph,
 * but starts no command until a person acts on it. `due_ms` is when this step should have happened. */
void course_note_due(struct step *step, int64_t due_ms);
void course_mark_stale(struct step *step);
