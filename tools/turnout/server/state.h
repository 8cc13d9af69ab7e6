/* The state directory, as the one program that may write to it sees it. */
#pragma once

#include "engine/base/error.h"

/* Creates the directory if need be, closes it to other users, and locks it. Gives a descriptor that
 * holds the lock, or -1; ERROR_CONFLICT means that another program holds it. */
int state_lock(const char *state_dir, struct error *err);
/* The secret in admin.token, which is made if there is none. The caller frees it. */
char *state_admin_token(const char *state_dir, struct error *err);
