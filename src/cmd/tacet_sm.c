#include <glib-unix.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>

#include "base/daemon.h"
#include "base/error.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/option_file.h"
#include "control/init_system.h"
#include "service/dry_run.h"
#include "service/service.h"
#include "transport/umad.h"

enum { EXIT_USAGE = 2, EXIT_PATIENCE_SECONDS = 3 };

typedef struct {
    Service *service;
    GMainLoop *loop;
    int status;
} Program;

static int fail(const GError *error, int status)
{
    fprintf(stderr, "tacet-sm: %s%s\n", error->message, status == EXIT_USAGE ? "; see --help" : "");
    return status;
}

/* Before any thread starts, so that every one inherits the mask. */
static int catch_signals(void)
{
    static const int caught[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1},
                     ignored[] = {SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(caught); i++)
        sigaddset(&set, caught[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void quit(void *loop)
{
    g_main_loop_quit(loop);
}

static gboolean on_signal(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    Program *program = data;
    struct signalfd_siginfo caught;
    if (read(fd, &caught, sizeof caught) != sizeof caught)
        return G_SOURCE_CONTINUE;
    g_autoptr(GError) error = NULL;
    if (caught.ssi_signo == SIGHUP) {
        G_GNUC_UNUSED g_autoptr(GPtrArray) logged = service_reload(program->service, NULL);
    } else if (caught.ssi_signo != SIGUSR1) {
        handover_resign(&program->service->manager->election.handover, quit, program->loop);
    } else if (!log_reopen(program->service->log, &error)) {
        log_line(program->service->log, LEVEL_ERROR, "The log stays here: %s", error->message);
    }
    return G_SOURCE_CONTINUE;
}

static void stop_after_first_sweep(void *data, bool settled)
{
    Program *program = data;
    if (!settled) {
        fputs("tacet-sm: the fabric was not configured; the log says why\n", stderr);
        program->status = EXIT_FAILURE;
    }
    g_main_loop_quit(program->loop);
}

static void leave_now(int signal_number G_GNUC_UNUSED)
{
    _exit(EXIT_SUCCESS);
}

static int serve(LoadedConfig *loaded)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *pidfile = g_strdup(loaded->config->pidfile);
    int parent = loaded->config->daemon && !init_system_is_watching() ? daemon_detach(&error) : -1;
    if (error)
        return fail(error, EXIT_FAILURE);
    heap_retain();
    int signals = catch_signals();
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    Program program = {service_start(loaded, &error), loop, EXIT_SUCCESS};
    g_autoptr(Service) service = program.service;
    g_autofree char *pid = g_strdup_printf("%d\n", getpid());
    if (!service || (pidfile && !file_replace(pidfile, pid, strlen(pid), 0644, &error)))
        return fail(error, EXIT_FAILURE);
    if (parent >= 0)
        daemon_ready(parent);
    else
        init_system_ready();

    if (service->loaded->config->once)
        scheduler_await(&service->manager->scheduler, stop_after_first_sweep, &program);
    g_unix_fd_add(signals, G_IO_IN, on_signal, &program);
    g_main_loop_run(loop);
    g_clear_pointer(&service, service_free);
    if (pidfile)
        unlink(pidfile);
    /* Our own work is done, and a library's exit handler may not keep us. */
    signal(SIGALRM, leave_now);
    alarm(program.status == EXIT_SUCCESS ? EXIT_PATIENCE_SECONDS : 0);
    return program.status;
}

typedef struct {
    bool as_json;
    int status; /* negative until the report has come */
} Outcome;

static void print_report(void *data, const Reply *reply)
{
    Outcome *outcome = data;
    outcome->status = reply->failed ? EXIT_FAILURE : EXIT_SUCCESS;
    if (reply->failed)
        fprintf(stderr, "tacet-sm: %s", reply->text->str);
    else if (!outcome->as_json)
        fputs(reply->text->str, stdout);
    else if (json_dumpf(reply->result, stdout, JSON_INDENT(2)) == 0)
        putchar('\n');
}

/* The log file is the real manager's, so lines go only to a stream that is asked for. */
static int dry_run(const SmConfig *config)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Clock) clock = clock_new_real();
    bool wants_log = g_strcmp0(config->log_file, "stderr") == 0;
    g_autoptr(Log) log = log_open(clock,
                                  &(LogSettings){.path = wants_log ? "stderr" : "/dev/null",
                                                 .levels = (unsigned)config->log_flags},
                                  &error);
    UmadPort port;
    if (!log || !umad_port_choose(&port, config->guid, &error))
        return fail(error, EXIT_FAILURE);
    port.is_passive = true;
    Transport *transport = umad_transport_open(&port, clock, log, &error);
    if (!transport)
        return fail(error, EXIT_FAILURE);

    Outcome outcome = {config->json, -1};
    Reply *reply = reply_new(false);
    reply->deliver = print_report;
    reply->data = &outcome;
    DryRun *run = dry_run_start(
        &(ManagerSetup){config, transport, clock, log, sm_state_folder(), port.guid}, reply);
    while (outcome.status < 0)
        g_main_context_iteration(NULL, TRUE);
    g_clear_pointer(&run, dry_run_free);
    transport->free(transport);
    return outcome.status;
}

/* The file holds keys, so only its owner may read a new one. */
static int create_config(const LoadedConfig *loaded)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = options_format_file(&sm_options, loaded->config, true);
    const char *path = loaded->config->create_config;
    g_autofree char *target = realpath(path, NULL);
    g_autofree char *source = realpath(loaded->path, NULL);
    if (loaded->n_idle_keys && g_strcmp0(target, source) == 0)
        error_set(&error, ERR_CONFLICT,
                  "rewriting %s would lose the %u keys that have no effect here; name another file",
                  path, loaded->n_idle_keys);
    else
        file_write_output(path, text->str, text->len, 0600, &error);
    return error ? fail(error, EXIT_FAILURE) : EXIT_SUCCESS;
}

static int print_help(void)
{
    g_autoptr(GString) flags = flags_format_help(&sm_options);
    printf(
        "Usage: tacet-sm [FLAG...]\n\nThe InfiniBand subnet manager. It takes OpenSM's flags and "
        "opensm.conf; flags override the file.\n\n%s",
        flags->str);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    daemon_reserve_standard_streams();
    if (argc == 2 && strcmp(argv[1], "-?") == 0)
        return print_help();
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) flags = flags_parse(&sm_options, argc, argv, &error);
    g_autoptr(SmConfig) asked = sm_config_new();
    if (!flags || !flags_apply(flags, asked, &error))
        return fail(error, EXIT_USAGE);
    if (asked->help)
        return print_help();
    if (asked->version)
        return puts("tacet-sm " TACET_VERSION) < 0;

    g_autoptr(LoadedConfig) loaded = config_load(flags, NULL, &error);
    if (!loaded)
        return fail(error, EXIT_FAILURE);
    for (size_t i = 0; i < loaded->warnings->len; i++)
        fprintf(stderr, "tacet-sm: %s\n", (const char *)loaded->warnings->pdata[i]);
    if (asked->check_config)
        return loaded->n_typos ? EXIT_FAILURE : puts("The settings are sound.") < 0;
    if (asked->create_config)
        return create_config(loaded);
    if (asked->dry_run)
        return dry_run(loaded->config);
    return serve(g_steal_pointer(&loaded));
}
