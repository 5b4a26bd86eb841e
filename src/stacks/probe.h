/* One look at one thread, which leaves it as it was. A sleeping thread is read through /proc and
 * never woken. A running one is stopped for as long as copying takes. */
#pragma once

#include "stacks/arch.h"
#include "stacks/memory.h"

/* The scheduler's counters, which stand still for as long as a thread does not run. */
typedef struct {
    uint64_t cpu_nanoseconds, turns;
} RunCount;

/* False if the thread is gone. */
bool run_count_read(pid_t pid, pid_t tid, RunCount *count);

typedef struct {
    pid_t pid, tid;

    int failure; /* an errno value; ENOEXEC for a 32-bit program. If set, the rest is void. */
    bool asleep; /* then the pc, the stack pointer and a call's arguments are all that is known */
    CpuState cpu;
    RunCount run;
    uint64_t io_bytes;
    StackCopy stack;
} Probe;

/* Fills in the rest, given pid and tid. The calling thread must have no children. It waits for as
 * long as the target does not leave the kernel, so give it a thread that can be left behind; should
 * the whole process end meanwhile, the kernel lets the target go. */
void probe_take(Probe *probe);
