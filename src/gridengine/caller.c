#include "gridengine/caller.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "queue/places.h"

/* Long enough for a daemon to restart and read a very long queue. */
#define PATIENCE SECONDS(20)
#define FIRST_PAUSE MILLISECONDS(1)
#define LONGEST_PAUSE MILLISECONDS(250)

static bool folder_belongs_to(const char *socket, uid_t uid)
{
    g_autofree char *folder = g_path_get_dirname(socket);
    struct stat status;
    return lstat(folder, &status) == 0 && status.st_uid == uid;
}

static Client *connect_to_own(GError **error)
{
    g_autofree char *socket = place_of_socket(false);
    Client *client = folder_belongs_to(socket, geteuid()) ? client_connect(socket, NULL) : NULL;
    if (client)
        return client;
    g_autofree char *state = place_of_state(false);
    g_autofree char *signpost = place_of_signpost(state);
    g_autofree char *elsewhere = g_file_read_link(signpost, NULL);
    if (elsewhere && folder_belongs_to(elsewhere, geteuid()))
        return client_connect(elsewhere, error);
    error_set(error, ERR_NOT_FOUND, "nothing listens on %s", socket);
    return NULL;
}

static bool start_daemon(GError **error)
{
    g_autofree char *program = file_beside_program("tacet-execd");
    g_autofree char *complaint = NULL;
    char *argv[] = {program, "--detach", NULL};
    int status;
    if (!g_spawn_sync(NULL, argv, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &complaint,
                      &status, error))
        return false;
    /* One that was killed as it started has nothing to say, and the next may fare better. */
    return status == 0 || !*complaint || error_set(error, ERR_SYSTEM, "%s", g_strchomp(complaint));
}

/* A daemon that a job started would have that job's CPUs, and would die with it. */
Client *daemon_reach(bool start, GError **error)
{
    g_autofree char *socket = place_of_socket(true);
    bool system = folder_belongs_to(socket, 0), in_job = g_getenv(QUEUE_JOB_VARIABLE) != NULL;
    Micros deadline = g_get_monotonic_time() + (start ? PATIENCE : 0);
    for (Micros pause = FIRST_PAUSE;; pause = MIN(pause * 2, LONGEST_PAUSE)) {
        g_autoptr(GError) fault = NULL;
        Client *client = system ? client_connect(socket, &fault) : connect_to_own(&fault);
        if (client) {
            client_set_longest_command(client, LONGEST_REQUEST);
            return client;
        }
        if (g_get_monotonic_time() >= deadline) {
            error_set(error, ERR_NOT_FOUND, "unable to contact qmaster: %s is not running (%s)",
                      system ? "the system's tacet-execd" : "your tacet-execd", fault->message);
            return NULL;
        }
        if (!system && !in_job && !start_daemon(error))
            return NULL;
        g_usleep((gulong)pause);
    }
}

json_t *daemon_call(const char *const *head, char *const *tail, GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autoptr(Client) client = daemon_reach(true, error);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (; *head; head++)
        g_ptr_array_add(words, (void *)*head);
    for (; tail && *tail; tail++)
        g_ptr_array_add(words, *tail);
    json_auto_t *reply = client ? client_call(client, list_words(words), &fault) : NULL;
    if (fault)
        error_set(error, error_is(fault, ERR_LIMIT) ? ERR_LIMIT : ERR_CONFLICT, "%s",
                  fault->message);
    if (!reply || json_is_true(json_object_get(reply, "ok")))
        return json_incref(reply);
    error_set(error, ERR_DENIED, "%s", json_string_value(reply_member(reply, "error")));
    return NULL;
}

json_t *daemon_ask(const char *const *head, char *const *tail)
{
    g_autoptr(GError) error = NULL;
    json_t *reply = daemon_call(head, tail, &error);
    /* All but a submission can safely be asked again of the daemon that takes over. */
    if (error_is(error, ERR_CONFLICT)) {
        g_clear_error(&error);
        reply = daemon_call(head, tail, &error);
    }
    if (!reply)
        complain(0, "%s", error->message);
    return reply;
}

const char *reply_text(const json_t *reply)
{
    return json_string_value(json_object_get(reply, "text")) ?: "";
}

json_t *reply_member(const json_t *reply, const char *key)
{
    return json_object_get(json_object_get(reply, "result"), key);
}

Request *shown_request(const json_t *job)
{
    Request *request = request_new();
    request_decode(request, json_string_value(json_object_get(job, "request")) ?: "");
    return request;
}

size_t print_remarks(FILE *out, const char *prefix, const json_t *reply, const char *key)
{
    const json_t *remarks = reply_member(reply, key);
    for (size_t i = 0; i < json_array_size(remarks); i++)
        fprintf(out, "%s%s\n", prefix, json_string_value(json_array_get(remarks, i)));
    return json_array_size(remarks);
}
