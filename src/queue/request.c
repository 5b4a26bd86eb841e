#include "queue/request.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum { LONGEST_NAME = 200, LOWEST_PRIORITY = -1023, HIGHEST_PRIORITY = 1024 };
#define LATEST_START ((int64_t)1 << 37)

typedef enum { FIELD_TEXT, FIELD_NUMBER, FIELD_LIST } FieldKind;

typedef struct {
    const char *key;
    size_t offset;
    FieldKind kind;
    bool is_private;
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
    {FIELD(path), .is_private = true},
    {FIELD(script), .is_private = true},
    {FIELD(environment), .is_private = true},
    {0},
};

#define VALUE(type, request, field) G_STRUCT_MEMBER(type, request, (field)->offset)

void text_replace(char **field, const char *text)
{
    char *copy = g_strdup(text);
    g_free(*field);
    *field = copy;
}

char *list_join(const GPtrArray *list, const char *separator)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < list->len; i++)
        g_string_append(g_string_append(text, i ? separator : ""), list->pdata[i]);
    return g_string_free(text, FALSE);
}

Request *request_new(void)
{
    Request *request = g_new0(Request, 1);
    for (const Field *field = fields; field->key; field++)
        if (field->kind == FIELD_LIST)
            VALUE(GPtrArray *, request, field) = g_ptr_array_new_with_free_func(g_free);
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
        if (!(parts & (field->is_private ? PART_PRIVATE : PART_PUBLIC)))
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

bool request_check(const Request *r, GError **error)
{
    if (!r->name || !r->command->len || !r->home || !r->submit_folder)
        return error_set(error, ERR_INVALID, "the request lacks a name, a command or a folder");
    if (r->task_holds->len && !request_is_array(r))
        return error_set(error, ERR_INVALID, "-hold_jid_ad is for array jobs; add -t");
    return check_name("job name", r->name, error) && check_name("project", r->project, error) &&
           check_name("account", r->account, error) &&
           check_number("the priority", r->priority, LOWEST_PRIORITY, HIGHEST_PRIORITY, error) &&
           check_number("the slots", r->min_slots, 1, MOST_SLOTS, error) &&
           check_number("the slots", r->max_slots, r->min_slots, MOST_SLOTS, error) &&
           check_number("-tc", r->max_running, 0, G_MAXINT, error) &&
           check_number("the start time", r->start_after, 0, LATEST_START, error) &&
           (!request_is_array(r) || check_array(r, error));
}
