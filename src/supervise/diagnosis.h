/* Runs tacet-stacks on the job, one run at a time. As a process of its own, it costs a job that
 * ends in time nothing, and no file of the job's can crash or stall the supervisor through it. */
#pragma once

#include <jansson.h>

#include "proc/census.h"
#include "proc/identity.h"

typedef struct Diagnosis Diagnosis;

/* program is NULL for the one installed with this program. */
Diagnosis *diagnosis_new(const char *program, const Identity *owner, Census *census);
void diagnosis_free(Diagnosis *diagnosis);

/* A quick look now if quiet_time is 0; otherwise once the job has not progressed for that long. */
bool diagnosis_start(Diagnosis *diagnosis, Micros quiet_time, GError **error);

/* The running sampler, which is a stranger to the census and for the caller to reap; or 0. */
pid_t diagnosis_pid(const Diagnosis *diagnosis);

/* Call it once that process is reaped. The caller owns the result, a report of tacet stacks. */
json_t *diagnosis_finish(Diagnosis *diagnosis, GError **error);
