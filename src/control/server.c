#include "control/server.h"

#include <errno.h>
#include <glib-unix.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "control/client.h"
#include "control/session.h"

enum { OUT_OF_DESCRIPTORS_PAUSE_MS = 200, MOST_BULK = 256 << 20 };
#define NOBODY_KNOWN ((struct ucred){0, (uid_t)-1, (gid_t)-1})

struct Server {
    const CommandTable *table;
    const char *prompt;
    char *path;   /* of a Unix socket */
    int listener; /* -1 for the standard streams */
    guint watch, shedder;
    GQueue sessions; /* the oldest first */
};

static void end_session(void *data, Session *session)
{
    Server *server = data;
    int fd = session_setup(session)->in_fd;
    g_queue_remove(&server->sessions, session);
    session_free(session);
    if (server->listener >= 0)
        close(fd);
}

/* A caller in good faith is done in a moment, so the oldest go first. The last may have any size.
 */
static gboolean shed_bulk(void *data)
{
    Server *server = data;
    size_t total = 0;
    for (GList *link = server->sessions.tail, *older; link; link = older) {
        older = link->prev;
        size_t bulk = session_bulk(link->data);
        if (bulk && total && total + bulk > MOST_BULK)
            end_session(server, link->data);
        else
            total += bulk;
    }
    server->shedder = 0;
    return G_SOURCE_REMOVE;
}

static void on_swelled(void *data)
{
    Server *server = data;
    if (!server->shedder)
        server->shedder = g_idle_add_full(G_PRIORITY_HIGH, shed_bulk, server, NULL);
}

static void add_session(Server *server, int in_fd, int out_fd, bool may_change, struct ucred caller)
{
    SessionSetup setup = {server->table, in_fd,      out_fd, may_change, server->prompt,
                          end_session,   on_swelled, server, caller};
    g_queue_push_tail(&server->sessions, session_new(&setup));
}

/* The oldest reader goes, so that no user can lock the administrator out. */
static void make_room(Server *server)
{
    GList *oldest = server->sessions.head;
    while (oldest->next && session_setup(oldest->data)->may_change)
        oldest = oldest->next;
    end_session(server, oldest->data);
}

static void add_caller(Server *server, int fd)
{
    struct ucred caller = NOBODY_KNOWN;
    socklen_t size = sizeof caller;
    bool known = server->path && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &size) == 0;
    add_session(server, fd, fd, known && (caller.uid == 0 || caller.uid == geteuid()), caller);
}

static gboolean watch_listener(void *data);

static gboolean on_caller(int listener, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    Server *server = data;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        server->watch = g_timeout_add(OUT_OF_DESCRIPTORS_PAUSE_MS, watch_listener, server);
        return G_SOURCE_REMOVE;
    }
    if (fd >= 0)
        add_caller(server, fd);
    if (server->sessions.length > (server->table->most_sessions ?: MOST_SESSIONS))
        make_room(server);
    return G_SOURCE_CONTINUE;
}

static gboolean watch_listener(void *data)
{
    Server *server = data;
    server->watch = g_unix_fd_add(server->listener, G_IO_IN, on_caller, server);
    return G_SOURCE_REMOVE;
}

static Server *server_new(const CommandTable *table, const char *prompt)
{
    Server *server = g_new(Server, 1);
    *server = (Server){.table = table, .prompt = prompt, .listener = -1};
    return server;
}

static bool listen_at(Server *server, const void *address, socklen_t size)
{
    int family = ((const struct sockaddr *)address)->sa_family, yes = 1;
    server->listener = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->listener < 0 ||
        setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) < 0 ||
        bind(server->listener, address, size) < 0 || listen(server->listener, MOST_SESSIONS) < 0)
        return false;
    watch_listener(server);
    return true;
}

Server *server_on_unix_socket(const CommandTable *table, const char *path, GError **error)
{
    struct sockaddr_un address;
    if (!unix_address(path, &address, error))
        return NULL;
    g_autoptr(Client) other = client_connect(path, NULL);
    if (other) {
        error_set(error, ERR_CONFLICT, "another daemon answers on %s", path);
        return NULL;
    }
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(Server) server = server_new(table, NULL);
    unlink(path);
    if (g_mkdir_with_parents(folder, 0755) < 0 || !listen_at(server, &address, sizeof address) ||
        chmod(path, 0666) < 0) {
        error_set_errno(error, errno, "cannot listen on %s", path);
        return NULL;
    }
    server->path = g_strdup(path);
    return g_steal_pointer(&server);
}

Server *server_on_loopback(const CommandTable *table, unsigned port, const char *prompt,
                           GError **error)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    g_autoptr(Server) server = server_new(table, prompt);
    if (listen_at(server, &address, sizeof address))
        return g_steal_pointer(&server);
    error_set_errno(error, errno, "cannot listen on 127.0.0.1:%u", port);
    return NULL;
}

Server *server_on_standard_streams(const CommandTable *table, const char *prompt)
{
    Server *server = server_new(table, prompt);
    add_session(server, STDIN_FILENO, STDOUT_FILENO, true, NOBODY_KNOWN);
    return server;
}

void server_free(Server *server)
{
    while (server->sessions.head)
        end_session(server, server->sessions.head->data);
    g_clear_handle_id(&server->watch, g_source_remove);
    g_clear_handle_id(&server->shedder, g_source_remove);
    if (server->path)
        unlink(server->path);
    if (server->listener >= 0)
        close(server->listener);
    g_free(server->path);
    g_free(server);
}
