/* One node's queue: its jobs, and the tasks that run.
 *
 * Whatever happens in one turn of the event loop changes the roster and the store together, and is
 * committed at one stroke. Only then is a caller answered or a shepherd started. If the commit
 * fails, the roster is read again from the store, exactly as after a crash. */
#pragma once

#include "base/log.h"
#include "control/command.h"
#include "queue/launcher.h"
#include "queue/roster.h"
#include "queue/store.h"

typedef struct {
    Room capacity;
    bool system; /* it serves every user */
    ShepherdSettings shepherds;
} QueueSettings;

typedef struct Queue Queue;

typedef struct {
    Queue *queue;
    StoredRun stored;
    char *berth;
    char *request; /* until it has been launched */
    bool adopted;
    int line; /* -1 until it has been launched, and once it has ended */
    guint watch;
} Run;

struct Queue {
    const QueueSettings *settings;
    Clock *clock;
    Log *log;
    Store *store;
    Roster *roster;
    Launcher launcher;
    char *accounting;
    Timer accounting_sync; /* running while that file has lines that are not on disk */
    int64_t last_id;
    GPtrArray *runs;     /* by berth, with NULL for a free one */
    GPtrArray *answers;  /* the replies that wait for the commit */
    GHashTable *waiters; /* for a job's id, the reply that waits for its end */
    GArray *watched;     /* ids whose waiters may be due an answer */
    guint turn;
    Timer retry; /* running while the store cannot be written */
    Callback *stop;
    void *stop_data;
};

/* Borrows its arguments. Adopts what an earlier daemon left running. */
Queue *queue_open(const QueueSettings *settings, Clock *clock, Log *log, GError **error);
/* Commits what is pending, and leaves every task running. */
void queue_close(Queue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Queue, queue_close)

/* Consumes the reply, and sends it once all changes so far are durable. */
void queue_answer(Queue *queue, Reply *reply);
/* Consumes the reply, and sends it when the job has gone or is in the error state. */
void queue_await(Queue *queue, int64_t id, Reply *reply);

/* Call after changing the entry's tasks. Frees an entry that has none left. */
void queue_save(Queue *queue, Entry *entry);
/* Gives berths to the tasks that can start. */
void queue_schedule(Queue *queue);
void queue_stop_run(Run *run, bool at_once);

Room queue_used(const Queue *queue);
/* The job's runs in the order of their tasks, or everyone's for NULL. The caller frees the list. */
GPtrArray *queue_runs_of(const Queue *queue, const Entry *entry);
