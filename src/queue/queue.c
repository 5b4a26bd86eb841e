#include "queue/queue.h"

#include <errno.h>
#include <glib-unix.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "queue/accounting.h"
#include "queue/places.h"

#define RETRY_DELAY SECONDS(3)
#define REQUEUE_DELAY SECONDS(1)
#define ACCOUNTING_SYNC_DELAY SECONDS(1)
enum { BACKFILL_DEPTH = 1000, EXIT_LOST = 137 };

static gboolean end_turn(void *data);

static void request_turn(void *data)
{
    Queue *queue = data;
    if (!queue->turn)
        queue->turn = g_idle_add_full(G_PRIORITY_DEFAULT, end_turn, queue, NULL);
}

static void run_free(void *data)
{
    Run *run = data;
    if (!run)
        return;
    g_clear_handle_id(&run->watch, g_source_remove);
    if (run->line >= 0)
        close(run->line);
    g_free(run->berth);
    g_free(run->request);
    g_free(run);
}

static char *berth_path(const Queue *queue, unsigned berth)
{
    return g_strdup_printf("%s/private/%u", queue->settings->shepherds.state, berth);
}

static Run *add_run(Queue *queue, Entry *entry, const StoredRun *stored)
{
    Run *run = g_new(Run, 1);
    *run = (Run){queue, *stored, berth_path(queue, stored->berth), .line = -1};
    if (stored->berth >= queue->runs->len)
        g_ptr_array_set_size(queue->runs, (int)stored->berth + 1);
    queue->runs->pdata[stored->berth] = run;
    entry->n_running++;
    return run;
}

static gboolean on_hang_up(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
    Run *run = data;
    close(fd);
    run->line = -1;
    run->watch = 0;
    request_turn(run->queue);
    return G_SOURCE_REMOVE;
}

static void listen_to(Run *run)
{
    run->line = berth_listen(run->berth);
    if (run->line >= 0)
        run->watch = g_unix_fd_add(run->line, G_IO_HUP, on_hang_up, run);
    else
        request_turn(run->queue);
}

/* Unless the line is being listened to, a task that ran would be taken for one that never did. */
static void launch(Run *run)
{
    const StoredRun *stored = &run->stored;
    Entry *entry = roster_find(run->queue->roster, stored->job);
    unsigned state = tasks_state_of(&entry->tasks, stored->task);
    Assignment assignment = {stored->serial, stored->task, stored->holding.room.slots,
                             state & TASK_RESTARTED};
    BerthEnds ends;
    bool opened = berth_open_ends(run->berth, &ends);
    listen_to(run);
    if (opened && run->line >= 0 && !stored->deleted)
        launcher_start(&run->queue->launcher, &assignment, &ends, run->request);
    berth_close_ends(&ends);
    g_clear_pointer(&run->request, g_free);
}

void queue_stop_run(Run *run, bool at_once)
{
    /* Not after the commit: this may be the very task that has filled the disk. */
    berth_order(run->berth, at_once || run->stored.deleted ? ORDER_KILL : ORDER_STOP);
    run->stored.deleted = true;
    store_set_run(run->queue->store, &run->stored);
}

void queue_save(Queue *queue, Entry *entry)
{
    if (entry->tasks.n_spans)
        store_set_tasks(queue->store, entry->id, &entry->tasks, entry->fault);
    else
        store_remove_job(queue->store, entry->id);
    if (entry->sync)
        g_array_append_val(queue->watched, entry->id);
    roster_refresh(entry);
}

static bool start_task(Queue *queue, Entry *entry, Holding holding)
{
    StoredRun stored = {.task = tasks_next(&entry->tasks)->first,
                        .job = entry->id,
                        .started = time(NULL),
                        .holding = holding,
                        .this_boot = true};
    if (!g_ptr_array_find(queue->runs, NULL, &stored.berth))
        stored.berth = queue->runs->len;
    g_autofree char *berth = berth_path(queue, stored.berth);
    GError *error = NULL;
    if (!berth_make(berth, &error)) {
        store_spoil(queue->store, error);
        return false;
    }
    while (!stored.serial)
        if (getrandom(&stored.serial, sizeof stored.serial, 0) < 0 && errno != EINTR)
            g_error("getrandom: %s", g_strerror(errno));
    add_run(queue, entry, &stored)->request = store_request_text(queue->store, entry->id, PART_ALL);
    store_set_run(queue->store, &stored);
    tasks_change(&entry->tasks, ONE_TASK(stored.task), TASK_RUNNING, TASK_WAITING);
    queue_save(queue, entry);
    return true;
}

void queue_schedule(Queue *queue)
{
    g_auto(Backfill) plan = backfill_begin(queue->settings->capacity, time(NULL));
    for (unsigned i = 0; i < queue->runs->len; i++)
        if (queue->runs->pdata[i])
            backfill_hold(&plan, ((const Run *)queue->runs->pdata[i])->stored.holding);

    GTreeNode *node = g_tree_node_first(queue->roster->ready);
    for (int depth = 0; node && plan.free.slots && depth < BACKFILL_DEPTH; depth++) {
        Entry *entry = g_tree_node_key(node);
        for (Holding holding; entry->is_ready && backfill_offer(&plan, &entry->demand, &holding);)
            if (!start_task(queue, entry, holding))
                return;
        node = g_tree_upper_bound(queue->roster->ready, entry);
    }
}

static void account(const Run *run, const Request *request, const RunRecord *record)
{
    Queue *queue = run->queue;
    GError *error = NULL;
    g_autofree char *line =
        accounting_line(request, run->stored.task, run->stored.holding.room.slots, record);
    if (!(run->adopted ? accounting_append_missing(queue->accounting, &line, 1, &error)
                       : accounting_append(queue->accounting, line, &error)))
        store_spoil(queue->store, error);
    store_add_unsynced(queue->store, line);
    timer_start_within(&queue->accounting_sync, ACCOUNTING_SYNC_DELAY);
}

/* Syncing each line would double the cost of a short task. So the store, which is synced anyway,
 * keeps the lines until the file is, and gives back those that a power cut has taken. */
static void sync_accounting(void *data)
{
    Queue *queue = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) lines = store_unsynced_of_earlier_boots(queue->store);
    timer_stop(&queue->accounting_sync);
    if (accounting_append_missing(queue->accounting, (char **)lines->pdata, lines->len, &error) &&
        accounting_sync(queue->accounting, &error))
        store_remove_unsynced(queue->store);
    else
        log_line(queue->log, LEVEL_ERROR, "Cannot sync the accounting file: %s", error->message);
    request_turn(queue);
}

static void keep_outcome(const Run *run, const Entry *entry, const RunRecord *record)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int code = 1;
    g_string_printf(text, entry->is_array ? "Job %" PRId64 ".%u " : "Job %" PRId64 " ", entry->id,
                    run->stored.task);
    if (record->failed == FAILED_NOT && record->has_ended) {
        code = record->exit_status;
        g_string_append_printf(text, "exited with exit code %d.", code);
    } else if (run->stored.deleted) {
        g_string_append(text, "was deleted.");
    } else {
        g_string_append_printf(text, "%s.", record->reason);
    }
    store_add_outcome(run->queue->store, entry->id, code, text->str);
}

/* What a run that left no ending is taken for. It has the same times whenever it is asked. */
static void presume_lost(const Run *run, RunRecord *record)
{
    record->failed = FAILED_LOST;
    record->exit_status = EXIT_LOST;
    record->started = record->ended = SECONDS(run->stored.started);
    g_strlcpy(record->reason,
              run->stored.this_boot ? "lost its shepherd" : "was running when the machine stopped",
              sizeof record->reason);
}

/* The state that a task returns to, or zero if it is over. */
static unsigned next_state(const Request *request, Failure failed)
{
    switch (failed) {
    case FAILED_LOST:
        return request->rerun ? TASK_WAITING | TASK_RESTARTED : 0;
    case FAILED_RESCHEDULING:
        return TASK_WAITING | TASK_RESTARTED;
    case FAILED_BEFORE_JOB:
    case FAILED_OUTPUT:
    case FAILED_FOLDER:
    case FAILED_APPLICATION:
        return TASK_WAITING | TASK_FAILED;
    default:
        return 0;
    }
}

static void finish(Run *run)
{
    Queue *queue = run->queue;
    Entry *entry = roster_find(queue->roster, run->stored.job);
    unsigned state = TASK_WAITING;
    RunRecord record;
    /* After a power cut, a blank record does not prove that nothing ran. */
    if (berth_read(run->berth, run->stored.serial, &record) || !run->stored.this_boot) {
        g_autoptr(Request) request = store_request(queue->store, entry->id);
        if (!record.has_ended)
            presume_lost(run, &record);
        account(run, request, &record);
        state = next_state(request, (Failure)record.failed);
    }
    if (run->stored.deleted)
        state = 0;
    if (state & TASK_FAILED)
        text_replace(&entry->fault, record.reason);
    else if (state && !run->adopted)
        timer_start_within(&entry->delay, REQUEUE_DELAY);
    if (!state && entry->sync)
        keep_outcome(run, entry, &record);

    tasks_change(&entry->tasks, ONE_TASK(run->stored.task), state, TASK_RUNNING);
    entry->n_running--;
    store_remove_run(queue->store, run->stored.berth);
    queue->runs->pdata[run->stored.berth] = NULL;
    run_free(run);
    queue_save(queue, entry);
}

static void read_job(void *data, const Request *request, const char *tasks, const char *fault)
{
    Queue *queue = data;
    Entry *entry =
        roster_add(queue->roster, request, tasks_decode(tasks, request_tasks(request).step));
    entry->fault = *fault ? g_strdup(fault) : NULL;
}

static void adopt(void *data, const StoredRun *stored)
{
    Queue *queue = data;
    Entry *entry = roster_find(queue->roster, stored->job);
    if (!entry)
        return;
    Run *run = add_run(queue, entry, stored);
    run->adopted = true;
    listen_to(run);
}

static bool load(Queue *queue, GError **error)
{
    Entry *entry;
    g_ptr_array_set_size(queue->runs, 0);
    g_clear_pointer(&queue->roster, roster_free);
    queue->roster = roster_new(queue->clock, queue->settings->capacity, request_turn, queue);
    queue->last_id = store_read(queue->store, &(StoreReader){read_job, adopt, queue});
    for_each_entry (entry, queue->roster->by_id)
        roster_link(entry);
    return store_commit(queue->store, error);
}

static void add_outcome(void *data, int exit_code, const char *text)
{
    reply_append(data, "outcomes",
                 json_pack("{s:i, s:o}", "exit_code", exit_code, "text",
                           json_string(text) ?: json_string("Job failed.")));
}

static void answer_waiter(Queue *queue, int64_t id)
{
    Entry *entry = roster_find(queue->roster, id);
    if (entry && (entry->n_running || tasks_next(&entry->tasks) ||
                  !(tasks_states(&entry->tasks) & TASK_FAILED)))
        return;
    Reply *reply = g_hash_table_lookup(queue->waiters, GSIZE_TO_POINTER(id));
    if (!g_hash_table_remove(queue->waiters, GSIZE_TO_POINTER(id)))
        return;
    reply_set(reply, "outcomes", json_array());
    store_read_outcomes(queue->store, id, add_outcome, reply);
    if (entry) {
        g_autofree char *text =
            g_strdup_printf("Job %" PRId64 " is in error state: %s", id, entry->fault);
        add_outcome(reply, 1, text);
    }
    reply_send(reply);
}

static void act_on_commit(Queue *queue)
{
    for (unsigned i = 0; i < queue->answers->len; i++)
        reply_send(queue->answers->pdata[i]);
    for (unsigned i = 0; i < queue->runs->len; i++)
        if (queue->runs->pdata[i] && ((Run *)queue->runs->pdata[i])->request)
            launch(queue->runs->pdata[i]);
    for (unsigned i = 0; i < queue->watched->len; i++)
        answer_waiter(queue, g_array_index(queue->watched, int64_t, i));
    g_array_set_size(queue->watched, 0);
}

static void fall_back(Queue *queue, const GError *fault)
{
    g_autoptr(GError) error = NULL;
    log_line(queue->log, LEVEL_ERROR, "Cannot record changes: %s", fault->message);
    for (unsigned i = 0; i < queue->answers->len; i++)
        reply_fail(queue->answers->pdata[i], "the queue cannot record this: %s", fault->message);
    timer_start_within(&queue->retry, RETRY_DELAY);
    if (!load(queue, &error)) {
        log_line(queue->log, LEVEL_ERROR, "Cannot read the job store: %s", error->message);
        _exit(EXIT_FAILURE);
    }
}

static void commit(Queue *queue)
{
    g_autoptr(GError) error = NULL;
    if (store_commit(queue->store, &error))
        act_on_commit(queue);
    else
        fall_back(queue, error);
    g_ptr_array_set_size(queue->answers, 0);
}

static gboolean end_turn(void *data)
{
    Queue *queue = data;
    queue->turn = 0;
    if (!timer_is_running(&queue->retry)) {
        for (unsigned i = 0; i < queue->runs->len; i++) {
            Run *run = queue->runs->pdata[i];
            if (run && run->line < 0 && !run->request)
                finish(run);
        }
        queue_schedule(queue);
    }
    commit(queue);
    return G_SOURCE_REMOVE;
}

void queue_answer(Queue *queue, Reply *reply)
{
    g_ptr_array_add(queue->answers, reply);
    request_turn(queue);
}

/* A qsub that has connected again takes the place of its former self. */
void queue_await(Queue *queue, int64_t id, Reply *reply)
{
    Reply *former = g_hash_table_lookup(queue->waiters, GSIZE_TO_POINTER(id));
    if (former)
        reply_fail(former, "another caller now waits for the job");
    g_hash_table_insert(queue->waiters, GSIZE_TO_POINTER(id), reply);
    g_array_append_val(queue->watched, id);
    request_turn(queue);
}

static int by_task(const void *a, const void *b)
{
    const StoredRun *left = &(*(Run *const *)a)->stored, *right = &(*(Run *const *)b)->stored;
    return left->job != right->job ? (left->job > right->job ? 1 : -1)
                                   : (int)left->task - (int)right->task;
}

GPtrArray *queue_runs_of(const Queue *queue, const Entry *entry)
{
    GPtrArray *runs = g_ptr_array_new();
    for (unsigned i = 0; i < queue->runs->len && (!entry || entry->n_running); i++) {
        Run *run = queue->runs->pdata[i];
        if (run && (!entry || run->stored.job == entry->id))
            g_ptr_array_add(runs, run);
    }
    g_ptr_array_sort(runs, by_task);
    return runs;
}

Room queue_used(const Queue *queue)
{
    Room used = {0};
    for (unsigned i = 0; i < queue->runs->len; i++) {
        const Run *run = queue->runs->pdata[i];
        used.slots += run ? run->stored.holding.room.slots : 0;
        used.memory += run ? run->stored.holding.room.memory : 0;
    }
    return used;
}

Queue *queue_open(const QueueSettings *settings, Clock *clock, Log *log, GError **error)
{
    g_autofree char *path = g_build_filename(settings->shepherds.state, "private/jobs.db", NULL);
    Store *store = store_open(path, error);
    if (!store)
        return NULL;
    g_autoptr(Queue) queue = g_new(Queue, 1);
    *queue = (Queue){settings,
                     clock,
                     log,
                     store,
                     .accounting = place_of_accounting(settings->shepherds.state),
                     .runs = g_ptr_array_new_with_free_func(run_free),
                     .answers = g_ptr_array_new(),
                     .waiters = g_hash_table_new(NULL, NULL),
                     .watched = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    timer_init(&queue->retry, clock, request_turn, queue);
    timer_init(&queue->accounting_sync, clock, sync_accounting, queue);
    if (!launcher_open(&queue->launcher, &settings->shepherds, error) || !load(queue, error))
        return NULL;
    sync_accounting(queue);
    return g_steal_pointer(&queue);
}

static void drop_waiter(void *id G_GNUC_UNUSED, void *reply, void *data G_GNUC_UNUSED)
{
    reply_send(reply);
}

void queue_close(Queue *queue)
{
    if (timer_is_running(&queue->accounting_sync))
        sync_accounting(queue);
    commit(queue);
    g_hash_table_foreach(queue->waiters, drop_waiter, NULL);
    g_clear_handle_id(&queue->turn, g_source_remove);
    timer_stop(&queue->retry);
    launcher_close(&queue->launcher);
    g_hash_table_unref(queue->waiters);
    g_array_unref(queue->watched);
    g_ptr_array_unref(queue->answers);
    g_ptr_array_unref(queue->runs);
    g_clear_pointer(&queue->roster, roster_free);
    store_free(queue->store);
    g_free(queue->accounting);
    g_free(queue);
}
