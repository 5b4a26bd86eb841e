#include "queue/shepherd.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "proc/grant.h"
#include "queue/workplace.h"
#include "supervise/exit_codes.h"
#include "supervise/job.h"
#include "supervise/wishes.h"

#define STOPPED_BY_QDEL "deleted"
enum { EXIT_RESCHEDULE = 99, EXIT_ERROR_STATE = 100 };

typedef struct {
    const ShepherdSettings *settings;
    const BerthEnds *ends;
    const Workplace *workplace;
    Resources resources;
    RunRecord record;
    Micros last_sample;
    Budget io_reads;
    bool warned_of_use;
    char *report_path, *report; /* if the job asked for one */
    GString *news;              /* for the job's standard error */
} Shepherd;

static void set_failure(Shepherd *shepherd, Failure failed, const char *reason)
{
    g_autofree char *printable = text_printable(reason, -1);
    shepherd->record.failed = (int32_t)failed;
    g_strlcpy(shepherd->record.reason, printable, sizeof shepherd->record.reason);
}

static void lower_limit(int resource, uint64_t soft, uint64_t hard)
{
    struct rlimit limit;
    if ((!soft && !hard) || getrlimit(resource, &limit) < 0)
        return;
    limit.rlim_max = hard ? MIN(hard, limit.rlim_max) : limit.rlim_max;
    limit.rlim_cur = MIN(soft ?: hard, limit.rlim_max);
    setrlimit(resource, &limit);
}

static bool prepare(void *data)
{
    Shepherd *shepherd = data;
    const Resources *r = &shepherd->resources;
    unsigned slots = shepherd->workplace->assignment->slots;
    g_autoptr(GError) error = NULL;
    setsid();
    Failure failed = workplace_enter(shepherd->workplace, &error);
    if (failed) {
        set_failure(shepherd, failed, error->message);
        record_write(shepherd->ends->record, &shepherd->record);
        return false;
    }
    lower_limit(RLIMIT_NOFILE, shepherd->settings->open_files, 0);
    lower_limit(RLIMIT_FSIZE, r->s_fsize, r->h_fsize);
    lower_limit(RLIMIT_STACK, r->s_stack, r->h_stack);
    lower_limit(RLIMIT_CORE, r->s_core, r->h_core);
    lower_limit(RLIMIT_DATA, memory_limit(r->s_data, 0, slots), memory_limit(r->h_data, 0, slots));
    return true;
}

static void copy_usage(Shepherd *shepherd, const Usage *usage)
{
    RunRecord *record = &shepherd->record;
    record->byte_seconds +=
        (double)usage->memory * duration_seconds(usage->wall_time - shepherd->last_sample);
    shepherd->last_sample = usage->wall_time;
    record->cpu_time = usage->cpu_time;
    record->memory = usage->memory;
    record->peak_memory = usage->peak_memory;
    record->io_bytes = usage->io.read + usage->io.written;
}

static void refresh_io(Job *job, Budget *budget, Micros now)
{
    if (!budget_allows(budget, now))
        return;
    Micros before = own_cpu_time();
    job_read_io(job);
    budget_spend(budget, now, own_cpu_time() - before);
}

static void on_sample(Job *job, void *data)
{
    Shepherd *shepherd = data;
    const Resources *r = &shepherd->resources;
    const Usage *usage = &job_report(job)->usage;
    unsigned slots = shepherd->workplace->assignment->slots;
    uint64_t soft_memory = memory_limit(r->s_vmem, r->s_rss, slots);
    refresh_io(job, &shepherd->io_reads, usage->wall_time);
    copy_usage(shepherd, usage);
    record_write(shepherd->ends->record, &shepherd->record);
    if (!shepherd->warned_of_use &&
        ((soft_memory && usage->memory > soft_memory) ||
         (r->s_cpu && (uint64_t)(usage->cpu_time / SECONDS(1)) >= r->s_cpu * slots))) {
        shepherd->warned_of_use = true;
        job_signal(job, SIGXCPU);
    }
}

/* Zero if there is none. Reading an empty FIFO raises SIGIO, which would lead here for ever. */
static char next_order(const BerthEnds *ends)
{
    char order;
    bool waiting = poll(&(struct pollfd){.fd = ends->line, .events = POLLIN}, 1, 0) > 0;
    return waiting && read(ends->line, &order, 1) == 1 ? order : 0;
}

static void obey(Job *job, const Shepherd *shepherd)
{
    for (char order; (order = next_order(shepherd->ends));) {
        job_stop(job, STOPPED_BY_QDEL);
        if (order == ORDER_KILL)
            job_signal(job, SIGKILL);
    }
}

static bool on_signal(Job *job, int signal_number, void *data)
{
    if (signal_number == SIGIO)
        obey(job, data);
    else if (signal_number == SIGALRM)
        job_signal(job, SIGUSR1);
    return signal_number == SIGIO || signal_number == SIGALRM;
}

/* Unlike an ignored signal, a handled one is back to its default in the job. */
static void do_nothing(int signal_number G_GNUC_UNUSED)
{
}

static void take_signals(const BerthEnds *ends)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, number == SIGIO || number == SIGALRM ? do_nothing : SIG_DFL);
    fcntl(ends->line, F_SETOWN, getpid());
    fcntl(ends->line, F_SETFL, O_NONBLOCK | O_ASYNC);
}

static JobLimits limits_of(const Shepherd *shepherd)
{
    const Resources *r = &shepherd->resources;
    unsigned slots = shepherd->workplace->assignment->slots;
    return (JobLimits){
        .memory = memory_limit(r->h_vmem, r->h_rss, slots),
        .wall_time = SECONDS(resources_wall_time(r)),
        .cpu_time = SECONDS(MIN(r->h_cpu * slots, G_MAXINT64 / SECONDS(1))),
        .warning = shepherd->workplace->request->notify ? SIGUSR2 : 0,
        .grace = SECONDS(NOTIFY_SECONDS),
    };
}

/* A binding that names cores is followed if they are free and no more than the job's slots. */
static Job *new_job(Shepherd *shepherd, JobSpec *spec, GError **error)
{
    const char *binding = shepherd->workplace->request->binding;
    g_autoptr(GError) fault = NULL;
    unsigned n_cores = 0;
    if (binding && binding_count_cores(binding, &n_cores, NULL) && n_cores) {
        spec->binding = binding;
        Job *job = n_cores <= spec->slots ? job_new(spec, &fault) : NULL;
        if (job)
            return job;
        g_string_append_printf(shepherd->news, "tacet: the job was bound to its slots: %s\n",
                               fault ? fault->message : "-binding names more cores than those");
        spec->binding = NULL;
    }
    return job_new(spec, error);
}

static void publish_binding(Job *job, RunRecord *record)
{
    const CpuSet *cpus = job_report(job)->cpus;
    g_autoptr(GString) numbers = g_string_new(NULL);
    for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
        g_string_append_printf(numbers, "%s%d", numbers->len ? " " : "", cpu);
    job_setenv(job, "SGE_BINDING", numbers->str);
    hwloc_bitmap_list_snprintf(record->cpus, sizeof record->cpus, cpus);
}

static void judge(Shepherd *shepherd, const JobReport *report)
{
    int status = report->wait_status;
    bool killed = report->breach.kind || report->stopped_by;
    int code = exit_code_of_status(status);
    Failure failed = report->breach.kind             ? FAILED_LIMIT
                     : killed || WIFSIGNALED(status) ? FAILED_SIGNAL
                     : code == EXIT_RESCHEDULE       ? FAILED_RESCHEDULING
                     : code == EXIT_ERROR_STATE      ? FAILED_APPLICATION
                                                     : FAILED_NOT;
    g_autofree char *ending = report_ending(report);
    set_failure(shepherd, failed, ending);
    /* Many clients read this alone, so a job that was cut short never has 0. */
    shepherd->record.exit_status = killed && !code ? EXIT_SIGNAL_BASE + SIGKILL : code;
    copy_usage(shepherd, &report->usage);
    if (report_needs_telling(report)) {
        g_autofree char *summary = report_summary(report);
        g_string_append(shepherd->news, summary);
    }
}

static void explain_no_start(Shepherd *shepherd, Job *job, const GError *error)
{
    int code = job ? report_exit_code(job_report(job)) : 0;
    if (code >= EXIT_CANNOT_RUN) {
        set_failure(shepherd, FAILED_NOT, error->message);
        shepherd->record.exit_status = code;
        g_string_append_printf(shepherd->news, "tacet: %s\n", shepherd->record.reason);
    } else if (!record_read(shepherd->ends->record, &shepherd->record) ||
               !shepherd->record.failed) {
        set_failure(shepherd, FAILED_BEFORE_JOB, error->message);
    }
}

static void on_hang(Job *job G_GNUC_UNUSED, const char *note, void *data)
{
    Shepherd *shepherd = data;
    set_failure(shepherd, FAILED_NOT, note);
    record_write(shepherd->ends->record, &shepherd->record);
}

static void supervise(Shepherd *shepherd, const Identity *owner)
{
    const Workplace *workplace = shepherd->workplace;
    g_autoptr(GError) error = NULL;
    JobSpec spec = {.slots = MIN(workplace->assignment->slots, grant_count_own_cpus()),
                    .cgroup_parent = shepherd->settings->cgroup,
                    .limits = limits_of(shepherd),
                    .environment = workplace->environment,
                    .owner = owner,
                    .prepare = prepare,
                    .prepare_data = shepherd};
    wishes_apply(workplace->environment, &spec, shepherd->news);
    g_autoptr(Job) job = new_job(shepherd, &spec, &error);
    if (job)
        publish_binding(job, &shepherd->record);
    if (!job || !job_start(job, workplace->command, &error)) {
        explain_no_start(shepherd, job, error);
        return;
    }
    alarm((unsigned)MIN(shepherd->resources.s_rt, G_MAXINT));
    obey(job, shepherd);
    JobHooks hooks = {
        .sampled = on_sample, .signalled = on_signal, .hung = on_hang, .data = shepherd};
    const JobReport *report = job_supervise(job, &hooks);
    judge(shepherd, report);
    if (shepherd->report_path)
        shepherd->report = report_format(report, shepherd->report_path);
}

static void close_record(Shepherd *shepherd)
{
    RunRecord *record = &shepherd->record;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    record->user_time = timeval_micros(usage.ru_utime);
    record->system_time = timeval_micros(usage.ru_stime);
    record->peak_rss_kib = usage.ru_maxrss;
    record->minor_faults = usage.ru_minflt;
    record->major_faults = usage.ru_majflt;
    record->blocks_in = usage.ru_inblock;
    record->blocks_out = usage.ru_oublock;
    record->waits = usage.ru_nvcsw;
    record->preemptions = usage.ru_nivcsw;
    record->ended = g_get_real_time();
    record->has_ended = true;
    record_write(shepherd->ends->record, record);
}

static void leave_as_owner(Shepherd *shepherd)
{
    g_autoptr(GError) error = NULL;
    if (shepherd->report && !wishes_save_report(shepherd->report_path, shepherd->report, &error))
        g_string_append_printf(shepherd->news, "tacet: %s\n", error->message);
    if (shepherd->news->len)
        workplace_tell(shepherd->workplace, shepherd->news->str);
    workplace_remove(shepherd->workplace);
}

void shepherd_run(const ShepherdSettings *settings, const Assignment *assignment,
                  const BerthEnds *ends, const char *request_text)
{
    g_autoptr(Request) request = request_new();
    request_decode(request, request_text);
    g_auto(Workplace) workplace = workplace_plan(request, assignment, settings->state);
    g_autoptr(GString) news = g_string_new(NULL);
    g_autofree char *name =
        g_strdup_printf("%" G_GINT64_FORMAT ".%u", request->id, assignment->task);
    g_autofree char *report_path =
        wishes_report_path(workplace.environment, workplace.folder, name, NULL);
    Shepherd shepherd = {
        settings,
        ends,
        &workplace,
        .io_reads = {.share = 0.00005, .credit = MILLISECONDS(3)},
        .news = news,
        .report_path = report_path,
        .record = {RECORD_VERSION, .serial = assignment->serial, .started = g_get_real_time()}};
    Identity identity = {(uid_t)request->uid, (gid_t)request->gid, request->owner};
    const Identity *owner = identity.uid == geteuid() ? NULL : &identity;

    resources_read(request, &shepherd.resources, NULL);
    take_signals(ends);
    if (next_order(ends) || !record_write(ends->record, &shepherd.record))
        return;
    umask((mode_t)request->umask & 0777);
    supervise(&shepherd, owner);
    close_record(&shepherd);
    if (identity_assume(owner))
        leave_as_owner(&shepherd);
    g_free(shepherd.report);
    /* The next task need not wait while the kernel takes this process apart. */
    berth_close_ends(ends);
}
