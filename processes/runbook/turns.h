/* What each kind of turn does. Compiling copies these models, and adds the file's names and targets. */
#pragma once

#include "engine/graph/definition.h"

/* Indexed by `enum spec_kind`. The first edge of `ask` is its action, with a form of one field. */
extern const struct turn_def *const model_turns[];
extern const struct turn_def model_gate;

/* The turns that compiling adds: see revision.c. */
extern const struct turn_def model_open, model_approval, model_hold, model_blocked, model_halted;
