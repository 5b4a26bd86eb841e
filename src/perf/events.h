/* What has lately happened to the fabric. An event never changes, so any thread may read one; only
 * the event loop's thread counts references or adds to the list. */
#pragma once

#include "fabric/snapshot.h"

enum { MOST_EVENTS = 1000 };

typedef struct {
    Guid guid; /* of the node; GUID_NONE for no end at all */
    const char *description;
    uint8_t number; /* 0 for a whole switch */
} LinkEnd;

static inline LinkEnd link_end(const Snapshot *snap, const Port *port)
{
    const Node *node = port_node(snap, port);
    return (LinkEnd){node->guid, node->description, port->number};
}

typedef struct {
    uint64_t serial;
    int64_t time;     /* microseconds since 1970 */
    const char *kind; /* a static word */
    LinkEnd ends[2];
    char *text;
} Event;

Event *event_ref(Event *event);
void event_unref(Event *event);

/* Start with {0}. */
typedef struct {
    Event *ring[MOST_EVENTS]; /* by serial */
    uint64_t count;
} Events;

void events_clear(Events *events);
/* ends is NULL or two, and is copied. The result is borrowed. */
Event *events_add(Events *events, const char *kind, const LinkEnd *ends, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* The oldest first. The caller frees the array. */
GPtrArray *events_list(const Events *events);
