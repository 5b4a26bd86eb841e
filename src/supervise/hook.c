#include "supervise/hook.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cpuview/numbering.h"
#include "proc/grant.h"
#include "proc/procfs.h"
#include "supervise/job.h"
#include "supervise/wishes.h"

#define FIRST_SAVE SECONDS(1)
#define LONGEST_SAVE_GAP SECONDS(300)

typedef struct {
    const Hook *hook;
    char *report_path;
    Micros next_save;
} Watch;

static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};

/* All that the handler of a fault may rely on. */
static struct {
    sigjmp_buf before_start;
    struct sigaction old_actions[G_N_ELEMENTS(faults)];
    const JobReport *report; /* once the job runs */
    bool relays_signals;
} rescue;

G_NORETURN static void end_like(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
        raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

/* A fault can come after the fork, and before the report has the child's id. */
static pid_t first_child(void)
{
    char children[32];
    procfs_read_at(AT_FDCWD, "/proc/thread-self/children", children, sizeof children);
    return (pid_t)strtol(children, NULL, 10);
}

/* A supervisor that has crashed still waits for the job, and passes its status on. */
static void on_fault(int signal_number G_GNUC_UNUSED)
{
    static const char apology[] = "tacet: the supervisor failed; the job goes on without it\n";
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, apology, sizeof apology - 1);
    pid_t pid = rescue.report ? rescue.report->pid : first_child();
    if (!pid)
        siglongjmp(rescue.before_start, 1);
    sigset_t all;
    sigfillset(&all);
    int status = rescue.report ? rescue.report->wait_status : 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&all, NULL);
        if (rescue.relays_signals && number > 0 && number != SIGCHLD)
            kill(pid, number);
    }
    end_like(status);
}

static void tell(const char *what, const char *why)
{
    g_autofree char *printable = text_printable(why, -1);
    dprintf(STDERR_FILENO, "tacet: %s%s\n", what, printable);
}

static void save(const Watch *watch, const JobReport *report)
{
    g_autoptr(GError) error = NULL;
    if (!watch->report_path)
        return;
    g_autofree char *text = report_format(report, watch->report_path);
    if (!wishes_save_report(watch->report_path, text, &error) && report->ended)
        tell("no report was saved: ", error->message);
}

/* The scheduler's KILL takes the supervisor too, so the report is kept up as the job runs. */
static void on_sample(Job *job, void *data)
{
    Watch *watch = data;
    const JobReport *report = job_report(job);
    Micros age = report->usage.wall_time;
    if (age < watch->next_save)
        return;
    watch->next_save = age + MIN(age, LONGEST_SAVE_GAP);
    save(watch, report);
}

static void on_hang(Job *job, const char *note, void *data)
{
    tell("", note);
    save(data, job_report(job));
}

static bool on_signal(Job *job G_GNUC_UNUSED, int signal_number G_GNUC_UNUSED, void *data)
{
    return !((const Watch *)data)->hook->relays_signals;
}

/* Those that an exec would have closed. Kept open, one might hide the end of a task's input. */
static GArray *list_descriptors(void)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(int));
    GDir *folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_array_append_val(all, (int){(int)strtol(name, NULL, 10)});
    g_clear_pointer(&folder, g_dir_close);
    for (unsigned i = all->len; i-- > 0;)
        if (g_array_index(all, int, i) <= STDERR_FILENO ||
            fcntl(g_array_index(all, int, i), F_GETFD) < 0)
            g_array_remove_index_fast(all, i);
    return all;
}

G_NORETURN static void watch_to_the_end(Job *job, Watch *watch)
{
    JobHooks hooks = {.sampled = on_sample, .signalled = on_signal, .hung = on_hang, .data = watch};
    const JobReport *report = job_supervise(job, &hooks);
    int status = report->stopped_by ? W_EXITCODE(report_exit_code(report), 0) : report->wait_status;
    save(watch, report);
    rescue.report = &(JobReport){.pid = report->pid, .wait_status = status};
    job_free(job);
    end_like(status);
}

/* Returns true in the child. */
static bool start(const Hook *hook, GStrv environment)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) complaints = g_string_new(NULL);
    g_autoptr(GArray) inherited = list_descriptors();
    g_autofree char *folder = g_get_current_dir(), *state = file_state_dir();
    g_autofree char *reports = g_build_filename(state, "reports", NULL);
    g_autofree char *path = wishes_report_path(environment, folder, hook->job_name, reports);
    g_autofree char *library = g_strconcat(hook->prefix, "/lib/libtacet-cpus.so", NULL);
    g_autofree char *sampler = g_strconcat(hook->prefix, "/bin/tacet-stacks", NULL);
    JobSpec spec = {.slots = MIN(hook->slots, grant_count_own_cpus()),
                    .no_cgroup = true,
                    .view_library = library,
                    .sampler = sampler,
                    .environment = environment};
    wishes_apply(environment, &spec, complaints);
    dprintf(STDERR_FILENO, "%s", complaints->str);
    /* The hook has counted the slots on this host, which these may not. */
    grant_forget_scheduler();

    Job *job = job_new(&spec, &error);
    pid_t pid = job ? job_fork(job, hook->command, &error) : -1;
    if (pid == 0)
        return true;
    if (pid < 0) {
        tell("the job runs unsupervised: ", error->message);
        g_clear_pointer(&job, job_free);
        return false;
    }
    rescue.report = job_report(job);
    for (unsigned i = 0; i < inherited->len; i++)
        close(g_array_index(inherited, int, i));
    prctl(PR_SET_NAME, "tacet-hook");
    watch_to_the_end(job, &(Watch){hook, path, FIRST_SAVE});
}

void hook_supervise(const Hook *hook)
{
    /* It outlives this call, as the job's. */
    static GStrv environment;
    environment = g_environ_unsetenv(g_get_environ(), GRANT_VARIABLE);
    rescue.relays_signals = hook->relays_signals;
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = on_fault}, &rescue.old_actions[i]);
    if (sigsetjmp(rescue.before_start, true) != 0 || !start(hook, environment))
        environ = environment;
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        sigaction(faults[i], &rescue.old_actions[i], NULL);
}
