/* Makes a job's programs count the CPUs that it was granted. Nothing outside the job changes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proc/cores.h"

typedef enum {
    CPU_VIEW_PRELOAD, /* libtacet-cpus.so, which reaches dynamically linked programs */
    CPU_VIEW_MOUNTS,  /* that, and private copies of the kernel's files, which reach static ones */
    CPU_VIEW_OFF,
} CpuViewKind;
/* Indexed by kind, and ended by NULL. */
extern const char *const cpu_view_names[];

typedef struct CpuView CpuView;

/* A NULL library means the one installed with this program. A job that has every CPU needs no
 * view, and gets none. */
CpuView *cpu_view_new(CpuViewKind kind, const CpuSet *cpus, const char *library, GError **error);
void cpu_view_free(CpuView *view);

CpuViewKind cpu_view_kind(const CpuView *view);
bool cpu_view_has_whole_machine(const CpuView *view);

/* Consumes an environment and returns it with the view's variables. */
GStrv cpu_view_environment(const CpuView *view, GStrv environment, bool fenced);

/* For the job's first process; safe between fork and exec. Leaves errno set if it fails. */
bool cpu_view_enter(const CpuView *view);
/* Call once that has returned, so that nothing is left on disk however the supervisor ends. */
void cpu_view_entered(CpuView *view);
