#include "stacks/targets.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "proc/procfs.h"
#include "proc/tree.h"

static bool in_job(pid_t pid, const char *job)
{
    g_autofree char *slurm = proc_getenv(pid, "SLURM_JOB_ID");
    g_autofree char *grid_engine = proc_getenv(pid, "JOB_ID");
    return g_strcmp0(slurm, job) == 0 || g_strcmp0(grid_engine, job) == 0;
}

/* The kernel keeps only the start of a long name. */
static bool runs_program(pid_t pid, const char *program)
{
    enum { KEPT_LENGTH = 15 };
    ProcStat stat;
    g_autofree char *name = g_path_get_basename(program);
    return proc_stat_read(pid, &stat) && strncmp(stat.name, name, KEPT_LENGTH) == 0;
}

void targets_find(GArray *pids, const char *job, const char *program)
{
    g_autoptr(GArray) all = proc_all();
    for (unsigned i = 0; i < all->len; i++) {
        pid_t pid = g_array_index(all, pid_t, i);
        if (pid != getpid() && (!program || runs_program(pid, program)) &&
            (!job || in_job(pid, job)))
            g_array_append_val(pids, pid);
    }
}

static int number_in_environment(pid_t pid, const char *name)
{
    g_autofree char *text = proc_getenv(pid, name);
    gint64 number;
    return text && g_ascii_string_to_signed(text, 10, 0, MAX_RANK, &number, NULL) ? (int)number
                                                                                  : NO_RANK;
}

Rank target_rank(pid_t pid)
{
    static const struct {
        const char *rank, *n_ranks;
        bool from_mpi;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", true},
        {"PMI_RANK", "PMI_SIZE", true},
        {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", true},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++) {
        int rank = number_in_environment(pid, launchers[i].rank);
        if (rank == NO_RANK)
            continue;
        int n_ranks = number_in_environment(pid, launchers[i].n_ranks);
        /* A batch script has a SLURM_PROCID too, but is no step's task. */
        if (launchers[i].from_mpi || n_ranks > 0)
            return (Rank){rank, MAX(n_ranks, 0), launchers[i].from_mpi};
    }
    return (Rank){.rank = NO_RANK};
}

char *obstacles_explain(const Obstacles *obstacles)
{
    bool is_root = obstacles->self == 0;
    if (obstacles->tracer)
        return g_strdup_printf("process %d is tracing it already; detach that debugger first",
                               obstacles->tracer);
    if (!is_root && obstacles->owner != obstacles->self)
        return g_strdup_printf("it belongs to user %u; run tacet stacks as that user or as root",
                               obstacles->owner);
    if (!is_root && !obstacles->dumpable)
        return g_strdup("it has changed its user or forbidden tracing (PR_SET_DUMPABLE); run "
                        "tacet stacks as root");
    if (obstacles->yama_scope >= 3)
        return g_strdup("kernel.yama.ptrace_scope is 3, which forbids all tracing; lower it in "
                        "/etc/sysctl.d and reboot");
    if (!is_root && obstacles->yama_scope > 0)
        return g_strdup_printf("kernel.yama.ptrace_scope is %d; run tacet stacks as root, or have "
                               "root run \"sysctl kernel.yama.ptrace_scope=0\"",
                               obstacles->yama_scope);
    return g_strdup("a container or a security module forbids ptrace; grant CAP_SYS_PTRACE (as in "
                    "\"docker run --cap-add SYS_PTRACE\") or see SELinux's deny_ptrace");
}

char *target_explain_refusal(pid_t pid, pid_t tid, int failure)
{
    if (failure == ENOEXEC)
        return g_strdup("it is a 32-bit program, which tacet cannot unwind; use gdb");
    if (failure != EPERM && failure != EACCES)
        return g_strdup(g_strerror(failure));

    g_autoptr(GString) status = procfs_read_all(tid, "status");
    g_autofree char *scope = file_read_text("/proc/sys/kernel/yama/ptrace_scope", 16, NULL);
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    struct stat file;
    if (!status || stat(path, &file) < 0)
        return g_strdup(g_strerror(failure));
    uid_t owner = (uid_t)procfs_number(status->str, "Uid:");
    return obstacles_explain(&(Obstacles){
        .tracer = (pid_t)procfs_number(status->str, "TracerPid:"),
        .owner = owner,
        .self = geteuid(),
        .dumpable = file.st_uid == owner, /* otherwise its files in /proc are root's */
        .yama_scope = scope ? (int)strtol(scope, NULL, 10) : 0,
    });
}
