/* What the load generator repeats. Each client is a process of its own, which exits on any failure. */
#pragma once

#include "engine/base/memory.h"

struct workload {
    void (*open)(const char *const *arguments, int client);
    void (*once)(const char *key);
};

/* URL: commit, spawn `bash -c true` and wait, commit. */
extern const struct workload floor_workload;
/* PORT TOKEN BODY EXPECTED PATH…: each client posts to its own path, and the reply must hold EXPECTED.
 * An empty body makes it a GET. */
extern const struct workload http_workload;

_Noreturn void load_fail(const char *format, ...) PRINTF(1, 2);
