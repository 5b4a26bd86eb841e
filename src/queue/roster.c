#include "queue/roster.h"

#include <fnmatch.h>
#include <string.h>

#include "base/quantity.h"

static int by_id(const void *a, const void *b)
{
    int64_t left = ((const Entry *)a)->id, right = ((const Entry *)b)->id;
    return (left > right) - (left < right);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const Entry *)a)->name, ((const Entry *)b)->name) ?: by_id(a, b);
}

static int by_priority(const void *a, const void *b)
{
    return ((const Entry *)b)->priority - ((const Entry *)a)->priority ?: by_id(a, b);
}

Roster *roster_new(Clock *clock, Room capacity, Callback *delay_ended, void *data)
{
    Roster *roster = g_new(Roster, 1);
    *roster = (Roster){
        clock,       capacity, g_tree_new(by_id), g_tree_new(by_name), g_tree_new(by_priority),
        delay_ended, data};
    return roster;
}

static void entry_free(Entry *entry)
{
    timer_stop(&entry->delay);
    g_clear_pointer(&entry->after, g_array_unref);
    g_clear_pointer(&entry->after_tasks, g_array_unref);
    g_clear_pointer(&entry->followers, g_array_unref);
    g_free(entry->tasks.spans);
    g_free(entry->name);
    g_free(entry->fault);
    g_free(entry);
}

void roster_free(Roster *roster)
{
    Entry *entry;
    for_each_entry (entry, roster->by_id)
        entry_free(entry);
    g_tree_unref(roster->by_id);
    g_tree_unref(roster->by_name);
    g_tree_unref(roster->ready);
    g_free(roster);
}

Entry *roster_find(const Roster *roster, int64_t id)
{
    return g_tree_lookup(roster->by_id, &(Entry){.id = id});
}

size_t roster_match(const Roster *roster, const char *pattern, GPtrArray *entries)
{
    size_t length = strcspn(pattern, "*?[\\"), n_tried = 0;
    g_autofree char *prefix = g_strndup(pattern, length);
    for (GTreeNode *node = g_tree_lower_bound(roster->by_name, &(Entry){.name = prefix}); node;
         node = g_tree_node_next(node), n_tried++) {
        Entry *entry = g_tree_node_key(node);
        if (strncmp(entry->name, prefix, length + !pattern[length]) != 0)
            break;
        if (strcmp(pattern, entry->name) == 0 || fnmatch(pattern, entry->name, 0) == 0)
            g_ptr_array_add(entries, entry);
    }
    return n_tried;
}

static void ids_add(GArray **ids, int64_t id)
{
    *ids = *ids ?: g_array_new(FALSE, FALSE, sizeof id);
    g_array_append_val(*ids, id);
}

static void ids_read(GArray **ids, const GPtrArray *texts)
{
    g_clear_pointer(ids, g_array_unref);
    for (unsigned i = 0; i < texts->len; i++)
        ids_add(ids, g_ascii_strtoll(texts->pdata[i], NULL, 10));
}

/* Walks the job's followers, of which there are usually none. */
bool roster_leads_to(const Entry *entry, const GPtrArray *ids)
{
    if (!ids->len)
        return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    g_ptr_array_add(found, (void *)entry);
    g_hash_table_add(seen, (void *)entry);
    for (unsigned i = 0; i < found->len; i++) {
        const GArray *followers = ((const Entry *)found->pdata[i])->followers;
        for (unsigned j = 0; j < ids_count(followers); j++) {
            Entry *follower = ids_entry(entry->roster, followers, j);
            if (follower && g_hash_table_add(seen, follower))
                g_ptr_array_add(found, follower);
        }
    }
    for (unsigned i = 0; i < ids->len; i++)
        if (g_hash_table_contains(
                seen, roster_find(entry->roster, g_ascii_strtoll(ids->pdata[i], NULL, 10))))
            return true;
    return false;
}

static void set_ready(Entry *entry, bool ready)
{
    if (ready && !entry->is_ready)
        g_tree_insert(entry->roster->ready, entry, entry);
    else if (!ready && entry->is_ready)
        g_tree_remove(entry->roster->ready, entry);
    entry->is_ready = ready;
}

/* A task stands for the numbers up to the next, and waits for those that overlap it. */
static void block_tasks(Entry *entry)
{
    tasks_change(&entry->tasks, ALL_TASKS, 0, TASK_BLOCKED);
    for (unsigned i = 0; i < ids_count(entry->after_tasks); i++) {
        const Entry *leader = ids_entry(entry->roster, entry->after_tasks, i);
        for (unsigned j = 0; leader && j < leader->tasks.n_spans; j++) {
            Span span = leader->tasks.spans[j];
            TaskRange overlap = {(unsigned)less(span.first + 1, entry->tasks.step),
                                 span.last + leader->tasks.step - 1, 1};
            tasks_change(&entry->tasks, overlap, TASK_BLOCKED, 0);
        }
    }
}

static void review(Entry *entry)
{
    const Roster *roster = entry->roster;
    while (ids_count(entry->after) && !ids_entry(roster, entry->after, entry->after->len - 1))
        g_array_set_size(entry->after, entry->after->len - 1);
    if (entry->after_tasks)
        block_tasks(entry);
    set_ready(entry, !ids_count(entry->after) && !timer_is_running(&entry->delay) &&
                         (!entry->max_running || entry->n_running < entry->max_running) &&
                         tasks_next(&entry->tasks) &&
                         room_holds(roster->capacity,
                                    demand_room(&entry->demand, entry->demand.min_slots)));
}

void roster_refresh(Entry *entry)
{
    Roster *roster = entry->roster;
    bool gone = entry->tasks.n_spans == 0;
    review(entry);
    if (gone) {
        g_tree_remove(roster->by_id, entry);
        g_tree_remove(roster->by_name, entry);
    }
    for (unsigned i = 0; i < ids_count(entry->followers); i++) {
        Entry *follower = ids_entry(roster, entry->followers, i);
        if (follower && (gone || follower->after_tasks))
            review(follower);
    }
    if (gone)
        entry_free(entry);
}

static void end_delay(void *data)
{
    Entry *entry = data;
    review(entry);
    entry->roster->delay_ended(entry->roster->data);
}

static void describe(Entry *entry, const Request *request)
{
    Micros delay = SECONDS(request->start_after) - g_get_real_time();
    text_replace(&entry->name, request->name ?: "");
    entry->priority = (int)request->priority;
    entry->max_running = (unsigned)request->max_running;
    demand_read(request, &entry->demand, NULL);
    ids_read(&entry->after, request->after);
    ids_read(&entry->after_tasks, request->after_tasks);
    timer_stop(&entry->delay);
    if (delay > 0)
        timer_start(&entry->delay, delay);
    g_tree_insert(entry->roster->by_name, entry, entry);
}

Entry *roster_add(Roster *roster, const Request *request, Tasks tasks)
{
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){roster,
                     request->id,
                     request->submitted,
                     (uid_t)request->uid,
                     g_intern_string(request->owner),
                     .is_array = request_is_array(request),
                     .sync = request->sync != 0,
                     .tasks = tasks};
    timer_init(&entry->delay, roster->clock, end_delay, entry);
    describe(entry, request);
    g_tree_insert(roster->by_id, entry, entry);
    return entry;
}

static void follow(const Entry *entry, const GArray *leaders, bool following)
{
    for (unsigned i = 0; i < ids_count(leaders); i++) {
        Entry *leader = ids_entry(entry->roster, leaders, i);
        if (leader && following)
            ids_add(&leader->followers, entry->id);
        for (unsigned j = leader && !following ? ids_count(leader->followers) : 0; j-- > 0;)
            if (g_array_index(leader->followers, int64_t, j) == entry->id)
                g_array_remove_index_fast(leader->followers, j);
    }
}

void roster_link(Entry *entry)
{
    follow(entry, entry->after, true);
    follow(entry, entry->after_tasks, true);
    tasks_change(&entry->tasks, ALL_TASKS, 0, TASK_BLOCKED);
    review(entry);
}

void roster_alter(Entry *entry, const Request *request)
{
    set_ready(entry, false);
    g_tree_remove(entry->roster->by_name, entry);
    follow(entry, entry->after, false);
    follow(entry, entry->after_tasks, false);
    describe(entry, request);
    roster_link(entry);
}
