/* The supervisor under another scheduler, which keeps the limits, the signals and the cgroups. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *job_name; /* of the report */
    unsigned slots;       /* cut down to the affinity; zero for all of that */
    char *const *command; /* for the report */
    bool relays_signals;  /* the scheduler may signal this process alone, and mean the job */
    const char *prefix;   /* the folder above bin and lib, if this program is not in it */
} Hook;

/* Returns in a process that has the job's environment and goes on to exec it. That is a confined
 * child, whose parent stays to supervise it and ends as it does; or, after any fault, the caller.
 */
void hook_supervise(const Hook *hook);
