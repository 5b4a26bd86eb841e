#include "stacks/probe.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "proc/procfs.h"
#include "stacks/syscalls.h"

bool run_count_read(pid_t pid, pid_t tid, RunCount *count)
{
    char text[96], *rest;
    if (!procfs_read_thread(pid, tid, "schedstat", text, sizeof text))
        return false;
    count->cpu_nanoseconds = strtoull(text, &rest, 10);
    strtoull(rest, &rest, 10); /* the time spent waiting for a CPU */
    count->turns = strtoull(rest, NULL, 10);
    return true;
}

static void copy_stack(Probe *probe)
{
    uint64_t sp = probe->cpu.registers.value[ARCH_SP];
    stack_copy_take(&probe->stack, probe->tid, sp - ARCH_RED_ZONE);
    if (!probe->stack.size) /* the red zone may reach below the mapping */
        stack_copy_take(&probe->stack, probe->tid, sp);
}

/* The line holds the call's number, its arguments if it is in one, the stack pointer and the pc.
 * Returns EAGAIN if the thread woke meanwhile. */
static int read_sleeper(Probe *probe, char *line)
{
    probe->cpu = (CpuState){.syscall = strtol(line, &line, 10)};
    Registers *registers = &probe->cpu.registers;
    static const unsigned arguments[] = {ARCH_SYSCALL_ARGUMENTS};
    for (size_t i = 0; probe->cpu.syscall >= 0 && i < G_N_ELEMENTS(arguments); i++)
        registers_set(registers, arguments[i], strtoull(line, &line, 16));
    registers_set(registers, ARCH_SP, strtoull(line, &line, 16));
    registers->pc = strtoull(line, NULL, 16);
    if (!registers->value[ARCH_SP]) /* a zombie, or one of the kernel's own workers */
        return ESRCH;
    copy_stack(probe);

    uint64_t turns_before = probe->run.turns;
    if (!run_count_read(probe->pid, probe->tid, &probe->run))
        return ESRCH;
    return probe->run.turns == turns_before ? 0 : EAGAIN;
}

static int read_stopped(Probe *probe, pid_t tid)
{
    if (!arch_read_state(tid, &probe->cpu))
        return ENOEXEC;
    /* It entered the call just as it was told to stop, so a timeout starts again with none lost. */
    if (probe->cpu.syscall_result == -EINTR && syscall_has(probe->cpu.syscall, SYSCALL_FRAGILE))
        arch_restart_syscall(tid);
    copy_stack(probe);
    /* Now, so that all that it does after this sample shows as running since. */
    run_count_read(probe->pid, probe->tid, &probe->run);
    return 0;
}

static int stop_and_read(Probe *probe)
{
    if (ptrace(PTRACE_SEIZE, probe->tid, 0, 0) < 0)
        return errno;
    ptrace(PTRACE_INTERRUPT, probe->tid, 0, 0);

    /* Any child, because execve changes a thread's id. WNOWAIT leaves with the kernel a signal that
     * the thread was about to take, so it is delivered even if we are killed here. */
    const int any_event = WEXITED | WSTOPPED | __WALL | __WNOTHREAD;
    siginfo_t event = {0};
    if (TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &event, any_event | WNOWAIT)) < 0)
        return ESRCH;
    if (event.si_code == CLD_TRAPPED) {
        int failure = read_stopped(probe, event.si_pid);
        long signal_due = event.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : event.si_status;
        if (ptrace(PTRACE_DETACH, event.si_pid, 0, signal_due) == 0)
            return failure;
    }
    /* It died in our hands. Its parent hears of that once we have. */
    TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &event, any_event));
    return ESRCH;
}

static int look(Probe *probe)
{
    char line[256];
    if (!run_count_read(probe->pid, probe->tid, &probe->run) ||
        !procfs_read_thread(probe->pid, probe->tid, "syscall", line, sizeof line))
        return errno;
    probe->asleep = !g_str_has_prefix(line, "running");
    return probe->asleep ? read_sleeper(probe, line) : stop_and_read(probe);
}

void probe_take(Probe *probe)
{
    enum { TRIES = 4 };
    probe->failure = EAGAIN;
    for (int i = 0; i < TRIES && probe->failure == EAGAIN; i++)
        probe->failure = look(probe);

    char io[256];
    if (procfs_read_thread(probe->pid, probe->tid, "io", io, sizeof io))
        probe->io_bytes = procfs_number(io, "rchar:") + procfs_number(io, "wchar:");
}
