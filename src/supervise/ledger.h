/* A note on disk of what each running job holds, so that if its supervisor is killed, the same
 * user's next supervisor can end the job's processes and remove its cgroups. */
#pragma once

#include <glib.h>

#include "proc/census.h"
#include "proc/cgroup.h"

/* Every process of a job inherits this variable, which holds the job's id. */
#define JOB_VARIABLE "TACET_JOB"

/* Names the calling process's job, apart from any other in any boot or namespace. The caller frees
 * the result. */
char *ledger_job_id(void);

typedef struct Ledger Ledger;

/* Cleans up after dead supervisors, then starts this job's note. */
Ledger *ledger_open(const char *id, GError **error);
void ledger_update(Ledger *ledger, const Cgroup *cgroup, const Census *census);
/* The note stays for the next supervisor unless the job has left nothing. */
void ledger_close(Ledger *ledger, bool left_nothing);
