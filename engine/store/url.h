/* Judges a database URL without connecting. */
#pragma once

#include "engine/base/error.h"

/* ERROR_CONFIG for one that libpq could never use. The message holds no password. */
MUST_CHECK bool store_check_url(const char *url, struct error *err);
