/* The daemon: its folders, its lock, its socket and its event loop. */
#pragma once

#include "queue/backfill.h"

typedef struct {
    bool system;
    bool detach; /* return in the caller once the daemon answers, or another has the lock */
    Room capacity;
    const char *cgroup;
    const char *http_listen; /* or NULL */
} ServiceOptions;

/* Returns when it is told to stop. */
bool service_run(const ServiceOptions *options, GError **error);
