/* Which CPUs a job should get. Nothing here touches the machine: a topology may be synthetic. */
#pragma once

#include <glib.h>
#include <hwloc.h>
#include <stdbool.h>

/* A set of CPUs, by the kernel's numbers. */
typedef struct hwloc_bitmap_s CpuSet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CpuSet, hwloc_bitmap_free)

static inline unsigned cpu_set_count(const CpuSet *cpus)
{
    return (unsigned)hwloc_bitmap_weight(cpus);
}

/* As in "0-3,8". The caller frees the result. */
char *cpu_set_format(const CpuSet *cpus);

typedef struct {
    hwloc_topology_t topology;
    const CpuSet *allowed;
    const unsigned *load; /* how many jobs hold each allowed CPU, by the kernel's number */
} Machine;

/* That many of the allowed CPUs, of which there must be enough. Each is on a core of its own while
 * one is free, and all are in one NUMA node if that costs no sharing. */
CpuSet *cores_choose(const Machine *machine, unsigned slots);

/* The allowed threads of the cores that a Grid Engine binding asks for: linear[:N[:S,C]],
 * striding:N:STEP[:S,C] or explicit:S,C[:S,C...]. N is slots if it is absent or the word "slots".
 * ERR_CONFLICT means that it could be met once other jobs have ended. */
CpuSet *cores_bind(const Machine *machine, const char *binding, unsigned slots, GError **error);
