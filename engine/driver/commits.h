/* One job's way from decision to effects. */
#pragma once

#include "engine/driver/driver.h"

/* The lane is loaded and marked busy. It is released, and the job ended, now or after the commit. */
void commit_job(struct lane *lane, struct job *job);
