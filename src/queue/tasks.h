/* The tasks that a job has left, as spans of neighbours in the same state. So an array costs the
 * same whatever its length. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { MOST_TASKS = 10000000, MOST_SCATTERED = 10000 };

typedef struct {
    unsigned first, last, step;
} TaskRange;
#define ALL_TASKS ((TaskRange){1, G_MAXINT, 1})
#define ONE_TASK(number) ((TaskRange){number, number, 1})

/* N, N-M or N-M:STEP; N:M is N-M too. */
bool task_range_parse(const char *text, TaskRange *range, GError **error);
bool task_range_has(TaskRange range, unsigned task);

/* Stored, so never renumbered. A task that neither waits nor runs is gone. */
enum {
    TASK_WAITING = 1,
    TASK_RUNNING = 2,
    TASK_HELD = 4,
    TASK_FAILED = 8,
    TASK_BLOCKED = 16, /* by a task of another array */
    TASK_RESTARTED = 32,
};

typedef struct {
    unsigned first, last, state;
} Span;

typedef struct {
    Span *spans; /* in order; freed with g_free */
    unsigned n_spans, step;
} Tasks;

Tasks tasks_new(TaskRange range, unsigned state);
/* False if a step would leave the job in more than about MOST_SCATTERED separate places. */
bool tasks_can_change(const Tasks *tasks, TaskRange which);
/* Returns the union of the states that the chosen tasks had. */
unsigned tasks_change(Tasks *tasks, TaskRange which, unsigned set, unsigned clear);
/* The union of all their states; and one task's, which is zero if it is gone. */
unsigned tasks_states(const Tasks *tasks);
unsigned tasks_state_of(const Tasks *tasks, unsigned task);
/* The first span that is free to start, or NULL. */
const Span *tasks_next(const Tasks *tasks);

/* The caller frees the text. */
char *tasks_encode(const Tasks *tasks);
Tasks tasks_decode(const char *text, unsigned step);
