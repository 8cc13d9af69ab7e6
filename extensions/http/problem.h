/* Errors as RFC 9457 problem details. */
#pragma once

#include "engine/base/json.h"

#define PROBLEM_TYPE "application/problem+json"

int problem_status(enum error_code code);
json_t *problem_new(int status, const struct error *err);
/* Status line, headers and body, for a connection that closes after it. The caller frees it. */
char *problem_whole_reply(int status, enum error_code code, const char *detail);
const char *status_phrase(int status);
