/* libtacet-cpus.so shows a program its job's CPUs as the whole machine, numbered from 0. Counts,
 * masks and the current CPU all change together, since a small count beside the kernel's numbers
 * would break programs that are right. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "cpuview/numbering.h"

#define EXPORT __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* The function that a wrapper hides. The linker gathers these entries, and all are looked up at
 * start-up, because dlsym is unsafe in a signal handler and would clear a pending dlerror. */
typedef struct {
    const char *name;
    _Atomic(void *) address;
} Hidden;
void *hidden_address(Hidden *function);

#define NEXT(function)                                                                             \
    ({                                                                                             \
        static Hidden hidden __attribute__((section("hidden_functions"))) = {#function, NULL};     \
        (__typeof__(&(function)))hidden_address(&hidden);                                          \
    })

/* NULL outside a job. */
const Numbering *job_grant(void);

/* The grant, if the code at this address should see the job's numbers; else NULL. Code that works
 * with hwloc or libnuma meets the kernel's numbers in sysfs, so must get them everywhere. */
const Numbering *view_for(const void *caller);

/* A system call that this library does not translate. */
int kernel_affinity(CpuMask *mask);
