/* The jobs in the queue, with as much of each as it takes to list and to schedule it. */
#pragma once

#include <sys/types.h>

#include "queue/backfill.h"

typedef struct Roster Roster;

typedef struct {
    Roster *roster;
    int64_t id, submitted;
    uid_t uid;
    const char *owner; /* interned */
    char *name;
    char *fault; /* why tasks are in the error state */
    int priority;
    bool is_array, sync, is_ready;
    Demand demand;
    Tasks tasks;
    unsigned max_running, n_running;
    Timer delay; /* running until the job may start */

    /* Ids, or NULL for none. Some may be of jobs that have gone, except the last of "after". */
    GArray *after, *after_tasks, *followers;
} Entry;

struct Roster {
    Clock *clock;
    Room capacity;
    GTree *by_id, *by_name;
    GTree *ready; /* those with a task that only lacks room, in the order in which they get it */
    Callback *delay_ended;
    void *data;
};

Roster *roster_new(Clock *clock, Room capacity, Callback *delay_ended, void *data);
void roster_free(Roster *roster);

/* Consumes tasks. Call roster_link once the jobs that it waits for have been added too. */
Entry *roster_add(Roster *roster, const Request *request, Tasks tasks);
void roster_link(Entry *entry);
void roster_alter(Entry *entry, const Request *request);
/* Call after any change. Frees an entry that has no task left. */
void roster_refresh(Entry *entry);

Entry *roster_find(const Roster *roster, int64_t id);
/* Appends the jobs whose names match a wildcard pattern. Returns how many it had to try. */
size_t roster_match(const Roster *roster, const char *pattern, GPtrArray *entries);
/* Whether one of the ids is, or waits for, this job. */
bool roster_leads_to(const Entry *entry, const GPtrArray *ids);

#define for_each_entry(entry, tree)                                                                \
    for (GTreeNode *node = g_tree_node_first(tree);                                                \
         node && ((entry) = g_tree_node_key(node), true); node = g_tree_node_next(node))

static inline unsigned ids_count(const GArray *ids)
{
    return ids ? ids->len : 0;
}

static inline Entry *ids_entry(const Roster *roster, const GArray *ids, unsigned index)
{
    return roster_find(roster, g_array_index(ids, int64_t, index));
}
