/* A runbook's inputs: from the file, to a form, to the variables of a command. */
#pragma once

#include "engine/base/config.h"
#include "engine/graph/form.h"

#define INPUT_PREFIX "INPUT_"

/* The `inputs` of a spec, from a node that may be NULL. */
json_t *inputs_read(const struct config_node *section, struct error *err);
/* Whether `name` can follow INPUT_ in a variable, and differs from those of `inputs` in any case. */
MUST_CHECK bool inputs_check_name(const struct config_node *node, const char *name, const json_t *inputs,
                                  struct error *err);
/* Sets `pattern` in `object`, unless the node is NULL. */
MUST_CHECK bool inputs_read_pattern(const struct config_node *node, json_t *object, struct error *err);

/* The field borrows its text from `input`. The caller frees its `choices`. */
struct field input_field(const json_t *input);

/* A form's value as a command sees it. The caller frees it. */
char *input_text(const json_t *value);
/* {"INPUT_NAME": text} for each of the values. */
json_t *inputs_variables(const json_t *values);
