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

/* Whether which takes some of a job's neighbouring tasks and leaves others. */
static bool alternates(const Tasks *tasks, TaskRange which)
{
    return tasks->step % which.step != 0;
}

/* How far from task on the job's tasks are all in the range, or all out of it. */
static unsigned end_of_sameness(const Tasks *tasks, TaskRange which, unsigned task)
{
    if (task < which.first)
        return which.first - 1;
    if (task > which.last)
        return G_MAXINT;
    if (!alternates(tasks, which))
        return which.last;
    return task_range_has(which, task)
               ? task
               : last_on_grid(which.first, task, which.step) + which.step - 1;
}

bool tasks_can_change(const Tasks *tasks, TaskRange which)
{
    unsigned first = tasks->n_spans ? MAX(which.first, tasks->spans[0].first) : 1;
    unsigned last = tasks->n_spans ? MIN(which.last, tasks->spans[tasks->n_spans - 1].last) : 0;
    return !alternates(tasks, which) || last <= first ||
           tasks->n_spans / 2 + (last - first) / MAX(which.step, tasks->step) < MOST_SCATTERED;
}

unsigned tasks_change(Tasks *tasks, TaskRange which, unsigned set, unsigned clear)
{
    GArray *spans = g_array_sized_new(FALSE, FALSE, sizeof(Span), tasks->n_spans + 2);
    unsigned found = 0, step = tasks->step;
    for (unsigned i = 0; i < tasks->n_spans; i++) {
        Span span = tasks->spans[i];
        for (unsigned task = span.first, last; task <= span.last; task = last + step) {
            bool chosen = task_range_has(which, task);
            last = last_on_grid(task, MIN(span.last, end_of_sameness(tasks, which, task)), step);
            found |= chosen ? span.state : 0;
            append(spans, (Span){task, last, chosen ? (span.state & ~clear) | set : span.state},
                   step);
        }
    }
    g_free(tasks->spans);
    *tasks = take_spans(spans, step);
    return found;
}

unsigned tasks_states(const Tasks *tasks)
{
    unsigned states = 0;
    for (unsigned i = 0; i < tasks->n_spans; i++)
        states |= tasks->spans[i].state;
    return states;
}

unsigned tasks_state_of(const Tasks *tasks, unsigned task)
{
    for (unsigned i = 0; i < tasks->n_spans; i++) {
        Span span = tasks->spans[i];
        if (task_range_has((TaskRange){span.first, span.last, tasks->step}, task))
            return span.state;
    }
    return 0;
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
