/* The one policy for what logs, errors and previews of the configuration may show.
 * A credential is always hidden. Any other configured environment or argument value is hidden if it
 * is longer than seven characters, so that TZ=UTC and a flag's name still show. */
#pragma once

#include "engine/base/json.h"

#define REDACTED "[redacted]"

/* From now on, redact_text hides this value wherever it appears. It is copied; NULL is ignored, and so
 * is a value under four bytes, since hiding every "1" would tell more than it hid. */
void redact_add_secret(const char *value);
/* The same for a configured variable, if the policy hides its value. */
void redact_add_setting(const char *name, const char *value);
/* The same for a program's configured arguments. */
void redact_add_arguments(const json_t *arguments);

/* Hides the values added above, and credentials known by their shape: Turnout's and Telegram's tokens,
 * a URL's password, "Bearer …" and "password=…". The log and the API's errors go through this by
 * themselves. The caller frees the result. */
char *redact_text(const char *text);

/* For previews. A variable's value as it may be shown: `value` itself, or REDACTED. */
const char *redact_setting(const char *name, const char *value);
/* A new array from an array of arguments. The program and the flags' names stay. */
json_t *redact_arguments(const json_t *arguments);
