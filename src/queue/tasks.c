#include "queue/tasks.h"

#include <string.h>

#include "base/error.h"

bool task_range_parse(const char *text, TaskRange *range, GError **error)
{
    g_auto(GStrv) parts = g_strsplit_set(text, "-:", 3);
    guint64 numbers[] = {0, 0, 1};
    bool valid = parts[0] != NULL;
    for (int i = 0; valid && parts[i]; i++)
        valid = g_ascii_string_to_unsigned(parts[i], 10, 1, G_MAXINT, &numbers[i], NULL);
    *range = (TaskRange){(unsigned)numbers[0], (unsigned)(numbers[1] ?: numbers[0]),
                         (unsigned)numbers[2]};
    return (valid && range->first <= range->last) ||
           error_set(error, ERR_INVALID, "\"%s\" is not a range of tasks from 1 up, as in 1-10:2",
                     text);
}

bool task_range_has(TaskRange range, unsigned task)
{
    return task >= range.first && task <= range.last && (task - range.first) % range.step == 0;
}

static unsigned last_on_grid(unsigned first, unsigned limit, unsigned step)
{
    return first + (limit - first) / step * step;
}

Tasks tasks_new(TaskRange range, unsigned state)
{
    Span all = {range.first, last_on_grid(range.first, range.last, range.step), state};
    return (Tasks){g_memdup2(&all, sizeof all), 1, range.step};
}

static void append(GArray *spans, Span span, unsigned step)
{
    Span *previous = spans->len ? &g_array_index(spans, Span, spans->len - 1) : NULL;
    if (previous && previous->state == span.state && previous->last + step == span.first)
        previous->last = span.last;
    else if (span.state & (TASK_WAITING | TASK_RUNNING))
        g_array_append_val(spans, span);
}

static Tasks take_spans(GArray *spans, unsigned step)
{
    Tasks tasks = {g_memdup2(spans->data, spans->len * sizeof(Span)), spans->len, step};
    g_array_unref(spans);
    return tasks;
}

/* How far from task on every number is in the range, or every number out of it. */
static unsigned end_of_sameness(TaskRange which, unsigned task)
{
    if (task < which.first)
        return which.first - 1;
    if (task > which.last)
        return G_MAXINT;
    return which.step == 1 ? which.last : task;
}

unsigned tasks_change(Tasks *tasks, TaskRange which, unsigned set, unsigned clear)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));
    unsigned found = 0, step = tasks->step;
    for (unsigned i = 0; i < tasks->n_spans; i++) {
        Span span = tasks->spans[i];
        for (unsigned task = span.first, last; task <= span.last; task = last + step) {
            bool chosen = task_range_has(which, task);
            last = last_on_grid(task, MIN(span.last, end_of_sameness(which, task)), step);
            found |= chosen ? span.state : 0;
            append(spans, (Span){task, last, chosen ? (span.state & ~clear) | set : span.state},
                   step);
        }
    }
    g_free(tasks->spans);
    *tasks = take_spans(spans, step);
    return found;
}

const Span *tasks_next(const Tasks *tasks)
{
    for (unsigned i = 0; i < tasks->n_spans; i++)
        if ((tasks->spans[i].state & ~(unsigned)TASK_RESTARTED) == TASK_WAITING)
            return &tasks->spans[i];
    return NULL;
}

char *tasks_encode(const Tasks *tasks)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < tasks->n_spans; i++)
        g_string_append_printf(text, " %u %u %u", tasks->spans[i].first, tasks->spans[i].last,
                               tasks->spans[i].state);
    return g_string_free(text, FALSE);
}

Tasks tasks_decode(const char *text, unsigned step)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));
    for (char *rest = (char *)text; *rest == ' ' && g_ascii_isdigit(rest[1]);) {
        Span span;
        span.first = (unsigned)strtoul(rest, &rest, 10);
        span.last = (unsigned)strtoul(rest, &rest, 10);
        span.state = (unsigned)strtoul(rest, &rest, 10);
        append(spans, span, step);
    }
    return take_spans(spans, step);
}
