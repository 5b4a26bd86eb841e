/* tacet run: one command under the supervisor. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cmd/version.h"
#include "supervise/exit_codes.h"
#include "supervise/job.h"

/* The options as typed. */
typedef struct {
    char *slots, *binding, *view, *cgroup;
    char *memory, *time, *cpu_time, *warning, *grace;
    char *interval, *method, *on_hang, *hang_time;
    GStrv reports;
    gboolean no_cgroup, json, quiet;
} Options;

static void options_clear(Options *options)
{
    char *texts[] = {options->slots,    options->binding,  options->view,     options->cgroup,
                     options->memory,   options->time,     options->cpu_time, options->warning,
                     options->grace,    options->interval, options->method,   options->on_hang,
                     options->hang_time};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(options->reports);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Returns the command, which is the rest of argv. Values are taken as bytes, in any locale. */
static char **parse_options(Options *options, int argc, char **argv, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME, flag = G_OPTION_ARG_NONE;
    const GOptionEntry entries[] = {
        {"slots", 0, 0, text, &options->slots, "Grant N CPUs (default: all of the caller's)", "N"},
        {"binding", 0, 0, text, &options->binding,
         "Grant cores: linear:N[:S,C], striding:N:STEP[:S,C] or explicit:S,C[:S,C...]", "HOW"},
        {"cpu-view", 0, 0, text, &options->view,
         "preload (default), mounts (reaches static programs too) or off", "KIND"},
        {"mem", 0, 0, text, &options->memory, "Limit PSS+swap, as in 500M or 1.5G", "SIZE"},
        {"time", 0, 0, text, &options->time, "Limit wall time, as in 90s, 2h or 1:30:00",
         "DURATION"},
        {"cpu-time", 0, 0, text, &options->cpu_time, "Limit CPU time", "DURATION"},
        {"warn", 0, 0, text, &options->warning, "At a limit, send this before the kill", "SIGNAL"},
        {"grace", 0, 0, text, &options->grace, "Time from warning to kill (default: 10s)",
         "DURATION"},
        {"on-hang", 0, 0, text, &options->on_hang,
         "If no thread progresses: ignore (default), report or kill", "ACTION"},
        {"hang-after", 0, 0, text, &options->hang_time,
         "Time without progress that makes a hang (default: 10m)", "DURATION"},
        {"interval", 0, 0, text, &options->interval,
         "Sample this often (default: as the CPU budget allows)", "DURATION"},
        {"method", 0, 0, text, &options->method, "Measure memory by auto (default), pss or rss",
         "METHOD"},
        {"cgroup", 0, 0, text, &options->cgroup, "Make the job's cgroup in this v2 group",
         "FOLDER"},
        {"no-cgroup", 0, 0, flag, &options->no_cgroup, "Make no cgroups", NULL},
        {"report", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->reports,
         "Write a .json or .html report; may be repeated", "FILE"},
        {"json", 0, 0, flag, &options->json, "Print the summary, on standard error, as JSON", NULL},
        {"quiet", 'q', 0, flag, &options->quiet, "Print no summary unless a limit is reached",
         NULL},
        version_option(),
        {0},
    };
    g_set_prgname("tacet run");
    g_autoptr(GOptionContext) context = g_option_context_new("[--] COMMAND [ARGUMENT...]");
    g_option_context_set_summary(context, "Runs a command on CPUs of its own, within limits, and "
                                          "reports what it used.");
    g_option_context_set_strict_posix(context, TRUE);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return NULL;
    char **command = argv + 1 + (argc > 1 && strcmp(argv[1], "--") == 0);
    if (command == argv + argc) {
        error_set(error, ERR_INVALID, "no command was given; see tacet run --help");
        return NULL;
    }
    argv[argc] = NULL;
    return command;
}

/* Each reader leaves the default alone if text is NULL, and names its option in an error. */
static bool in_option(const char *option, GError **error)
{
    g_prefix_error(error, "--%s: ", option);
    return false;
}

static bool read_slots(const char *text, unsigned *slots, GError **error)
{
    guint64 number = 0;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &number, NULL))
        return error_set(error, ERR_INVALID, "--slots: \"%s\" is not a number from 1 up", text);
    *slots = (unsigned)number;
    return true;
}

static bool read_memory(const char *text, uint64_t *bytes, GError **error)
{
    if (text && !size_parse(text, bytes, error))
        return in_option("mem", error);
    return !text || *bytes >= MIB(1) ||
           error_set(error, ERR_INVALID, "--mem: %s is less than 1M; is its unit missing?", text);
}

static bool read_duration(const char *option, const char *text, Micros most, Micros *duration,
                          GError **error)
{
    return !text || duration_parse_up_to(text, most, duration, error) || in_option(option, error);
}

static bool read_choice(const char *option, const char *text, const char *const *names,
                        unsigned *choice, GError **error)
{
    return !text || spec_parse_choice(text, names, choice, error) || in_option(option, error);
}

static bool read_signal(const char *text, int *signal_number, GError **error)
{
    if (!text)
        return true;
    const char *name = text + (g_ascii_strncasecmp(text, "SIG", 3) == 0 ? 3 : 0);
    for (*signal_number = 1; *signal_number < NSIG; ++*signal_number) {
        const char *known = sigabbrev_np(*signal_number);
        g_autofree char *number = g_strdup_printf("%d", *signal_number);
        if (strcmp(text, number) == 0 || (known && g_ascii_strcasecmp(name, known) == 0))
            return true;
    }
    return error_set(error, ERR_INVALID, "--warn: \"%s\" is not a signal such as TERM or USR1",
                     text);
}

static bool read_spec(const Options *options, JobSpec *spec, GError **error)
{
    *spec = (JobSpec){.binding = options->binding,
                      .no_cgroup = options->no_cgroup,
                      .cgroup_parent = options->cgroup,
                      .limits = {.warning = options->grace ? SIGTERM : 0, .grace = SECONDS(10)}};
    JobLimits *limits = &spec->limits;
    for (GStrv path = options->reports; path && *path; path++)
        if (!report_check_path(*path, error))
            return false;
    if (options->hang_time && !options->on_hang)
        return error_set(error, ERR_INVALID, "--hang-after needs --on-hang report or kill");
    return read_slots(options->slots, &spec->slots, error) &&
           read_choice("cpu-view", options->view, cpu_view_names, &spec->view, error) &&
           read_choice("method", options->method, memory_method_names, &spec->method, error) &&
           read_memory(options->memory, &limits->memory, error) &&
           read_duration("time", options->time, LONGEST_JOB_TIME, &limits->wall_time, error) &&
           read_duration("cpu-time", options->cpu_time, LONGEST_JOB_TIME, &limits->cpu_time,
                         error) &&
           read_signal(options->warning, &limits->warning, error) &&
           read_duration("grace", options->grace, LONGEST_JOB_TIME, &limits->grace, error) &&
           read_choice("on-hang", options->on_hang, on_hang_names, &spec->on_hang, error) &&
           read_duration("hang-after", options->hang_time, LONGEST_HANG_TIME, &spec->hang_time,
                         error) &&
           read_duration("interval", options->interval, LONGEST_JOB_TIME, &spec->interval, error);
}

static int complain(const GError *error)
{
    g_autofree char *message = text_printable(error->message, -1);
    fprintf(stderr, "tacet run: %s\n", message);
    return EXIT_NOT_STARTED;
}

/* Returns false if a report was lost. */
static bool save_reports(const JobReport *report, GStrv paths)
{
    bool saved = true;
    for (; paths && *paths; paths++) {
        g_autoptr(GError) error = NULL;
        if (!report_save(report, *paths, &error)) {
            complain(error);
            saved = false;
        }
    }
    return saved;
}

static void tell_of_hang(Job *job G_GNUC_UNUSED, const char *note, void *data G_GNUC_UNUSED)
{
    fprintf(stderr, "tacet run: %s\n", note);
}

static int run(const Options *options, Job *job, char **command)
{
    g_autoptr(GError) error = NULL;
    bool started = job_start(job, command, &error);
    if (!started) {
        complain(error);
        report_note(job_report(job), "%s", error->message);
    }
    /* With --json, standard error holds nothing else of ours. */
    JobHooks hooks = {.hung = options->json ? NULL : tell_of_hang};
    const JobReport *report = started ? job_supervise(job, &hooks) : job_report(job);
    bool saved = save_reports(report, options->reports);
    if (options->json || (started && (!options->quiet || report->breach.kind || !saved))) {
        g_autofree char *text = options->json ? report_json(report) : report_summary(report);
        fputs(text, stderr);
    }
    int exit_code = report_exit_code(report);
    return saved || exit_code ? exit_code : EXIT_NOT_STARTED;
}

int main(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    JobSpec spec;
    char **command = parse_options(&options, argc, argv, &error);
    Job *job = command && read_spec(&options, &spec, &error) ? job_new(&spec, &error) : NULL;
    if (!job)
        return complain(error);

    int exit_code = run(&options, job, command), status = job_report(job)->wait_status;
    job_free(job);
    /* A shell goes on with its script after Ctrl-C unless its child died of it. */
    if (exit_code == EXIT_SIGNAL_BASE + SIGINT && WIFSIGNALED(status))
        raise(SIGINT);
    return exit_code;
}
