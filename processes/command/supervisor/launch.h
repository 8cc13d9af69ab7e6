/* Starts a command's first process: the shell, or its sandbox. */
#pragma once

#include "engine/base/error.h"
#include "processes/command/format/order.h"

/* `outputs` are the write ends for stdout, stderr and the sandbox's status. It returns the pid once the
 * program is running, or -1 if nothing of the command ran. */
pid_t launch(const struct order *order, const int outputs[3], struct error *err);
