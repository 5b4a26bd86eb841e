#include "queue/service.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/error.h"
#include "base/quantity.h"
#include "control/init_system.h"
#include "control/server.h"
#include "queue/commands.h"
#include "queue/export.h"
#include "queue/places.h"

enum { MOST_CALLERS = 8192, SPARE_DESCRIPTORS = 64 };

typedef struct {
    const ServiceOptions *options;
    const char *state;
    CommandTable table;
    char *socket;
    Server *server;
    GMainLoop *loop;
} Service;

/* Another user who had made the folder could stand in for the daemon, or feed it jobs. */
static bool make_own_folder(const char *path, mode_t mode, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    struct stat status;
    if (g_mkdir_with_parents(parent, geteuid() == 0 ? 0755 : 0700) < 0 ||
        (mkdir(path, mode) < 0 && errno != EEXIST) || stat(path, &status) < 0)
        return error_set_errno(error, errno, "cannot make %s", path);
    if (status.st_uid != geteuid())
        return error_set(error, ERR_DENIED, "%s belongs to another user", path);
    return chmod(path, mode) == 0 || error_set_errno(error, errno, "%s", path);
}

static mode_t folder_mode(const ServiceOptions *options)
{
    return options->system ? 0755 : 0700;
}

static bool make_state(const ServiceOptions *options, const char *state, GError **error)
{
    g_autofree char *hidden = g_build_filename(state, "private", NULL);
    g_autofree char *accounting = place_of_accounting(state);
    g_autofree char *common = g_path_get_dirname(accounting);
    return make_own_folder(state, folder_mode(options), error) &&
           make_own_folder(hidden, 0700, error) && make_own_folder(common, 0755, error);
}

/* The lock is held until the process ends. ERR_CONFLICT comes with the holder, if it is in sight.
 */
static bool take_lock(const char *state, pid_t *holder, GError **error)
{
    g_autofree char *path = g_build_filename(state, "private/lock", NULL);
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && fcntl(fd, F_SETLK, &lock) == 0)
        return true;
    if (fd < 0 || (errno != EAGAIN && errno != EACCES))
        return error_set_errno(error, errno, "cannot lock %s", path);
    *holder = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
    return error_set(error, ERR_CONFLICT, "another tacet-execd keeps its jobs in %s", state);
}

static bool listen_for_callers(Service *service, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(service->socket);
    g_autofree char *signpost = place_of_signpost(service->state);
    g_clear_pointer(&service->server, server_free);
    if (!make_own_folder(folder, folder_mode(service->options), error))
        return false;
    unlink(signpost);
    G_GNUC_UNUSED int linked = symlink(service->socket, signpost);
    service->server = server_on_unix_socket(&service->table, service->socket, error);
    return service->server != NULL;
}

static gboolean quit(void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

static void stop(void *loop)
{
    g_main_loop_quit(loop);
}

/* Logging out removes XDG_RUNTIME_DIR, and the socket with it. A daemon that cannot listen again
 * gives way to the one that asked. */
static gboolean on_hang_up(void *data)
{
    Service *service = data;
    if (access(service->socket, F_OK) < 0 && !listen_for_callers(service, NULL))
        g_main_loop_quit(service->loop);
    return G_SOURCE_CONTINUE;
}

/* Each running task, qsub -sync and web client takes a descriptor. Returns the old limit. */
static rlim_t raise_open_files(Service *service)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    unsigned n_clients = service->options->http_listen ? HTTP_MOST_CLIENTS : 0;
    uint64_t left =
        less(limit.rlim_max, service->options->capacity.slots + n_clients + SPARE_DESCRIPTORS);
    service->table.most_sessions = (unsigned)CLAMP(left, 1, MOST_CALLERS);
    return limit.rlim_cur;
}

static bool serve(Service *service, int starter, GError **error)
{
    static const Command *const sections[] = {queue_changing_commands, queue_reading_commands,
                                              NULL};
    const ServiceOptions *options = service->options;
    g_autofree char *log_path = g_build_filename(service->state, "private/log", NULL);
    LogSettings logging = {options->detach ? log_path : "stderr",
                           .levels = LEVEL_ERROR | LEVEL_INFO, .max_bytes = MIB(1)};
    QueueSettings settings = {options->capacity,
                              options->system,
                              {service->state, options->cgroup, raise_open_files(service)}};
    g_autoptr(Clock) clock = clock_new_real();
    g_autoptr(Log) log = log_open(clock, &logging, error);
    g_autoptr(Queue) queue = log ? queue_open(&settings, clock, log, error) : NULL;
    service->table.sections = sections;
    service->table.target = queue;
    service->table.longest_command = LONGEST_REQUEST;
    g_autoptr(HttpServer) site =
        queue && options->http_listen ? queue_export(queue, options->http_listen, error) : NULL;
    if (!queue || (options->http_listen && !site) || !listen_for_callers(service, error))
        return false;

    queue->stop = stop;
    queue->stop_data = service->loop;
    g_unix_signal_add(SIGTERM, quit, service->loop);
    g_unix_signal_add(SIGINT, quit, service->loop);
    g_unix_signal_add(SIGHUP, on_hang_up, service);
    log_line(log, LEVEL_INFO, "Serving %u slots, with %d jobs", options->capacity.slots,
             g_tree_nnodes(queue->roster->by_id));
    if (options->detach)
        daemon_ready(starter);
    else
        init_system_ready();
    g_main_loop_run(service->loop);
    g_clear_pointer(&service->server, server_free);
    return true;
}

bool service_run(const ServiceOptions *options, GError **error)
{
    g_autofree char *state = place_of_state(options->system);
    g_autofree char *socket = place_of_socket(options->system);
    static const int ignored[] = {SIGHUP, SIGPIPE, SIGCHLD, SIGXFSZ};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);
    umask(022);
    int starter = options->detach ? daemon_detach(error) : 0;
    if (starter < 0 || !make_state(options, state, error))
        return false;
    if (chdir("/") < 0)
        return error_set_errno(error, errno, "/");

    pid_t holder = 0;
    if (!take_lock(state, &holder, error)) {
        if (!options->detach || options->system || !error_is(*error, ERR_CONFLICT))
            return false;
        if (holder > 0)
            kill(holder, SIGHUP);
        daemon_ready(starter);
        return true;
    }
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    return serve(&(Service){options, state, .socket = socket, .loop = loop}, starter, error);
}
