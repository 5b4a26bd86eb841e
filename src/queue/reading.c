/* The commands that only read the queue. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "queue/commands.h"

enum { IDS_NAMED = 20, MOST_SHOWN_BYTES = 64 << 20 };

static void begin_row(GString *text, const Entry *entry, const char *state, int64_t time,
                      unsigned slots)
{
    char numbers[128];
    g_snprintf(numbers, sizeof numbers, "%" PRId64 " %d %" PRId64 " %u %s ", entry->id,
               entry->priority, time, slots, state);
    g_string_append(g_string_append(text, numbers), entry->name);
    g_string_append(g_string_append_c(text, ' '), entry->owner);
    g_string_append_c(text, '/');
}

static const char *waiting_state(const Entry *entry, unsigned state)
{
    if (!(state & TASK_WAITING))
        return "";
    if (state & TASK_FAILED)
        return "Eqw";
    bool held = state & (TASK_HELD | TASK_BLOCKED) || ids_count(entry->after);
    return held ? "hqw" : state & TASK_RESTARTED ? "Rq" : "qw";
}

static void list_waiting(GString *text, const Entry *entry, const char *state)
{
    bool begun = false;
    for (unsigned i = 0; i < entry->tasks.n_spans; i++) {
        Span span = entry->tasks.spans[i];
        if (strcmp(waiting_state(entry, span.state), state) != 0)
            continue;
        if (begun)
            g_string_append_c(text, ',');
        else
            begin_row(text, entry, state, entry->submitted, entry->demand.min_slots);
        if (entry->is_array)
            g_string_append_printf(text, span.first == span.last ? "%u" : "%u-%u:%u", span.first,
                                   span.last, entry->tasks.step);
        begun = true;
    }
    if (begun)
        g_string_append_c(text, '\n');
}

/* Rows of "ID PRIORITY TIME SLOTS STATE NAME OWNER/TASKS", those that run first. As text, a long
 * queue takes a tenth of the time that it would as objects. */
static void list(void *target, char **words, Reply *reply)
{
    static const char *const states[] = {"qw", "Rq", "hqw", "Eqw"};
    const Queue *queue = target;
    g_autoptr(GError) error = NULL;
    g_auto(Users) users;
    if (!users_parse(&users, words[0], &error)) {
        reply_fail(reply, "%s", error->message);
        return;
    }
    g_autoptr(GPtrArray) runs = queue_runs_of(queue, NULL);
    Entry *entry;
    for (unsigned i = 0; i < runs->len; i++) {
        const StoredRun *run = &((const Run *)runs->pdata[i])->stored;
        entry = roster_find(queue->roster, run->job);
        if (!users_include(&users, entry))
            continue;
        begin_row(reply->text, entry, run->deleted ? "dr" : "r", run->started,
                  run->holding.room.slots);
        reply_line(reply, entry->is_array ? "%u" : "%.0u", entry->is_array ? run->task : 0);
    }
    for_each_entry (entry, queue->roster->by_id)
        for (size_t i = 0; i < G_N_ELEMENTS(states) && users_include(&users, entry); i++)
            list_waiting(reply->text, entry, states[i]);
    reply_send(reply);
}

static json_t *ids_waited_for(const Roster *roster, const GArray *ids, const char *format)
{
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned count = 0;
    for (unsigned i = 0; i < ids_count(ids); i++) {
        const Entry *leader = ids_entry(roster, ids, i);
        if (leader && count++ < IDS_NAMED)
            g_string_append_printf(text, "%s%" PRId64, text->len ? "," : "", leader->id);
    }
    if (count > IDS_NAMED)
        g_string_append_printf(text, " and %u more", count - IDS_NAMED);
    return json_sprintf("%s %s", format, text->str);
}

static json_t *lack_of_room(const Queue *queue, const Entry *entry)
{
    Room all = queue->settings->capacity, used = queue_used(queue);
    Room need = demand_room(&entry->demand, entry->demand.min_slots);
    const Entry *first = g_tree_node_key(g_tree_node_first(queue->roster->ready));
    if (timer_is_running(&queue->retry))
        return json_string("Job waits until the job store can be written; is its disk full?");
    if (need.slots > less(all.slots, used.slots))
        return json_sprintf("Job waits for %u slot%s; %u of %u are in use", need.slots,
                            need.slots == 1 ? "" : "s", used.slots, all.slots);
    if (need.memory <= less(all.memory, used.memory))
        return json_sprintf("Job waits behind job %" PRId64 ", for which room is reserved; with "
                            "-l h_rt on it and on the running jobs, it may start sooner",
                            first->id);
    g_autofree char *needed = size_format(need.memory), *taken = size_format(used.memory);
    g_autofree char *whole = size_format(all.memory);
    return json_sprintf("Job waits for %s of memory; %s of %s are granted", needed, taken, whole);
}

static json_t *reasons_to_wait(const Queue *queue, const Entry *entry)
{
    json_t *reasons = json_array();
    g_autoptr(GError) error = NULL;
    unsigned states = tasks_states(&entry->tasks);
    if (!(states & TASK_WAITING))
        return reasons;
    if (states & TASK_FAILED)
        json_array_append_new(reasons, json_string("Job is in error state; qmod -cj clears it"));
    if (states & TASK_HELD)
        json_array_append_new(reasons, json_string("Job is in hold state"));
    if (ids_count(entry->after))
        json_array_append_new(
            reasons, ids_waited_for(queue->roster, entry->after, "Job waits for the end of job"));
    if (states & TASK_BLOCKED)
        json_array_append_new(reasons, ids_waited_for(queue->roster, entry->after_tasks,
                                                      "Tasks wait for those of job"));
    if (timer_is_running(&entry->delay))
        json_array_append_new(reasons, json_string("Job waits for its start time"));
    if (entry->max_running && entry->n_running >= entry->max_running)
        json_array_append_new(reasons, json_sprintf("Job has the %u running tasks that -tc allows",
                                                    entry->max_running));
    if (!demand_check(&entry->demand, queue->settings->capacity, &error))
        json_array_append_new(reasons, json_string(error->message));
    if (entry->is_ready)
        json_array_append_new(reasons, lack_of_room(queue, entry));
    return reasons;
}

static json_t *printable_json(const char *text, size_t size)
{
    g_autofree char *printable = text_printable(text, (gssize)strnlen(text, size));
    return json_string(printable);
}

static json_t *usage_of(const Run *run, bool is_owner)
{
    RunRecord r;
    berth_read(run->berth, run->stored.serial, &r);
    return json_pack(
        "{s:i, s:i, s:o, s:f, s:f, s:I, s:I, s:I, s:o}", "task", run->stored.task, "slots",
        run->stored.holding.room.slots, "cpus", printable_json(r.cpus, sizeof r.cpus),
        "cpu_seconds", duration_seconds(r.cpu_time), "byte_seconds", r.byte_seconds, "memory_bytes",
        (json_int_t)r.memory, "peak_memory_bytes", (json_int_t)r.peak_memory, "io_bytes",
        (json_int_t)r.io_bytes, "note", printable_json(is_owner ? r.reason : "", sizeof r.reason));
}

static json_t *describe_job(const Queue *queue, const Entry *entry, const char *text, bool is_owner)
{
    g_autoptr(GPtrArray) runs = queue_runs_of(queue, entry);
    bool has_failed = entry->fault && tasks_states(&entry->tasks) & TASK_FAILED;
    json_t *usage = json_array();
    for (unsigned i = 0; i < runs->len; i++)
        json_array_append_new(usage, usage_of(runs->pdata[i], is_owner));
    return json_pack("{s:s, s:o, s:o, s:o*}", "request", text, "running", usage, "waits_for",
                     reasons_to_wait(queue, entry), "error",
                     has_failed ? printable_json(entry->fault, strlen(entry->fault)) : NULL);
}

static bool describe_jobs(const Queue *queue, const Selection *selection, RequestPart owners_parts,
                          Reply *reply, GError **error)
{
    const Choice *choice;
    size_t n_bytes = 0;
    reply_set(reply, "jobs", json_array());
    for (unsigned i = 0; (choice = selection_at(selection, i)); i++) {
        const Entry *entry = roster_find(queue->roster, choice->id);
        bool is_owner = caller_owns(reply, entry);
        if (i > 0 && choice[-1].id == choice->id)
            continue;
        g_autofree char *text =
            store_request_text(queue->store, entry->id, is_owner ? owners_parts : PART_PUBLIC);
        if ((n_bytes += strlen(text)) > MOST_SHOWN_BYTES)
            return error_set(error, ERR_LIMIT,
                             "the limit for the descriptions of jobs is %d bytes; name fewer",
                             MOST_SHOWN_BYTES);
        reply_append(reply, "jobs", describe_job(queue, entry, text, is_owner));
    }
    return true;
}

/* "own" is for qalter, which changes nothing private. */
static void show(void *target, char **words, Reply *reply)
{
    const Queue *queue = target;
    g_autoptr(GError) error = NULL;
    g_auto(Selection) selection = {.caller = reply->caller.uid,
                                   .anyones = strcmp(words[0], "anyones") == 0};
    if (!selection_make(&selection, queue->roster, words + 1, g_strv_length(words + 1), &error) ||
        !describe_jobs(queue, &selection, PART_PUBLIC | (selection.anyones ? PART_PRIVATE : 0),
                       reply, &error)) {
        reply_fail(reply, "%s", error->message);
        return;
    }
    reply_set(reply, "unknown", json_array());
    for (unsigned i = 0; i < selection.unknown->len; i++) {
        const char *selector = selection.unknown->pdata[i];
        reply_append(reply, "unknown", printable_json(selector, strlen(selector)));
    }
    reply_send(reply);
}

static void status(void *target, char **words G_GNUC_UNUSED, Reply *reply)
{
    const Queue *queue = target;
    const QueueSettings *settings = queue->settings;
    Room used = queue_used(queue);
    g_autofree char *root = g_strescape(settings->shepherds.state, NULL);
    reply_set(reply, "pid", json_integer(getpid()));
    reply_set(reply, "system", json_boolean(settings->system));
    reply_set(reply, "sge_root", json_string(root));
    reply_set(reply, "jobs", json_integer(g_tree_nnodes(queue->roster->by_id)));
    reply_set(reply, "slots", json_integer(settings->capacity.slots));
    reply_set(reply, "slots_used", json_integer(used.slots));
    reply_set(reply, "memory_bytes", json_integer((json_int_t)settings->capacity.memory));
    reply_set(reply, "memory_granted_bytes", json_integer((json_int_t)used.memory));
    reply_send(reply);
}

const Command queue_reading_commands[] = {
    {"list", "USERS", 1, 1, false, "List the tasks.", list},
    {"show", "own|anyones SELECTOR...", 2, G_MAXUINT, false, "Describe jobs.", show},
    {"status", "", 0, 0, false, "Describe the queue.", status},
    {0},
};
