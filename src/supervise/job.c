#include "supervise/job.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/error.h"
#include "base/quantity.h"
#include "proc/procfs.h"
#include "proc/tree.h"
#include "supervise/diagnosis.h"
#include "supervise/ledger.h"
#include "supervise/meter.h"
#include "supervise/spawn.h"

#define NEVER G_MAXINT64
#define FIRST_SAMPLE MILLISECONDS(10)
/* Lets a filter such as tee, which ends when its input does, write the last of its output. */
#define LINGER MILLISECONDS(250)
#define KILL_ROUND MILLISECONDS(20)
#define KILL_PATIENCE SECONDS(60)
#define STACKS_PATIENCE SECONDS(5)
#define DEFAULT_HANG_TIME SECONDS(600)
/* The watch starts after this part of the hang time, so that a short job never pays for it. */
enum { WATCH_DELAY_DIVISOR = 20 };

struct Job {
    JobSpec spec;
    JobHooks hooks;
    JobReport report;
    Takeover takeover;
    Grant *grant;
    CpuView *view;
    Cgroup *cgroup;
    Census *census;
    Meter *meter;
    Ledger *ledger; /* NULL if none could be kept */
    uint64_t changes_in_ledger;
    GStrv environment;
    Diagnosis *diagnosis;
    bool watching; /* the sampler that runs is waiting for a hang */
    Micros sampler_cpu_time;

    Micros start;
    Micros kill_time; /* since the start, like all times below */
    bool first_has_ended, left_something;
};

static Micros job_age(const Job *job)
{
    return g_get_monotonic_time() - job->start;
}

/* Where the kernel kills a job that grows too fast for sampling. It counts its own memory too, so
 * this is well above the limit; and a job that is to be warned needs room to act. */
static uint64_t memory_backstop(const JobLimits *limits)
{
    return limits->memory ? limits->memory + limits->memory / (limits->warning ? 1 : 8) + MIB(32)
                          : 0;
}

static bool make_view(Job *job, const JobSpec *spec, GError **error)
{
    g_autoptr(GError) fault = NULL;
    job->view = cpu_view_new(spec->view, job->grant->cpus, spec->view_library, &fault);
    if (job->view)
        return true;
    if (spec->view == CPU_VIEW_MOUNTS) {
        g_propagate_error(error, g_steal_pointer(&fault));
        return false;
    }
    report_note(&job->report, "Programs counted every CPU of the machine: %s.", fault->message);
    job->view = cpu_view_new(CPU_VIEW_OFF, job->grant->cpus, NULL, NULL);
    return true;
}

static bool make_cgroup(Job *job, const JobSpec *spec, const char *id, GError **error)
{
    g_autofree char *name = g_strconcat("tacet-", id, NULL);
    g_autofree char *cpus = cpu_set_format(job->grant->cpus);
    job->cgroup = cgroup_create(&(CgroupSpec){
        .name = spec->no_cgroup ? NULL : name,
        .v2_parent = spec->cgroup_parent,
        .cpus = cpu_view_has_whole_machine(job->view) ? NULL : cpus,
        .memory_max = memory_backstop(&spec->limits),
    });
    for (CgroupRole role = 0; role < CGROUP_N_ROLES; role++)
        job->report.cgroups[role] = cgroup_version(job->cgroup, role);
    if (spec->cgroup_parent && !spec->no_cgroup && cgroup_v2_folder(job->cgroup) < 0)
        return error_set(error, ERR_DENIED, "%s is not a cgroup v2 folder that this user may write",
                         spec->cgroup_parent);
    return true;
}

static void open_ledger(Job *job, const char *id)
{
    g_autoptr(GError) error = NULL;
    job->ledger = ledger_open(id, &error);
    if (!job->ledger)
        report_note(&job->report,
                    "Nothing could have cleaned up after a killed supervisor; set TACET_RUN_DIR "
                    "to a folder of your own (%s).",
                    error->message);
}

Job *job_new(const JobSpec *spec, GError **error)
{
    g_autoptr(Job) job = g_new0(Job, 1);
    g_autofree char *id = ledger_job_id();
    job->spec = *spec;
    job->spec.hang_time = spec->hang_time ?: DEFAULT_HANG_TIME;
    job->kill_time = NEVER;
    report_init(&job->report);
    open_ledger(job, id);
    job->grant = grant_acquire(spec->slots, spec->binding, error);
    takeover_begin(&job->takeover);
    if (!job->grant || !make_view(job, spec, error) || !make_cgroup(job, spec, id, error))
        return NULL;

    JobReport *report = &job->report;
    job->census = census_new();
    job->diagnosis = diagnosis_new(spec->sampler, spec->owner, job->census);
    if (job->ledger)
        ledger_update(job->ledger, job->cgroup, job->census);
    job->meter = meter_new(&job->spec, cpu_set_count(job->grant->cpus), job->cgroup, job->census,
                           &report->usage);
    GStrv inherited = spec->environment ? g_strdupv(spec->environment) : g_get_environ();
    job->environment =
        cpu_view_environment(job->view, g_environ_setenv(inherited, JOB_VARIABLE, id, TRUE),
                             report->cgroups[CGROUP_CPUSET] != CGROUP_NONE);
    report->cpus = hwloc_bitmap_dup(job->grant->cpus);
    report->limits = spec->limits;
    report->view = cpu_view_kind(job->view);
    report->memory_source = meter_source(job->meter);
    return g_steal_pointer(&job);
}

void job_free(Job *job)
{
    g_clear_pointer(&job->diagnosis, diagnosis_free);
    g_clear_pointer(&job->meter, meter_free);
    g_clear_pointer(&job->census, census_free);
    g_clear_pointer(&job->cgroup, cgroup_free);
    g_clear_pointer(&job->view, cpu_view_free);
    g_clear_pointer(&job->grant, grant_free);
    if (job->ledger)
        ledger_close(job->ledger, !job->left_something);
    takeover_end(&job->takeover);
    report_clear(&job->report);
    g_strfreev(job->environment);
    g_free(job);
}

void job_setenv(Job *job, const char *name, const char *value)
{
    job->environment = g_environ_setenv(job->environment, name, value, TRUE);
}

static pid_t launch(Job *job, char *const *argv, bool exec, GError **error)
{
    JobReport *report = &job->report;
    report->command = g_strdupv((char **)argv);
    report->started = g_get_real_time();
    job->start = g_get_monotonic_time();

    int exit_code;
    Spawn plan = {&job->takeover,   job->grant,         job->cgroup, job->view,
                  job->environment, exec ? argv : NULL, &job->spec};
    pid_t pid = spawn(&plan, &exit_code, error);
    if (pid == 0) {
        close(job->grant->claim);
        return 0;
    }
    cpu_view_entered(job->view);
    if (pid > 0) {
        report->pid = pid;
    } else {
        report->ended = true;
        report->wait_status = W_EXITCODE(exit_code, 0);
    }
    return pid;
}

bool job_start(Job *job, char *const *argv, GError **error)
{
    return launch(job, argv, true, error) > 0;
}

pid_t job_fork(Job *job, char *const *argv, GError **error)
{
    return launch(job, argv, false, error);
}

JobReport *job_report(Job *job)
{
    job->report.supervisor_cpu_time = own_cpu_time() + job->sampler_cpu_time;
    return &job->report;
}

void job_read_io(Job *job)
{
    job->report.usage.io = census_read_io(job->census);
}

void job_signal(const Job *job, int signal_number)
{
    g_autoptr(GArray) pids = census_walk(job->census);
    pid_list_signal(pids, signal_number);
}

static bool is_ending(const Job *job)
{
    return job->kill_time != NEVER;
}

static void warn_then_kill(Job *job)
{
    const JobLimits *limits = &job->spec.limits;
    job->kill_time = job_age(job) + (limits->warning ? limits->grace : 0);
    if (limits->warning)
        job_signal(job, limits->warning);
}

void job_stop(Job *job, const char *reason)
{
    if (is_ending(job))
        return;
    job->report.stopped_by = reason;
    warn_then_kill(job);
}

static void start_sampler(Job *job, bool watch)
{
    g_autoptr(GError) error = NULL;
    job->watching = watch;
    if (!diagnosis_start(job->diagnosis, watch ? job->spec.hang_time : 0, &error))
        report_note(&job->report, "No stacks were sampled: %s.", error->message);
}

/* A job of which some ranks are elsewhere may be waiting for those, so it is never killed. */
static void act_on_hang(Job *job, const char *summary, bool wholly_stuck)
{
    g_autofree char *time = duration_format(job->spec.hang_time);
    bool should_kill = job->spec.on_hang == ON_HANG_KILL;
    report_note(
        &job->report, "No progress for %s: %s.%s", time, summary,
        should_kill && !wholly_stuck ? " Not killed, since part of the job was out of sight." : "");
    if (job->hooks.hung)
        job->hooks.hung(job, job->report.notes->pdata[job->report.notes->len - 1], job->hooks.data);
    if (should_kill && wholly_stuck) {
        job_stop(job, STOPPED_BY_HANG);
    } else {
        /* So that one long hang fills no log. */
        job->spec.hang_time = MIN(2 * job->spec.hang_time, LONGEST_HANG_TIME);
        start_sampler(job, true);
    }
}

static void take_stacks_in(Job *job, const Reaped *sampler)
{
    job->sampler_cpu_time += rusage_cpu_time(&sampler->usage);
    g_autoptr(GError) error = NULL;
    json_auto_t *stacks = diagnosis_finish(job->diagnosis, &error);
    if (job->watching && (is_ending(job) || job->first_has_ended || job->report.breach.kind))
        return;
    if (!stacks) {
        report_note(&job->report, "No stacks were sampled: %s.", error->message);
        return;
    }
    json_object_set(job->report.extras, "stacks", stacks);
    const char *summary = json_string_value(json_object_get(stacks, "summary"));
    if (job->watching)
        act_on_hang(job, summary, json_is_true(json_object_get(stacks, "stuck")));
    else
        report_note(&job->report, "At the limit, %s.", summary);
}

static void await(Job *job, Micros until);

/* Returns whether it has ended. */
static bool await_sampler(Job *job, Micros patience)
{
    for (Micros until = job_age(job) + patience;
         diagnosis_pid(job->diagnosis) && job_age(job) < until;)
        await(job, until);
    return !diagnosis_pid(job->diagnosis);
}

/* Kills it if it does not end by itself in time. */
static bool end_sampler(Job *job, Micros patience)
{
    if (!await_sampler(job, patience))
        kill(diagnosis_pid(job->diagnosis), SIGKILL);
    return await_sampler(job, STACKS_PATIENCE);
}

static void sample_stacks_now(Job *job)
{
    if (!end_sampler(job, 0))
        return;
    start_sampler(job, false);
    end_sampler(job, STACKS_PATIENCE);
}

/* The kernel also kills when the machine or an outer group is full: not the job's doing. */
static Breach backstop_breach(const Job *job)
{
    const JobLimits *limits = &job->spec.limits;
    if (!limits->memory || !job->report.usage.oom_kills)
        return (Breach){0};
    /* Before Linux 5.19, v2 keeps no peak. */
    uint64_t backstop = memory_backstop(limits), peak = cgroup_memory_peak(job->cgroup);
    if (peak && peak + MIB(4) < backstop)
        return (Breach){0};
    return (Breach){LIMIT_MEMORY, limits->memory, backstop};
}

static Breach find_breach(const Job *job, Micros now)
{
    const JobLimits *limits = &job->spec.limits;
    const Usage *usage = &job->report.usage;
    if (limits->memory && usage->memory > limits->memory)
        return (Breach){LIMIT_MEMORY, limits->memory, usage->memory};
    if (limits->cpu_time && usage->cpu_time >= limits->cpu_time)
        return (Breach){LIMIT_CPU_TIME, (uint64_t)limits->cpu_time, (uint64_t)usage->cpu_time};
    if (limits->wall_time && now >= limits->wall_time)
        return (Breach){LIMIT_WALL_TIME, (uint64_t)limits->wall_time, (uint64_t)now};
    return backstop_breach(job);
}

static void enforce(Job *job, Micros now)
{
    uint64_t backstop = memory_backstop(&job->spec.limits);
    if (is_ending(job)) {
        /* The grace after a warning is no licence to fill the machine. */
        if (backstop && job->report.usage.memory > backstop)
            job->kill_time = now;
        return;
    }
    job->report.breach = find_breach(job, now);
    if (!job->report.breach.kind)
        return;
    if (job->report.breach.kind != LIMIT_MEMORY)
        sample_stacks_now(job);
    warn_then_kill(job);
}

static Micros sample(Job *job, Micros now)
{
    Micros next = meter_sample(job->meter, now);
    uint64_t changes = census_totals(job->census)->changes;
    if (job->ledger && changes != job->changes_in_ledger && !cgroup_paths(job->cgroup)->len)
        ledger_update(job->ledger, job->cgroup, job->census);
    job->changes_in_ledger = changes;
    enforce(job, now);
    if (job->hooks.sampled)
        job->hooks.sampled(job, job->hooks.data);
    Micros deadline = job->spec.limits.wall_time;
    return deadline > now ? MIN(next, deadline) : next;
}

static void reap(Job *job)
{
    for (Reaped child; census_reap(job->census, &child);) {
        if (!child.was_stranger)
            meter_reaped(job->meter, &child.usage);
        if (child.pid == diagnosis_pid(job->diagnosis))
            take_stacks_in(job, &child);
        if (child.pid == job->report.pid && !job->first_has_ended) {
            job->report.wait_status = child.status;
            job->first_has_ended = true;
        }
    }
}

static bool is_descendant(pid_t pid)
{
    ProcStat stat;
    for (; pid > 1 && proc_stat_read(pid, &stat); pid = stat.parent)
        if (stat.parent == getpid())
            return true;
    return false;
}

/* The job shares the supervisor's process group, so it already has whatever the terminal, or one of
 * its own processes, sent to that group. A hang-up goes to the session's leader alone. */
static bool job_has_missed(const siginfo_t *signal)
{
    if (signal->si_code == SI_KERNEL)
        return signal->si_signo == SIGALRM ||
               ((signal->si_signo == SIGHUP || signal->si_signo == SIGCONT) &&
                getsid(0) == getpid());
    return signal->si_code <= 0 && signal->si_pid != getpid() && !is_descendant(signal->si_pid);
}

/* Sleeps until a signal comes or the time is reached. */
static void await(Job *job, Micros until)
{
    Micros delay = MAX(until - job_age(job), 0);
    struct timespec timeout = {delay / SECONDS(1), delay % SECONDS(1) * 1000};
    siginfo_t signal;
    if (sigtimedwait(&job->takeover.held, &signal, &timeout) < 0)
        return;
    if (signal.si_signo == SIGCHLD) {
        reap(job);
        return;
    }
    bool taken =
        job->hooks.signalled && job->hooks.signalled(job, signal.si_signo, job->hooks.data);
    if (!taken && !job->first_has_ended && job_has_missed(&signal))
        kill(job->report.pid, signal.si_signo);
}

static bool has_processes(Job *job)
{
    reap(job);
    return census_has_children(job->census);
}

/* A warned job has its whole grace, even if the warning ends its first process, often a shell. */
static void watch(Job *job)
{
    Micros next_sample = FIRST_SAMPLE;
    Micros watch_time = job->spec.on_hang ? job->spec.hang_time / WATCH_DELAY_DIVISOR : NEVER;
    for (;;) {
        await(job, MIN(MIN(next_sample, watch_time), job->kill_time));
        Micros now = job_age(job);
        if (now >= job->kill_time ||
            (job->first_has_ended && (!is_ending(job) || !has_processes(job))))
            return;
        if (now >= next_sample)
            next_sample = sample(job, now);
        if (now >= watch_time) {
            watch_time = NEVER;
            if (!is_ending(job))
                start_sampler(job, true);
        }
    }
}

static void await_the_last(Job *job, Micros patience)
{
    for (Micros until = job_age(job) + patience; has_processes(job) && job_age(job) < until;)
        await(job, until);
}

static void kill_all(Job *job)
{
    Micros give_up = job_age(job) + KILL_PATIENCE;
    for (bool first_round = true; has_processes(job); first_round = false) {
        g_autoptr(GArray) pids = census_walk(job->census);
        if (first_round && !is_ending(job))
            job->report.n_leftovers = pids->len;
        bool contained = cgroup_kill(job->cgroup);
        bool refused =
            pids->len && pid_list_signal(pids, SIGKILL) == 0 && errno == EPERM && !contained;
        if (refused || job_age(job) > give_up) {
            report_note(&job->report, "%u of the job's processes could not be killed.", pids->len);
            job->left_something = true;
            return;
        }
        /* Walking again at every death would take time in the square of their number. */
        await_the_last(job, KILL_ROUND);
    }
}

static void add_findings(JobReport *report)
{
    const Usage *usage = &report->usage;
    unsigned n_cpus = cpu_set_count(report->cpus);
    if (usage->busy_threads)
        report_note(report,
                    "The job ran %u busy threads on %u CPU%s. Ask for more slots, or set the "
                    "program's thread count.",
                    usage->busy_threads, n_cpus, n_cpus == 1 ? "" : "s");
    if (report->n_leftovers)
        report_note(report, "Killed %u process%s that the command left running.",
                    report->n_leftovers, report->n_leftovers == 1 ? "" : "es");
    if (report->limits.memory && usage->peak_memory > report->limits.memory && !report->breach.kind)
        report_note(report, "The job was over its memory limit, but only between two samples.");
    if (usage->oom_kills && report->breach.kind != LIMIT_MEMORY)
        report_note(report,
                    "The machine or an outer cgroup ran out of memory, and the kernel killed "
                    "%" PRIu64 " of the job's processes.",
                    usage->oom_kills);
}

const JobReport *job_supervise(Job *job, const JobHooks *hooks)
{
    JobReport *report = &job->report;
    job->hooks = hooks ? *hooks : (JobHooks){0};
    watch(job);
    end_sampler(job, 0);
    if (!is_ending(job))
        await_the_last(job, LINGER);
    kill_all(job);
    if (!job->first_has_ended)
        report->wait_status = W_EXITCODE(0, SIGKILL);

    meter_finish(job->meter, job_age(job));
    if (!is_ending(job))
        report->breach = backstop_breach(job);
    if (report->breach.kind == LIMIT_MEMORY)
        report->usage.peak_memory = MAX(report->usage.peak_memory, report->breach.used);
    report->ended = true;
    add_findings(report);
    return job_report(job);
}
