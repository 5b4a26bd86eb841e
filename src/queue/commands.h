/* What the q commands ask of the daemon. The target of each is a Queue.
 *
 * USERS narrows the selectors, or picks by itself if there are none. A reply whose result has
 * "refusals" did the rest of what was asked. */
#pragma once

#include "queue/queue.h"
#include "queue/selection.h"

extern const Command queue_changing_commands[], queue_reading_commands[];

static inline bool caller_owns(const Reply *reply, const Entry *entry)
{
    return reply->may_change || reply->caller.uid == entry->uid;
}
