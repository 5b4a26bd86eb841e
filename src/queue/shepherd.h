/* The process that supervises one task. It needs no daemon, so the task outlives any. */
#pragma once

#include <sys/resource.h>

#include "queue/berth.h"

typedef struct {
    const char *state;
    const char *cgroup; /* see JobSpec's cgroup_parent */
    rlim_t open_files;  /* the soft limit from before the daemon raised its own */
} ShepherdSettings;

/* Returns when the task has ended, having become its owner; the process must then exit. */
void shepherd_run(const ShepherdSettings *settings, const Assignment *assignment,
                  const BerthEnds *ends, const char *request);
