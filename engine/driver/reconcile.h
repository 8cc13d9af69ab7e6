/* At start: restores every claim, and settles or adopts every turn that the last server left unfinished. */
#pragma once

#include "engine/internal.h"

void reconcile_start(struct engine *engine, void (*done)(struct engine *engine, const struct error *failure));
