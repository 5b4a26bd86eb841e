#include "http/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib-unix.h>
#include <microhttpd.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/budget.h"
#include "base/error.h"
#include "base/text.h"

enum { IDLE_SECONDS = 15, PIECE_BYTES = 32 << 10, SOCKET_BUFFER_BYTES = 128 << 10 };
/* A slow reader must not keep an old view's memory for ever. */
#define LONGEST_ANSWER SECONDS(120)
/* However many ask, the loop spends at most one part in this many on views. */
enum { LOOP_PARTS = 20 };

struct HttpServer {
    HttpSite site;
    struct MHD_Daemon *daemon;
    int doorbell;
    guint watch;

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t answered;
    const HttpRoute *asked;
    void *view;
    Micros next_view_at;
    GPtrArray *used_views;
    bool is_closing;
};

typedef struct {
    HttpCall call;
    HttpServer *server;
    const HttpRoute *route;
    Micros deadline;
    size_t n_sent; /* of the body as it stands */
    bool has_more;
} Answer;

static gboolean on_doorbell(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    HttpServer *server = data;
    eventfd_t rings;
    eventfd_read(fd, &rings);
    /* Never wait for a thread that runs at a lower priority: try at the next turn. */
    if (pthread_mutex_trylock(&server->lock) != 0) {
        eventfd_write(fd, 1);
        return G_SOURCE_CONTINUE;
    }
    g_ptr_array_set_size(server->used_views, 0);
    if (server->asked) {
        Micros before = thread_cpu_time();
        server->view = server->site.take_view(server->site.target, g_steal_pointer(&server->asked));
        server->next_view_at = g_get_monotonic_time() + (thread_cpu_time() - before) * LOOP_PARTS;
    }
    pthread_mutex_unlock(&server->lock);
    pthread_cond_signal(&server->answered);
    return G_SOURCE_CONTINUE;
}

/* NULL if the server is closing. */
static void *ask_for_view(HttpServer *server, const HttpRoute *route)
{
    Micros early = server->next_view_at - g_get_monotonic_time();
    if (early > 0)
        g_usleep((gulong)early);
    pthread_mutex_lock(&server->lock);
    server->asked = route;
    pthread_mutex_unlock(&server->lock);
    eventfd_write(server->doorbell, 1);

    pthread_mutex_lock(&server->lock);
    while (server->asked && !server->is_closing)
        pthread_cond_wait(&server->answered, &server->lock);
    void *view = g_steal_pointer(&server->view);
    pthread_mutex_unlock(&server->lock);
    return view;
}

static void answer_free(void *data)
{
    g_autofree Answer *answer = data;
    HttpServer *server = answer->server;
    if (answer->call.state)
        answer->call.free_state(answer->call.state);
    g_string_free(answer->call.body, TRUE);
    pthread_mutex_lock(&server->lock);
    g_ptr_array_add(server->used_views, answer->call.view);
    pthread_mutex_unlock(&server->lock);
    eventfd_write(server->doorbell, 1);
}

static void write_piece(Answer *answer)
{
    g_string_truncate(answer->call.body, 0);
    answer->n_sent = 0;
    for (; answer->has_more && answer->call.body->len < PIECE_BYTES; answer->call.step++)
        answer->has_more = answer->route->write(&answer->call);
}

static ssize_t read_answer(void *data, uint64_t position G_GNUC_UNUSED, char *buffer, size_t room)
{
    Answer *answer = data;
    const GString *body = answer->call.body;
    if (g_get_monotonic_time() > answer->deadline)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (answer->n_sent == body->len)
        write_piece(answer);
    size_t count = MIN(room, body->len - answer->n_sent);
    memcpy(buffer, body->str + answer->n_sent, count);
    answer->n_sent += count;
    return count ? (ssize_t)count : MHD_CONTENT_READER_END_OF_STREAM;
}

/* Consumes response. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               struct MHD_Response *response)
{
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy",
                            "default-src 'none'; script-src 'self'; style-src 'self'; "
                            "connect-src 'self'; img-src data:");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return respond(
        connection, status, TYPE_TEXT,
        MHD_create_response_from_buffer(strlen(why), (void *)why, MHD_RESPMEM_PERSISTENT));
}

static enum MHD_Result serve(HttpServer *server, const HttpRoute *route,
                             struct MHD_Connection *connection)
{
    void *view = ask_for_view(server, route);
    if (!view)
        return MHD_NO;
    Answer *answer = g_new(Answer, 1);
    *answer = (Answer){{view, g_string_new(NULL), .status = MHD_HTTP_OK, .connection = connection},
                       server,
                       route,
                       g_get_monotonic_time() + LONGEST_ANSWER,
                       .has_more = true};
    write_piece(answer);
    uint64_t size = answer->has_more ? MHD_SIZE_UNKNOWN : answer->call.body->len;
    return respond(
        connection, answer->call.status, route->type,
        MHD_create_response_from_callback(size, PIECE_BYTES, read_answer, answer, answer_free));
}

/* The first call brings the headers. Answering then would close the connection afterwards. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version G_GNUC_UNUSED,
                                  const char *upload G_GNUC_UNUSED,
                                  size_t *upload_size, // NOLINT(readability-non-const-parameter)
                                  void **has_begun)
{
    HttpServer *server = data;
    thread_step_back();
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "This server is read-only.\n");
    if (*upload_size)
        return MHD_NO;
    if (!*has_begun) {
        *has_begun = server;
        return MHD_YES;
    }
    for (const HttpRoute *route = server->site.routes; route->path; route++)
        if (strcmp(route->path, path) == 0)
            return serve(server, route, connection);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such page; try / or /metrics.\n");
}

bool http_parse_address(const char *text, struct sockaddr_storage *address, GError **error)
{
    const char *colon = strrchr(text, ':');
    bool is_6 = colon && *text == '[' && colon[-1] == ']';
    g_autofree char *host = g_strndup(text + is_6, colon ? (size_t)(colon - text - 2L * is_6) : 0);
    const char *dotted = !colon || g_ascii_strcasecmp(host, "localhost") == 0 ? "127.0.0.1"
                         : !*host || strcmp(host, "*") == 0                   ? "0.0.0.0"
                                                                              : host;
    guint64 port = 0;
    bool has_port =
        g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 1, UINT16_MAX, &port, NULL);
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = four.sin_port};
    if (has_port && is_6 && inet_pton(AF_INET6, host, &six.sin6_addr) == 1)
        return memcpy(address, &six, sizeof six) != NULL;
    if (has_port && !is_6 && inet_pton(AF_INET, dotted, &four.sin_addr) == 1)
        return memcpy(address, &four, sizeof four) != NULL;
    return error_set(error, ERR_INVALID,
                     "expected a port, or a numeric address and a port, as in 9683, 0.0.0.0:9683 "
                     "or [::1]:9683");
}

/* A small send buffer keeps us from writing megabytes for a client that reads nothing. */
static int listen_at(const char *text, GError **error)
{
    struct sockaddr_storage address = {0};
    if (!http_parse_address(text, &address, error))
        return -1;
    int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, HTTP_MOST_CLIENTS) == 0)
        return fd;
    error_set_errno(error, errno, "cannot serve HTTP on %s", text);
    if (fd >= 0)
        close(fd);
    return -1;
}

HttpServer *http_server_new(const char *address, const HttpSite *site, Log *log, GError **error)
{
    int listener = listen_at(address, error);
    if (listener < 0)
        return NULL;
    HttpServer *server = g_new(HttpServer, 1);
    *server = (HttpServer){*site, .doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                           .lock = PTHREAD_MUTEX_INITIALIZER, .answered = PTHREAD_COND_INITIALIZER,
                           .used_views = g_ptr_array_new_with_free_func(site->free_view)};
    server->watch = g_unix_fd_add(server->doorbell, G_IO_IN, on_doorbell, server);
    json_object_seed(0); /* Jansson's first use must not race */
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                      on_request, server, MHD_OPTION_LISTEN_SOCKET, listener,
                                      MHD_OPTION_CONNECTION_LIMIT, HTTP_MOST_CLIENTS,
                                      MHD_OPTION_PER_IP_CONNECTION_LIMIT, HTTP_MOST_CLIENTS / 2,
                                      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (server->doorbell < 0 || !server->daemon) {
        error_set_errno(error, errno, "cannot start the web server");
        http_server_free(server);
        return NULL;
    }
    log_line(log, LEVEL_INFO, "Serving http://%s%s/",
             strchr(address, ':') ? "" : "127.0.0.1:", address);
    return server;
}

void http_server_free(HttpServer *server)
{
    pthread_mutex_lock(&server->lock);
    server->is_closing = true;
    pthread_mutex_unlock(&server->lock);
    pthread_cond_signal(&server->answered);
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    g_source_remove(server->watch);
    close(server->doorbell);
    g_ptr_array_unref(server->used_views);
    g_free(server);
}

const char *http_argument(const HttpCall *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_GET_ARGUMENT_KIND, name);
}

/* Markup is escaped too, in case the text is ever pasted into a page. */
static int append_json(const char *text, size_t length, void *body)
{
    for (const char *at = text; at < text + length; at++) {
        if (*at == '<')
            g_string_append(body, "\\u003c");
        else
            g_string_append_c((GString *)body, *at);
    }
    return 0;
}

bool http_write_json(HttpCall *call, json_t *value)
{
    json_dump_callback(value, append_json, call->body,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    json_decref(value);
    return false;
}

bool http_fail(HttpCall *call, unsigned status, const char *cause)
{
    g_autofree char *printable = text_printable(cause, -1);
    call->status = status;
    return http_write_json(call, json_pack("{s:s}", "error", printable));
}

bool http_write_verdict(HttpCall *call, const char *ailment)
{
    g_string_append_printf(call->body, "%s\n", ailment ?: "ok");
    call->status = ailment ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
    return false;
}

void http_open_list(HttpCall *call, json_t *head, const char *key)
{
    if (head) {
        http_write_json(call, head);
        g_string_truncate(call->body, call->body->len - 1);
    }
    g_string_append_printf(call->body, "%s,\"%s\":[", head ? "" : "]", key);
    call->list_has_items = false;
}

void http_begin_item(HttpCall *call)
{
    if (call->list_has_items)
        g_string_append_c(call->body, ',');
    call->list_has_items = true;
}

bool http_close_list(HttpCall *call)
{
    g_string_append(call->body, "]}");
    return false;
}
