/* Turns libpq's results into JSON rows and errors. Private to the store. */
#pragma once

#include "engine/base/json.h"

#include <libpq-fe.h>

/* The result must be in binary format. */
json_t *rows_from_result(const PGresult *result);
void error_from_result(struct error *err, const PGresult *result);
