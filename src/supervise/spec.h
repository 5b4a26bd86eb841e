/* What a job asks for. Zero is the default of every field. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "cpuview/view.h"
#include "proc/identity.h"

typedef enum {
    METHOD_AUTO, /* PSS+swap, from the cheapest source that gives it */
    METHOD_PSS,  /* PSS+swap, from a walk of every page at every sample */
    METHOD_RSS,  /* RSS+swap, which counts a shared page once for each process */
} MemoryMethod;
/* Indexed by method, and ended by NULL. */
extern const char *const memory_method_names[];

typedef enum { ON_HANG_IGNORE, ON_HANG_REPORT, ON_HANG_KILL } OnHang;
/* Indexed by action, and ended by NULL. */
extern const char *const on_hang_names[];

/* For those two lists, and cpu_view_names. */
bool spec_parse_choice(const char *text, const char *const *names, unsigned *choice,
                       GError **error);

#define LONGEST_JOB_TIME SECONDS(3650 * 24 * 3600)
#define LONGEST_HANG_TIME SECONDS(30 * 24 * 3600)

typedef struct {
    uint64_t memory;
    Micros wall_time, cpu_time;
    int warning; /* a signal for every process when a limit is reached; the kill waits for grace */
    Micros grace;
} JobLimits;

typedef struct {
    unsigned slots;
    const char *binding; /* see cores_bind */
    CpuViewKind view;
    const char *view_library; /* see cpu_view_new */

    bool no_cgroup;
    const char *cgroup_parent; /* a delegated v2 group, in place of the supervisor's own */

    JobLimits limits;
    MemoryMethod method;
    Micros interval; /* between samples, whatever they cost; zero leaves it to the budget */

    OnHang on_hang;
    Micros hang_time;    /* without progress, that makes a hang; zero is ten minutes */
    const char *sampler; /* see diagnosis_new */

    /* For a supervisor that runs another's job. Unlike the rest, these must outlive the job. */
    char **environment;    /* in place of the supervisor's own */
    const Identity *owner; /* of the job's processes, and of the sampler of their stacks */
    /* Runs last before the command, in its process and as its owner. False stops the start. */
    bool (*prepare)(void *data);
    void *prepare_data;
} JobSpec;
