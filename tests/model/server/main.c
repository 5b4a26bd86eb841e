/* Serves a model fabric to programs that have the libibumad stand-in preloaded, until standard
 * input ends. Virtual time is made to follow real time, more finely than GLib's main loop could. */
#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"
#include "model/hosts.h"
#include "model/server/server.h"

enum { WAIT_INPUT, WAIT_LISTENER, WAIT_CONNECTIONS };

static int listen_at(const char *path, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return error_set(error, ERR_LIMIT, "%s is too long for a socket", path) - 1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set_errno(error, errno, "cannot listen at %s", path) - 1;
    return fd;
}

static bool read_commands(Model *model, GString *pending)
{
    char chunk[4096];
    ssize_t got = read(STDIN_FILENO, chunk, sizeof chunk);
    if (got <= 0)
        return false;
    g_string_append_len(pending, chunk, got);
    for (char *end; (end = memchr(pending->str, '\n', pending->len));) {
        *end = '\0';
        command_run(model, pending->str);
        g_string_erase(pending, 0, end + 1 - pending->str);
    }
    return true;
}

static void wait_for_work(const Server *server, GArray *waits, Micros delay)
{
    g_array_set_size(waits, WAIT_CONNECTIONS);
    for (unsigned i = 0; i < server->connections->len; i++) {
        GPollFD wait = connection_flush(g_ptr_array_index(server->connections, i));
        g_array_append_val(waits, wait);
    }
    delay = CLAMP(delay, 0, SECONDS(3600));
    ppoll((struct pollfd *)waits->data, waits->len,
          &(struct timespec){delay / SECONDS(1), delay % SECONDS(1) * 1000}, NULL);
}

static void serve(Model *model, int listener)
{
    g_autoptr(GPtrArray) connections = g_ptr_array_new_with_free_func(connection_free);
    g_autoptr(GString) commands = g_string_new(NULL);
    g_autoptr(GArray) waits = g_array_new(false, true, sizeof(GPollFD));
    g_array_append_val(waits, ((GPollFD){.fd = STDIN_FILENO, .events = G_IO_IN}));
    g_array_append_val(waits, ((GPollFD){.fd = listener, .events = G_IO_IN}));
    Server server = {.model = model, .connections = connections};
    Micros start = g_get_monotonic_time();
    for (bool open = true; open;) {
        wait_for_work(&server, waits,
                      clock_next_due(model->clock) - (g_get_monotonic_time() - start));
        model_run_for(model, g_get_monotonic_time() - start - clock_now(model->clock));
        const GPollFD *ready = (GPollFD *)waits->data;
        for (unsigned i = connections->len; i-- > 0;)
            if (ready[WAIT_CONNECTIONS + i].revents &&
                !connection_read(g_ptr_array_index(connections, i)))
                g_ptr_array_remove_index(connections, i);
        int fd = ready[WAIT_LISTENER].revents ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (fd >= 0)
            g_ptr_array_add(connections, connection_new(&server, fd));
        if (ready[WAIT_INPUT].revents)
            open = read_commands(model, commands);
    }
}

static bool run(int argc, char **argv, GError **error)
{
    ModelOptions options = MODEL_DEFAULTS;
    gboolean with_hosts = false, with_lids = false;
    const GOptionEntry entries[] = {
        {"hosts", 0, 0, G_OPTION_ARG_NONE, &with_hosts, "Run Linux clients on the adapters", NULL},
        {"lids", 0, 0, G_OPTION_ARG_NONE, &with_lids, "Start with the file's LIDs", NULL},
        {"hop-time", 0, 0, G_OPTION_ARG_INT64, &options.hop_time, "For a link (1)", "MICROS"},
        {"agent-time", 0, 0, G_OPTION_ARG_INT64, &options.agent_time, "For an SMP (100)", "MICROS"},
        {"queue-depth", 0, 0, G_OPTION_ARG_INT, &options.queue_depth, "Of a switch (4)", "N"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("TOPOLOGY SOCKET");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (argc != 3)
        return error_set(error, ERR_INVALID, "name a topology file and a socket; see --help");
    options.lids_from_file = with_lids;

    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Model) model = model_load(clock, argv[1], &options, error);
    int listener = model ? listen_at(argv[2], error) : -1;
    if (listener < 0)
        return false;
    if (with_hosts)
        model_start_hosts(model);
    for (ModelPort *port = NULL; with_hosts && (port = model_next_port(model, port));)
        if (port->host)
            port->host->joins_all_hosts = true;
    prctl(PR_SET_TIMERSLACK, 1);
    serve(model, listener);
    unlink(argv[2]);
    return !model_first_breach(model) ||
           error_set(error, ERR_INVALID, "breach of %s", model_first_breach(model));
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (run(argc, argv, &error))
        return 0;
    g_printerr("model-fabric: %s\n", error->message);
    return 1;
}
