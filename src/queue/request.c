#include "queue/request.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum {
    LONGEST_NAME = 200,
    LONGEST_PUBLIC_PART = 1 << 20,
    MOST_VARIABLE_BYTES = 4 << 20,
    MOST_RESOURCES = 100,
};
enum { LOWEST_PRIORITY = -1023, HIGHEST_PRIORITY = 1024 };
#define LATEST_START ((int64_t)1 << 37)

typedef enum { FIELD_TEXT, FIELD_NUMBER, FIELD_LIST } FieldKind;

typedef struct {
    const char *key;
    size_t offset;
    FieldKind kind;
    RequestPart part; /* zero is public */
} Field;

#define KIND_OF(name)                                                                              \
    _Generic(((Request *)0)->name, char * : FIELD_TEXT, int64_t : FIELD_NUMBER, default : FIELD_LIST)
#define FIELD(name) .key = #name, .offset = offsetof(Request, name), .kind = KIND_OF(name)

/* The keys are part of the job store's format. */
static const Field fields[] = {
    {FIELD(name)},
    {FIELD(command)},
    {FIELD(binary)},
    {FIELD(no_shell)},
    {FIELD(shell)},
    {FIELD(folder)},
    {FIELD(input)},
    {FIELD(output)},
    {FIELD(errors)},
    {FIELD(merge)},
    {FIELD(umask)},
    {FIELD(home)},
    {FIELD(login_shell)},
    {FIELD(submit_folder)},
    {FIELD(project)},
    {FIELD(account)},
    {FIELD(parallel)},
    {FIELD(binding)},
    {FIELD(min_slots)},
    {FIELD(max_slots)},
    {FIELD(resources)},
    {FIELD(first_task)},
    {FIELD(last_task)},
    {FIELD(task_step)},
    {FIELD(max_running)},
    {FIELD(priority)},
    {FIELD(hold)},
    {FIELD(start_after)},
    {FIELD(now)},
    {FIELD(notify)},
    {FIELD(rerun)},
    {FIELD(sync)},
    {FIELD(holds)},
    {FIELD(task_holds)},
    {FIELD(id)},
    {FIELD(uid)},
    {FIELD(gid)},
    {FIELD(submitted)},
    {FIELD(owner)},
    {FIELD(group)},
    {FIELD(after)},
    {FIELD(after_tasks)},
    {FIELD(path), .part = PART_PRIVATE},
    {FIELD(script), .part = PART_SCRIPT},
    {FIELD(environment), .part = PART_PRIVATE},
    {0},
};

#define VALUE(type, request, field) G_STRUCT_MEMBER(type, request, (field)->offset)

Request *request_new(void)
{
    Request *request = g_new0(Request, 1);
    for (const Field *field = fields; field->key; field++)
        if (field->kind == FIELD_LIST)
            VALUE(GPtrArray *, request, field) = list_new();
    return request;
}

void request_free(Request *request)
{
    for (const Field *field = fields; field->key; field++) {
        if (field->kind == FIELD_LIST)
            g_ptr_array_unref(VALUE(GPtrArray *, request, field));
        else if (field->kind == FIELD_TEXT)
            g_free(VALUE(char *, request, field));
    }
    g_free(request);
}

static void append_line(GString *text, const char *key, const char *value)
{
    g_autofree char *escaped = g_strescape(value, "\"");
    g_string_append_c(g_string_append(text, key), '=');
    g_string_append_c(g_string_append(text, escaped), '\n');
}

char *request_encode(const Request *request, RequestPart parts)
{
    GString *text = g_string_new(NULL);
    for (const Field *field = fields; field->key; field++) {
        if (!(parts & (field->part ?: PART_PUBLIC)))
            continue;
        if (field->kind == FIELD_LIST) {
            const GPtrArray *list = VALUE(GPtrArray *, request, field);
            for (unsigned i = 0; i < list->len; i++)
                append_line(text, field->key, list->pdata[i]);
        } else if (field->kind == FIELD_TEXT && VALUE(char *, request, field)) {
            append_line(text, field->key, VALUE(char *, request, field));
        } else if (field->kind == FIELD_NUMBER && VALUE(int64_t, request, field)) {
            g_string_append_printf(text, "%s=%" PRId64 "\n", field->key,
                                   VALUE(int64_t, request, field));
        }
    }
    return g_string_free(text, FALSE);
}

static void decode_line(Request *request, char *line)
{
    const char *key = strsep(&line, "=");
    const Field *field = fields;
    while (field->key && strcmp(field->key, key) != 0)
        field++;
    if (!field->key || !line)
        return;
    if (field->kind == FIELD_NUMBER) {
        VALUE(int64_t, request, field) = g_ascii_strtoll(line, NULL, 10);
    } else if (field->kind == FIELD_LIST) {
        g_ptr_array_add(VALUE(GPtrArray *, request, field), g_strcompress(line));
    } else {
        g_free(VALUE(char *, request, field));
        VALUE(char *, request, field) = g_strcompress(line);
    }
}

void request_decode(Request *request, const char *text)
{
    g_autofree char *copy = g_strdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        decode_line(request, line);
}

TaskRange request_tasks(const Request *request)
{
    if (!request_is_array(request))
        return (TaskRange){1, 1, 1};
    return (TaskRange){(unsigned)request->first_task, (unsigned)request->last_task,
                       (unsigned)request->task_step};
}

static bool check_name(const char *what, const char *name, GError **error)
{
    if (!name)
        return true;
    if (!*name || strlen(name) > LONGEST_NAME)
        return error_set(error, ERR_INVALID, "the %s must be 1 to %d bytes long", what,
                         LONGEST_NAME);
    g_autofree char *printable = text_printable(name, -1);
    if (strcmp(name, printable) != 0 || strpbrk(name, NOT_IN_NAMES))
        return error_set(error, ERR_INVALID,
                         "\"%s\" is not a valid %s (cannot hold a blank, a control character or "
                         "any of%s)",
                         printable, what, NOT_IN_NAMES);
    return true;
}

static bool check_number(const char *what, int64_t value, int64_t min, int64_t max, GError **error)
{
    return (value >= min && value <= max) ||
           error_set(error, ERR_INVALID, "%s must be from %" PRId64 " to %" PRId64, what, min, max);
}

static bool check_array(const Request *r, GError **error)
{
    return check_number("the first task", r->first_task, 1, G_MAXINT, error) &&
           check_number("the last task", r->last_task, r->first_task, G_MAXINT, error) &&
           check_number("the step", r->task_step, 1, G_MAXINT, error) &&
           check_number("the number of tasks", (r->last_task - r->first_task) / r->task_step + 1, 1,
                        MOST_TASKS, error);
}

static bool check_size(const char *what, size_t size, int most, const char *unit, GError **error)
{
    return size <= (size_t)most ||
           error_set(error, ERR_LIMIT, "the limit for %s is %d%s", what, most, unit);
}

bool request_check_resources(size_t count, GError **error)
{
    return check_size("a job's resources", count, MOST_RESOURCES, "", error);
}

/* As exec counts it. */
size_t variable_size(const char *item)
{
    return strlen(item) + 1 + sizeof item;
}

bool request_check_variables(size_t bytes, GError **error)
{
    return check_size("a job's variables", bytes, MOST_VARIABLE_BYTES, " bytes", error);
}

static bool check_sizes(const Request *r, GError **error)
{
    for (const Field *field = fields; field->key; field++)
        if (field->kind == FIELD_TEXT && !field->part &&
            !check_size(field->key, strlen(VALUE(char *, r, field) ?: ""), PATH_MAX - 1, " bytes",
                        error))
            return false;
    size_t variable_bytes = strlen(r->path ?: "");
    for (unsigned i = 0; i < r->environment->len; i++)
        variable_bytes += variable_size(r->environment->pdata[i]);
    g_autofree char *text = request_encode(r, PART_PUBLIC);
    return request_check_resources(r->resources->len, error) &&
           request_check_variables(variable_bytes, error) &&
           check_size("a script", strlen(r->script ?: ""), LONGEST_SCRIPT, " bytes", error) &&
           check_size("a job's options and arguments", strlen(text), LONGEST_PUBLIC_PART, " bytes",
                      error);
}

bool request_check(const Request *r, GError **error)
{
    if (!r->name || !r->command->len || !r->home || !r->submit_folder)
        return error_set(error, ERR_INVALID, "the request lacks a name, a command or a folder");
    if (r->task_holds->len && !request_is_array(r))
        return error_set(error, ERR_INVALID, "-hold_jid_ad is for array jobs; add -t");
    return check_sizes(r, error) && check_name("job name", r->name, error) &&
           check_name("project", r->project, error) && check_name("account", r->account, error) &&
           check_number("the priority", r->priority, LOWEST_PRIORITY, HIGHEST_PRIORITY, error) &&
           check_number("the slots", r->min_slots, 1, MOST_SLOTS, error) &&
           check_number("the slots", r->max_slots, r->min_slots, MOST_SLOTS, error) &&
           check_number("-tc", r->max_running, 0, G_MAXINT, error) &&
           check_number("the start time", r->start_after, 0, LATEST_START, error) &&
           (!request_is_array(r) || check_array(r, error));
}
