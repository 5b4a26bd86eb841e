/* The CPUs that one job holds. Every supervisor on the machine, whoever runs it, sees the others'
 * grants, and a grant ends with its holder however that dies. */
#pragma once

#include "proc/cores.h"

typedef struct {
    CpuSet *cpus;
    CpuSet *caller_cpus; /* the affinity that they were chosen from */
    int claim;           /* the descriptor that holds them */
} Grant;

/* Grants the cores of a binding if there is one, else slots CPUs, else all that the caller has:
 * its affinity, cut down to NSLOTS or SLURM_CPUS_PER_TASK. It briefly changes the environment, so
 * no other thread may be running. */
Grant *grant_acquire(unsigned slots, const char *binding, GError **error);
void grant_free(Grant *grant);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grant, grant_free)

/* Takes those two variables out of the environment. */
void grant_forget_scheduler(void);

/* Reads the topology once, for all the grants of this process and of those that it forks. */
void grant_keep_topology(void);

/* How many CPUs the caller may run on. */
unsigned grant_count_own_cpus(void);

/* Sets the calling thread's affinity. Safe between fork and exec. */
bool grant_bind_self(const Grant *grant);
