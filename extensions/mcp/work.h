/* Starting work and waiting for it. A handle is all that a later call needs, and is one of:
 *   a turn's id       one request, followed through its approval
 *   a process's id    a process, followed until it ends or falls idle
 *   a request's key   a request whose reply was lost, which is sent again under that key
 * The first two outlive this program. These return a report, or NULL with call->err. */
#pragma once

#include "extensions/mcp/call.h"

enum work_scope { WORK_TURN, WORK_PROCESS };

json_t *work_submit(struct tool_call *call, const char *path, json_t *body, enum work_scope scope);
json_t *work_resume(struct tool_call *call, const char *handle);
json_t *work_cancel(struct tool_call *call, const char *handle);
void work_forget_all(void);

/* Refuses a process that is not in a hosted workspace, which keeps every tool from the local shell. */
json_t *work_get_process(struct tool_call *call, const char *id);
