/* A job as it was asked for. Its text form, a "key=value" line for each field, is what travels to
 * the daemon and what is stored. Values may hold any byte but NUL. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "queue/lists.h"
#include "queue/tasks.h"

#define QUEUE_NAME "all.q"
#define QUEUE_CELL "default"
enum {
    LONGEST_SCRIPT = 4 << 20,
    LONGEST_REQUEST = 24 << 20,
    MOST_ALTERATIONS = 1000, /* in one call; qalter makes as many as it needs */
    MOST_SLOTS = 9999999,
    MOST_SELECTORS = 100000, /* ids, names and patterns, in a command or a list of holds */
};

/* Zero, NULL or empty is the default of every field. Lists hold strings. */
typedef struct {
    char *name;
    GPtrArray *command; /* the script's path or the program, then the arguments */
    int64_t binary, no_shell;
    char *shell, *folder, *input, *output, *errors;
    int64_t merge, umask;
    char *home, *path, *login_shell, *submit_folder; /* the submitter's */

    char *project, *account, *parallel, *binding;
    int64_t min_slots, max_slots;
    GPtrArray *resources; /* NAME=VALUE */
    int64_t first_task, last_task, task_step, max_running;
    int64_t priority, hold, start_after, now, notify, rerun, sync;
    GPtrArray *holds, *task_holds; /* ids, names and patterns */

    /* The daemon sets these, whatever the caller sent. */
    int64_t id, uid, gid, submitted;
    char *owner, *group;
    GPtrArray *after, *after_tasks; /* the ids that the holds stood for */

    /* For the owner's eyes alone. */
    char *script;
    GPtrArray *environment; /* NAME=VALUE */
} Request;

typedef enum { PART_PUBLIC = 1, PART_PRIVATE = 2, PART_SCRIPT = 4, PART_ALL = 7 } RequestPart;

Request *request_new(void);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/* The caller frees the text. Decoding adds to the request, and skips keys that it does not know. */
char *request_encode(const Request *request, RequestPart parts);
void request_decode(Request *request, const char *text);

/* Whether a request has room for so many; each variable takes variable_size bytes. */
bool request_check_resources(size_t count, GError **error);
bool request_check_variables(size_t bytes, GError **error);
size_t variable_size(const char *item);

/* Whether it makes sense on any machine, and is within every limit. */
bool request_check(const Request *request, GError **error);

static inline bool request_is_array(const Request *request)
{
    return request->first_task != 0;
}

/* A plain job has the one task 1. */
TaskRange request_tasks(const Request *request);

/* The bytes that would break a path, a pattern or the accounting file. */
#define NOT_IN_NAMES " /:@\\*?"
