/* One job's control groups, on v2, on v1 or on a mix. They are made below the caller's own, so that
 * whatever limits the caller limits the job. Each ability is there only if the host allows it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

typedef struct Cgroup Cgroup;
typedef enum { CGROUP_NONE, CGROUP_V1, CGROUP_V2 } CgroupVersion;
typedef enum { CGROUP_CPU_TIME, CGROUP_MEMORY, CGROUP_CPUSET, CGROUP_N_ROLES } CgroupRole;

typedef struct {
    const char *name;      /* NULL makes none */
    const char *v2_parent; /* a delegated folder to use instead of the caller's own group */
    const char *cpus;      /* the list to fence the job to, or NULL */
    uint64_t memory_max;   /* where the kernel should kill the job, or 0 */
} CgroupSpec;

/* Never NULL. */
Cgroup *cgroup_create(const CgroupSpec *spec);
/* Removes the groups, which must be empty. */
void cgroup_free(Cgroup *cgroup);

CgroupVersion cgroup_version(const Cgroup *cgroup, CgroupRole role);
/* Borrowed: the path of each group. */
const GPtrArray *cgroup_paths(const Cgroup *cgroup);

/* The open v2 group, for CLONE_INTO_CGROUP; or -1. */
int cgroup_v2_folder(const Cgroup *cgroup);
/* Moves the caller, which has one thread, into the groups. Safe between fork and exec. */
bool cgroup_enter(const Cgroup *cgroup, bool born_in_v2);
/* Kills every member at one stroke, if the kernel can. */
bool cgroup_kill(const Cgroup *cgroup);

/* Each of these gives 0 without its role. */
Micros cgroup_cpu_time(const Cgroup *cgroup);

typedef struct {
    uint64_t held;     /* anonymous, shared, locked and swapped: what cannot be dropped */
    uint64_t overhead; /* file cache and the kernel's own */
} CgroupMemory;
CgroupMemory cgroup_memory(const Cgroup *cgroup);
/* The most that was ever resident, overhead included; 0 if the kernel does not keep it. */
uint64_t cgroup_memory_peak(const Cgroup *cgroup);
uint64_t cgroup_oom_kills(const Cgroup *cgroup);

/* For a group that has lost its owner; both cover the groups below it too. */
void cgroup_path_append_members(const char *path, GArray *pids);
bool cgroup_path_remove(const char *path);
