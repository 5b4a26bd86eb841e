/* Writes long console replies off the event loop, one at a time, from a view of the fabric. */
#pragma once

#include "control/command.h"
#include "perf/links.h"

/* Runs on another thread, and fills the reply without sending it. */
typedef bool ReplyWriter(FabricView *view, char **words, Reply *reply, GError **error);

typedef struct {
    Clock *clock;
    GQueue tasks;
    Background *worker; /* at the first of them */
} Desk;

/* Consumes view, words and reply. */
void desk_submit(Desk *desk, ReplyWriter *write, FabricView view, char **words, Reply *reply);
/* Fails the replies that are left. */
void desk_clear(Desk *desk);
