/* Faults for the crash test. They exist only in builds with -Dcrash_points=true, and use libc alone. */
#pragma once

#ifdef TURNOUT_CRASH_POINTS

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The test arms a point by creating the file $TURNOUT_CRASH_DIR/NAME. Whoever reaches the point first
 * removes the file, and dies as by kill -9. */
static inline void crash_if_armed(const char *marked_name)
{
    const char *folder = getenv("TURNOUT_CRASH_DIR");
    const char *name = strchr(marked_name, ':') + 1;
    char path[512];

    if (!folder || strlen(folder) + strlen(name) + 2 > sizeof(path))
        return;
    memcpy(stpcpy(stpcpy(path, folder), "/"), name, strlen(name) + 1);
    if (unlink(path) == 0)
        kill(getpid(), SIGKILL);
}

/* The prefix lets the test find every point in the binaries. */
#define CRASH_POINT(name) crash_if_armed("crash-point:" name)
/* A deliberate bug, which shows that the test's checker can fail. */
#define BUG_IS_PLANTED(name) (getenv("TURNOUT_PLANT_" name) != NULL)

#else

#define CRASH_POINT(name) ((void)0)
#define BUG_IS_PLANTED(name) 0

#endif
