/* What the q commands ask of the daemon. The target of each is a Queue.
 *
 * A selector is an id, ID.TASKS, or a pattern of names. USERS is a comma-separated list of patterns
 * that narrows the selectors, or picks by itself if there are none; it may be empty. A reply whose
 * result has "refusals" did the rest of what was asked. */
#pragma once

#include "queue/queue.h"

extern const Command queue_changing_commands[], queue_reading_commands[];

typedef struct {
    int64_t id;
    TaskRange tasks;
    bool some_tasks;
} Choice;

/* The choices that one selector stands for, or those of all jobs for NULL. A name stands for the
 * caller's own jobs unless users are given or anyones is set. The caller frees the array. */
GArray *queue_select(const Queue *queue, const char *selector, const char *users, uid_t caller,
                     bool anyones);

bool users_include(const char *users, const char *name);

static inline bool caller_owns(const Reply *reply, const Entry *entry)
{
    return reply->may_change || reply->caller.uid == entry->uid;
}
