/* Measures a job, and decides how often it can afford to. Times count from the job's start. */
#pragma once

#include <sys/resource.h>

#include "proc/census.h"
#include "proc/cgroup.h"
#include "supervise/spec.h"
#include "supervise/usage.h"

typedef struct Meter Meter;

/* Borrows its arguments, and writes its findings to usage. */
Meter *meter_new(const JobSpec *spec, unsigned n_cpus, const Cgroup *cgroup, Census *census,
                 Usage *usage);
void meter_free(Meter *meter);

/* Where the memory figure comes from: "cgroup", "proc", "pss" or "rss". */
const char *meter_source(const Meter *meter);

/* Returns when the next sample is due. A figure above the memory limit is always a measured one,
 * never an estimate. */
Micros meter_sample(Meter *meter, Micros now);

/* For each of the job's processes that the supervisor has waited for. */
void meter_reaped(Meter *meter, const struct rusage *usage);

/* After the last of them: exact totals, and any peak that fell between two samples. */
void meter_finish(Meter *meter, Micros now);
