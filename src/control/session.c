#include "control/session.h"

#include <errno.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A pipe or terminal that polls as writable takes this much without blocking. Its descriptor is
 * shared with other programs, so we may not make it non-blocking. */
enum { SAFE_WRITE = 128 };
enum { MOST_WORDS = 200000, SMALL_BUFFERS = 4 * LONGEST_COMMAND };

struct Session {
    SessionSetup setup;
    GString *input, *output;
    size_t n_written, noted_bulk;
    Reply *awaited;
    bool wants_json, at_end_of_input;
    guint watch;
};

static gboolean on_writable(int fd, GIOCondition condition, void *data);

static void watch(Session *session, int fd, GIOCondition condition, GUnixFDSourceFunc ready)
{
    g_clear_handle_id(&session->watch, g_source_remove);
    session->watch = g_unix_fd_add(fd, condition, ready, session);
}

size_t session_bulk(const Session *session)
{
    size_t bytes = session->input->allocated_len + session->output->allocated_len;
    return bytes > SMALL_BUFFERS ? bytes : 0;
}

static void note_bulk(Session *session)
{
    if (session_bulk(session) > session->noted_bulk)
        session->setup.swelled(session->setup.data);
    session->noted_bulk = session_bulk(session);
}

static void append_result(Session *session, const Reply *reply)
{
    json_auto_t *envelope = reply->packed ? json_loads(reply->packed, 0, NULL) : NULL;
    char *text = json_dumps(envelope ? json_object_get(envelope, "result") : reply->result,
                            JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    g_string_append_printf(session->output, "%s\n", text);
    free(text);
}

static void deliver(void *data, const Reply *reply)
{
    Session *session = data;
    session->awaited = NULL;
    if (!session->setup.prompt) {
        g_autofree char *encoded = reply->packed ? NULL : reply_encode(reply);
        g_string_append_c(g_string_append(session->output, encoded ? encoded : reply->packed),
                          '\n');
    } else if (session->wants_json) {
        append_result(session, reply);
    } else {
        g_string_append_printf(session->output, "%s%s", reply->failed ? "Error: " : "",
                               reply->text->str);
    }
    if (reply->ends_session) {
        session->at_end_of_input = true;
        g_string_truncate(session->input, 0);
    } else if (session->setup.prompt) {
        g_string_append(session->output, session->setup.prompt);
    }
    note_bulk(session);
    watch(session, session->setup.out_fd, G_IO_OUT, on_writable);
}

/* Parsed, a short value takes some forty times its length. */
static size_t count_json_values(const char *line)
{
    size_t count = 0;
    for (bool quoted = false; *line; line += *line == '\\' && line[1] ? 2 : 1) {
        quoted ^= *line == '"';
        count += !quoted && strchr(",[{", *line);
    }
    return count;
}

static char **words_from_json(const char *line)
{
    json_auto_t *array = count_json_values(line) <= MOST_WORDS ? json_loads(line, 0, NULL) : NULL;
    g_auto(GStrv) words = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!(words[i] = g_strdup(json_string_value(json_array_get(array, i)))))
            return NULL;
    return json_is_array(array) ? g_steal_pointer(&words) : NULL;
}

static void run_line(Session *session, char *line)
{
    Reply *reply = session->awaited = reply_new(session->setup.may_change);
    reply->caller = session->setup.caller;
    reply->deliver = deliver;
    reply->data = session;
    session->wants_json = false;
    if (session->setup.prompt && !*g_strstrip(line)) {
        reply_send(reply);
        return;
    }
    g_auto(GStrv) words = NULL;
    if (!session->setup.prompt)
        words = words_from_json(line);
    else if (g_utf8_validate(line, -1, NULL) && g_shell_parse_argv(line, NULL, &words, NULL))
        session->wants_json = words_take(words, "--json");
    if (words)
        command_run(session->setup.table, words, reply);
    else
        reply_fail(reply, "cannot split that line into words, or there are over %d", MOST_WORDS);
}

static gboolean end(Session *session)
{
    session->setup.ended(session->setup.data, session);
    return G_SOURCE_REMOVE;
}

static gboolean on_readable(int fd, GIOCondition condition, void *data);

static bool is_too_long(const Session *session)
{
    return session->input->len > (session->setup.table->longest_command ?: LONGEST_COMMAND);
}

static gboolean take_next_line(Session *session)
{
    GString *input = session->input;
    const char *newline = memchr(input->str, '\n', input->len);
    if (!newline && (is_too_long(session) || (session->at_end_of_input && !input->len)))
        return end(session);
    if (!newline && !session->at_end_of_input) {
        watch(session, session->setup.in_fd, G_IO_IN, on_readable);
        return G_SOURCE_REMOVE;
    }
    size_t length = newline ? (size_t)(newline - input->str) + 1 : input->len;
    g_autofree char *line = g_strndup(input->str, length);
    session->input = g_string_new_len(input->str + length, (gssize)(input->len - length));
    g_string_free(input, TRUE);
    g_clear_handle_id(&session->watch, g_source_remove);
    run_line(session, line);
    return G_SOURCE_REMOVE;
}

static gboolean on_readable(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    Session *session = data;
    char chunk[LONGEST_COMMAND];
    ssize_t count = read(fd, chunk, sizeof chunk);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return G_SOURCE_CONTINUE;
    session->at_end_of_input = count <= 0;
    g_string_append_len(session->input, chunk, MAX(count, 0));
    note_bulk(session);
    if (count > 0 && !memchr(chunk, '\n', (size_t)count) && !is_too_long(session))
        return G_SOURCE_CONTINUE;
    return take_next_line(session);
}

static gboolean on_writable(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    Session *session = data;
    const char *rest = session->output->str + session->n_written;
    size_t length = session->output->len - session->n_written;
    bool is_socket = session->setup.in_fd == fd;
    ssize_t count = is_socket ? send(fd, rest, length, MSG_NOSIGNAL | MSG_DONTWAIT)
                              : write(fd, rest, MIN(length, SAFE_WRITE));
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? G_SOURCE_CONTINUE : end(session);
    session->n_written += (size_t)count;
    if (session->n_written < session->output->len)
        return G_SOURCE_CONTINUE;

    g_string_free(session->output, TRUE);
    session->output = g_string_new(NULL);
    session->n_written = session->noted_bulk = 0;
    return take_next_line(session);
}

Session *session_new(const SessionSetup *setup)
{
    Session *session = g_new(Session, 1);
    *session =
        (Session){*setup, .input = g_string_new(NULL), .output = g_string_new(setup->prompt)};
    watch(session, setup->out_fd, G_IO_OUT, on_writable);
    return session;
}

void session_free(Session *session)
{
    if (session->awaited)
        session->awaited->deliver = NULL;
    g_clear_handle_id(&session->watch, g_source_remove);
    g_string_free(session->input, TRUE);
    g_string_free(session->output, TRUE);
    g_free(session);
}

const SessionSetup *session_setup(const Session *session)
{
    return &session->setup;
}
