/* The commands that change the queue. Who calls is known from the socket alone. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "proc/identity.h"
#include "queue/commands.h"

enum { MOST_JOBS = 5000000, LONGEST_ECHO = 200 };

G_GNUC_PRINTF(3, 4) static void remark(Reply *reply, const char *kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *text = text_printable(raw, -1);
    if (!json_object_get(reply->result, kind))
        reply_set(reply, kind, json_array());
    reply_append(reply, kind, json_string(text));
}

static bool resolve_holds(const Queue *queue, const Request *request, const GPtrArray *holds,
                          GPtrArray *ids, Reply *reply, GError **error)
{
    g_auto(Selection) leaders = {.caller = (uid_t)request->uid};
    if (!holds->len)
        return true;
    if (!selection_make(&leaders, queue->roster, (char **)holds->pdata, holds->len, error))
        return false;
    const Choice *leader;
    for (unsigned i = 0; (leader = selection_at(&leaders, i)); i++)
        if (leader->id != request->id)
            g_ptr_array_add(ids, g_strdup_printf("%" PRId64, leader->id));
    for (unsigned i = 0; i < leaders.unknown->len; i++) {
        const char *hold = leaders.unknown->pdata[i];
        if (!queue->last_id ||
            !g_ascii_string_to_unsigned(hold, 10, 1, (guint64)queue->last_id, NULL, NULL))
            remark(reply, "warnings",
                   "no job \"%.*s\" is waiting or running, so nothing is held for it", LONGEST_ECHO,
                   hold);
    }
    return true;
}

static bool admit(const Queue *queue, const Request *request, int64_t highest_priority,
                  const Reply *reply, GError **error)
{
    Demand demand;
    unsigned n_cores;
    if (request->priority > highest_priority && !reply->may_change)
        return error_set(error, ERR_DENIED, "only root may raise a priority above %" PRId64,
                         highest_priority);
    if (!request_check(request, error) || !demand_read(request, &demand, error) ||
        (request->binding && !binding_count_cores(request->binding, &n_cores, error)))
        return false;
    uint64_t limit = memory_limit(demand.h_vmem, demand.h_rss, demand.min_slots);
    if (limit && limit < MIB(1))
        return error_set(
            error, ERR_INVALID,
            "a memory limit of %" PRIu64 " bytes can never be met; is its unit missing?", limit);
    return demand_check(&demand, queue->settings->capacity, error);
}

static bool may_submit(const Queue *queue, const Reply *reply, GError **error)
{
    if (!queue->settings->system && reply->caller.uid != geteuid())
        return error_set(error, ERR_DENIED, "this is another user's own queue");
    return g_tree_nnodes(queue->roster->by_id) < MOST_JOBS ||
           error_set(error, ERR_LIMIT, "the queue holds its limit of %d jobs", MOST_JOBS);
}

static void stamp(Request *request, int64_t id, uid_t uid, gid_t gid, int64_t submitted)
{
    request->id = id;
    request->uid = uid;
    request->gid = gid;
    request->submitted = submitted;
    text_replace(&request->owner, identity_user_name(uid));
    text_replace(&request->group, identity_group_name(gid));
    g_ptr_array_set_size(request->after, 0);
    g_ptr_array_set_size(request->after_tasks, 0);
}

/* NULL, having failed the reply, if the job is refused. */
static Request *receive(const Queue *queue, const char *text, Reply *reply)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Request) request = request_new();
    request_decode(request, text);
    stamp(request, queue->last_id + 1, reply->caller.uid, reply->caller.gid, time(NULL));
    if (!may_submit(queue, reply, &error) || !admit(queue, request, 0, reply, &error) ||
        !resolve_holds(queue, request, request->holds, request->after, reply, &error) ||
        !resolve_holds(queue, request, request->task_holds, request->after_tasks, reply, &error)) {
        reply_fail(reply, "%s", error->message);
        return NULL;
    }
    return g_steal_pointer(&request);
}

static void verify(void *queue, char **words, Reply *reply)
{
    g_autoptr(Request) request = receive(queue, words[0], reply);
    if (request)
        reply_send(reply);
}

static void submit(void *target, char **words, Reply *reply)
{
    Queue *queue = target;
    g_autoptr(Request) request = receive(queue, words[0], reply);
    if (!request)
        return;
    Tasks tasks = tasks_new(request_tasks(request), TASK_WAITING | (request->hold ? TASK_HELD : 0));
    store_add_job(queue->store, request, &tasks);
    Entry *entry = roster_add(queue->roster, request, tasks);
    roster_link(entry);
    reply_set(reply, "id", json_integer(++queue->last_id));
    if (request->now)
        queue_schedule(queue);
    if (request->now && !entry->n_running) {
        tasks_change(&entry->tasks, ALL_TASKS, 0, TASK_WAITING);
        queue_save(queue, entry);
        remark(reply, "refusals", "Your qsub request could not be scheduled, try again later.");
    }
    queue_answer(queue, reply);
}

/* What one command does to one job of the caller's. Returns false if the job has no such task. */
typedef bool Action(Queue *queue, Entry *entry, const Choice *choice, const char *option,
                    Reply *reply);

static char *label(const Choice *choice)
{
    TaskRange tasks = choice->tasks;
    if (!choice->some_tasks)
        return g_strdup_printf("job %" PRId64, choice->id);
    if (tasks.first == tasks.last)
        return g_strdup_printf("job-array task %" PRId64 ".%u", choice->id, tasks.first);
    return g_strdup_printf("job-array tasks %u-%u:%u of job %" PRId64, tasks.first, tasks.last,
                           tasks.step, choice->id);
}

static bool delete_job(Queue *queue, Entry *entry, const Choice *choice, const char *option,
                       Reply *reply)
{
    const char *caller = identity_user_name(reply->caller.uid);
    g_autoptr(GPtrArray) runs = queue_runs_of(queue, entry);
    for (unsigned i = 0; i < runs->len; i++) {
        Run *run = runs->pdata[i];
        if (!task_range_has(choice->tasks, run->stored.task))
            continue;
        g_autofree char *what =
            label(&(Choice){entry->id, ONE_TASK(run->stored.task), entry->is_array});
        queue_stop_run(run, strcmp(option, "force") == 0);
        reply_line(reply, "%s has registered the %s for deletion", caller, what);
    }
    unsigned found = tasks_change(&entry->tasks, choice->tasks, 0, TASK_WAITING);
    if (found & TASK_WAITING) {
        g_autofree char *what = label(choice);
        g_autofree char *outcome = g_strdup_printf("Job %" PRId64 " was deleted.", entry->id);
        reply_line(reply, "%s has deleted %s", caller, what);
        if (entry->sync)
            store_add_outcome(queue->store, entry->id, 1, outcome);
    }
    return found;
}

static bool mark_job(Queue *queue G_GNUC_UNUSED, Entry *entry, const Choice *choice,
                     const char *option, Reply *reply)
{
    bool holds = strcmp(option, "hold") == 0, clears = strcmp(option, "clear") == 0;
    g_autofree char *what = label(choice);
    if (!tasks_change(&entry->tasks, choice->tasks, holds ? TASK_HELD : 0,
                      clears ? TASK_FAILED : TASK_HELD))
        return false;
    if (clears)
        reply_line(reply, "%s@%s cleared error state of %s", identity_user_name(reply->caller.uid),
                   g_get_host_name(), what);
    else
        reply_line(reply, "modified hold of %s", what);
    return true;
}

static bool check_owner(const Entry *entry, Reply *reply)
{
    if (!caller_owns(reply, entry))
        remark(reply, "refusals", "denied: job %" PRId64 " belongs to %s", entry->id, entry->owner);
    return caller_owns(reply, entry);
}

static void refuse_unknown(Reply *reply, const char *selector)
{
    remark(reply, "refusals", "denied: job \"%.*s\" does not exist", LONGEST_ECHO, selector);
}

static void act_on(Queue *queue, Action *action, Entry *entry, const Choice *choice,
                   const char *option, Reply *reply)
{
    TaskRange tasks = choice->tasks;
    if (!tasks_can_change(&entry->tasks, tasks)) {
        remark(reply, "refusals",
               "denied: the limit for job %" PRId64 " is %d tasks that are picked by a step",
               entry->id, MOST_SCATTERED);
    } else if (!action(queue, entry, choice, option, reply)) {
        g_autofree char *selector =
            g_strdup_printf(tasks.first == tasks.last ? "%" PRId64 ".%u" : "%" PRId64 ".%u-%u:%u",
                            entry->id, tasks.first, tasks.last, tasks.step);
        refuse_unknown(reply, selector);
    }
}

/* The words are an option, USERS and the selectors. */
static void act(Queue *queue, Action *action, char **words, Reply *reply)
{
    g_autoptr(GError) error = NULL;
    g_auto(Selection) selection = {.users = words[1], .caller = reply->caller.uid};
    char **selectors = words[2] ? words + 2 : (char *[]){"*", NULL};
    if (!selection_make(&selection, queue->roster, selectors, g_strv_length(selectors), &error)) {
        reply_fail(reply, "%s", error->message);
        return;
    }
    const Choice *choice;
    for (unsigned i = 0; (choice = selection_at(&selection, i)); i++) {
        Entry *entry = roster_find(queue->roster, choice->id);
        const Choice *next = selection_at(&selection, i + 1);
        if (!check_owner(entry, reply))
            continue;
        act_on(queue, action, entry, choice, words[0], reply);
        if (!next || next->id != choice->id)
            queue_save(queue, entry);
    }
    for (unsigned i = 0; i < selection.unknown->len && words[2]; i++)
        refuse_unknown(reply, selection.unknown->pdata[i]);
    if (!words[2] && !selection.choices->len)
        remark(reply, "refusals", "There is no job registered for the following users: %.*s",
               LONGEST_ECHO, words[1]);
    queue_answer(queue, reply);
}

static void delete_jobs(void *queue, char **words, Reply *reply)
{
    act(queue, delete_job, words, reply);
}

static void mark_jobs(void *queue, char **words, Reply *reply)
{
    act(queue, mark_job, words, reply);
}

/* Names are looked up again only if the list of holds has changed. */
static bool carry_holds(const Queue *queue, const Request *new, const GPtrArray *holds,
                        GPtrArray *ids, const GPtrArray *old_holds, const GPtrArray *old_ids,
                        Reply *reply, GError **error)
{
    g_autofree char *now = list_join(holds, ","), *before = list_join(old_holds, ",");
    if (strcmp(now, before) != 0)
        return resolve_holds(queue, new, holds, ids, reply, error);
    for (unsigned i = 0; i < old_ids->len; i++)
        if (roster_find(queue->roster, g_ascii_strtoll(old_ids->pdata[i], NULL, 10)))
            g_ptr_array_add(ids, g_strdup(old_ids->pdata[i]));
    return true;
}

static bool alter_job(Queue *queue, Entry *entry, Request *new, Reply *reply, GError **error)
{
    g_autoptr(Request) old = store_request(queue->store, entry->id);
    stamp(new, old->id, (uid_t)old->uid, (gid_t)old->gid, old->submitted);
    new->first_task = old->first_task;
    new->last_task = old->last_task;
    new->task_step = old->task_step;
    new->sync = old->sync;
    if (!admit(queue, new, MAX(old->priority, 0), reply, error) ||
        !carry_holds(queue, new, new->holds, new->after, old->holds, old->after, reply, error) ||
        !carry_holds(queue, new, new->task_holds, new->after_tasks, old->task_holds,
                     old->after_tasks, reply, error))
        return false;
    if (roster_leads_to(entry, new->after) || roster_leads_to(entry, new->after_tasks))
        return error_set(error, ERR_INVALID, "job %" PRId64 " would wait for itself", entry->id);
    store_set_request(queue->store, new);
    roster_alter(entry, new);
    reply_line(reply, "modified job %" PRId64, entry->id);
    return true;
}

static void alter_jobs(void *target, char **words, Reply *reply)
{
    Queue *queue = target;
    for (; *words; words++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Request) request = request_new();
        request_decode(request, *words);
        g_autofree char *id = g_strdup_printf("%" PRId64, request->id);
        Entry *entry = roster_find(queue->roster, request->id);
        if (!entry)
            refuse_unknown(reply, id);
        else if (check_owner(entry, reply) && !alter_job(queue, entry, request, reply, &error))
            remark(reply, "refusals", "denied: %s", error->message);
    }
    queue_answer(queue, reply);
}

static void await_job(void *target, char **words, Reply *reply)
{
    Queue *queue = target;
    int64_t id = g_ascii_strtoll(words[0], NULL, 10);
    const Entry *entry = roster_find(queue->roster, id);
    if (entry && (!entry->sync || !caller_owns(reply, entry)))
        reply_fail(reply, "job %" PRId64 " is not one of yours with -sync y", id);
    else
        queue_await(queue, id, reply);
}

static void stop(void *target, char **words G_GNUC_UNUSED, Reply *reply)
{
    Queue *queue = target;
    reply_send(reply);
    queue->stop(queue->stop_data);
}

const Command queue_changing_commands[] = {
    {"submit", "REQUEST", 1, 1, false, "Add a job.", submit},
    {"verify", "REQUEST", 1, 1, false, "Say whether a job would be taken.", verify},
    {"delete", "force|warn USERS [SELECTOR...]", 2, G_MAXUINT, false, "End jobs.", delete_jobs},
    {"mark", "hold|release|clear USERS [SELECTOR...]", 2, G_MAXUINT, false,
     "Hold jobs, release them, or clear their error state.", mark_jobs},
    {"alter", "REQUEST...", 1, MOST_ALTERATIONS, false, "Replace the requests of jobs.",
     alter_jobs},
    {"wait", "ID", 1, 1, false, "Answer when a job has ended.", await_job},
    {"stop", "", 0, 0, true, "End the daemon, and leave the jobs as they are.", stop},
    {0},
};
