/* Starting a job's first process, and the supervisor's hold on signals and orphans. */
#pragma once

#include <signal.h>

#include "cpuview/view.h"
#include "proc/cgroup.h"
#include "proc/grant.h"
#include "supervise/spec.h"

/* What the supervisor changes about its own process, and the job must get back. */
typedef struct {
    sigset_t held, old_mask;
    struct sigaction old_child_action;
    int was_subreaper;
} Takeover;

void takeover_begin(Takeover *takeover);
void takeover_end(const Takeover *takeover);

typedef struct {
    const Takeover *takeover;
    const Grant *grant;
    const Cgroup *cgroup;
    const CpuView *view;
    char **environment;
    char *const *argv; /* NULL to return in the child */
    const JobSpec *spec;
} Spawn;

/* Returns like fork, but only once the child is confined and running its program. After a failure,
 * exit_code is what a shell would give. */
pid_t spawn(const Spawn *plan, int *exit_code, GError **error);
