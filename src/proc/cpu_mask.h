/* An affinity mask for the largest machine that Linux supports; cpu_set_t stops at 1024 CPUs. */
#pragma once

#include <sched.h>

enum { MOST_CPUS = 8192 };

typedef struct {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
} CpuMask;
