#include "supervise/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "supervise/exit_codes.h"

void takeover_begin(Takeover *takeover)
{
    /* Faults are the supervisor's own. It must also stop and go on with the job, or the shell
     * would not get its terminal back. */
    static const int left_alone[] = {SIGABRT, SIGBUS,  SIGFPE,  SIGILL,  SIGSEGV,
                                     SIGSYS,  SIGTRAP, SIGTSTP, SIGTTIN, SIGTTOU};
    sigfillset(&takeover->held);
    for (size_t i = 0; i < G_N_ELEMENTS(left_alone); i++)
        sigdelset(&takeover->held, left_alone[i]);
    sigprocmask(SIG_BLOCK, &takeover->held, &takeover->old_mask);
    /* If SIGCHLD were ignored, the kernel would discard the job's exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &takeover->old_child_action);
    prctl(PR_GET_CHILD_SUBREAPER, &takeover->was_subreaper);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static void restore_signals(const Takeover *takeover)
{
    sigaction(SIGCHLD, &takeover->old_child_action, NULL);
    sigprocmask(SIG_SETMASK, &takeover->old_mask, NULL);
}

void takeover_end(const Takeover *takeover)
{
    /* Signals that came too late for the job must not end the supervisor in its place. */
    while (sigtimedwait(&takeover->held, NULL, &(struct timespec){0}) > 0)
        continue;
    prctl(PR_SET_CHILD_SUBREAPER, takeover->was_subreaper);
    restore_signals(takeover);
}

typedef enum { STEP_CGROUP, STEP_AFFINITY, STEP_MOUNTS, STEP_OWNER, STEP_PREPARE, STEP_EXEC } Step;

typedef struct {
    Step step;
    int number;
} Failure;

static void fail(int pipe, Step step)
{
    Failure failure = {step, errno};
    _exit(write(pipe, &failure, sizeof failure) < 0 ? EXIT_FAILURE : EXIT_NOT_STARTED);
}

static void become_job(const Spawn *plan, bool born_in_v2, pid_t supervisor, int pipe)
{
    if (!cgroup_enter(plan->cgroup, born_in_v2))
        fail(pipe, STEP_CGROUP);
    if (!grant_bind_self(plan->grant))
        fail(pipe, STEP_AFFINITY);
    if (!cpu_view_enter(plan->view))
        fail(pipe, STEP_MOUNTS);
    if (!identity_assume(plan->spec->owner))
        fail(pipe, STEP_OWNER);
    environ = plan->environment;
    if (plan->spec->prepare && !plan->spec->prepare(plan->spec->prepare_data))
        fail(pipe, STEP_PREPARE);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(EXIT_NOT_STARTED);
    restore_signals(plan->takeover);
    if (plan->argv) {
        execvp(plan->argv[0], plan->argv);
        fail(pipe, STEP_EXEC);
    }
    close(pipe);
}

/* Being born in a v2 group takes microseconds, and moving there milliseconds. libc has no call for
 * it, so does not know of the child, which is then fit only to exec. */
static pid_t fork_job(const Spawn *plan, bool *born_in_v2)
{
    int folder = cgroup_v2_folder(plan->cgroup);
    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)folder};
    pid_t pid = folder >= 0 && plan->argv ? (pid_t)syscall(SYS_clone3, &args, sizeof args) : -1;
    *born_in_v2 = pid >= 0;
    return pid >= 0 ? pid : fork();
}

static void explain(const Spawn *plan, Failure failure, int *exit_code, GError **error)
{
    static const char *const steps[] = {
        [STEP_CGROUP] = "cannot move the job into its cgroup",
        [STEP_AFFINITY] = "cannot bind the job to its CPUs",
        [STEP_MOUNTS] = "cannot mount the CPU view, which takes root or user namespaces",
        [STEP_OWNER] = "cannot become the job's owner",
        [STEP_PREPARE] = "cannot prepare the job",
    };
    if (failure.step != STEP_EXEC) {
        error_set_errno(error, failure.number, "%s", steps[failure.step]);
        return;
    }
    *exit_code = exit_code_of_exec_failure(failure.number);
    g_autofree char *found = g_find_program_in_path(plan->argv[0]);
    if (found && failure.number == ENOENT)
        error_set(error, ERR_NOT_FOUND,
                  "cannot run %s: its interpreter is missing, or its #! line ends in CRLF", found);
    else
        error_set_errno(error, failure.number, "cannot run %s", plan->argv[0]);
}

pid_t spawn(const Spawn *plan, int *exit_code, GError **error)
{
    int failures[2];
    bool born_in_v2;
    *exit_code = EXIT_NOT_STARTED;
    if (pipe2(failures, O_CLOEXEC) < 0) {
        error_set_errno(error, errno, "cannot make a pipe");
        return -1;
    }
    pid_t supervisor = getpid(), pid = fork_job(plan, &born_in_v2);
    if (pid == 0) {
        close(failures[0]);
        become_job(plan, born_in_v2, supervisor, failures[1]);
        return 0;
    }
    if (pid < 0)
        error_set_errno(error, errno, "cannot start a process");
    close(failures[1]);
    Failure failure;
    if (read(failures[0], &failure, sizeof failure) == sizeof failure) {
        waitpid(pid, NULL, 0);
        explain(plan, failure, exit_code, error);
        pid = -1;
    }
    close(failures[0]);
    return pid;
}
