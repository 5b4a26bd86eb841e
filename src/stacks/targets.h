/* Which processes to sample, and who they are. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Appends to pids this node's processes that belong to a Slurm, Grid Engine or tacet job, and that
 * run a program of that name. Either may be NULL. */
void targets_find(GArray *pids, const char *job, const char *program);

enum { NO_RANK = -1, MAX_RANK = 100000000 };

typedef struct {
    int rank;
    int n_ranks;   /* of the whole job; 0 if unknown */
    bool from_mpi; /* as against Slurm, which numbers an MPI launcher's own daemons too */
} Rank;

Rank target_rank(pid_t pid);

/* Why the kernel would not let us look, and the mend. failure is an errno value. */
char *target_explain_refusal(pid_t pid, pid_t tid, int failure);

/* The same, from the facts alone. The caller frees either result. */
typedef struct {
    pid_t tracer;
    uid_t owner, self;
    bool dumpable;
    int yama_scope;
} Obstacles;
char *obstacles_explain(const Obstacles *obstacles);
