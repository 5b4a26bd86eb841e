/* A standby's watch on the master. It costs one request a period. Once one goes unanswered, it asks
 * often, over two paths, and also asks the master's port whether a manager still runs there. */
#pragma once

#include "sm/rival.h"

typedef struct {
    Election *election;
    Guid guid; /* of the rival that is watched; GUID_NONE if none is */
    Path paths[2];
    Timer timer;
    Batch round;
    Lane lanes[2];

    Micros round_began;
    unsigned n_rounds_missed;
    Micros silent_since;
    Micros idle_since; /* since when it has not been master */
    bool was_master, has_answered, has_exited;
} Watch;

void watch_init(Watch *watch, Election *election);
/* The inventory must still hold the way there. When the rival is lost, the election goes back to
 * discovering. */
void watch_start(Watch *watch, const Rival *rival);
void watch_stop(Watch *watch);
/* Polls now, unless it is doing so. */
void watch_hurry(Watch *watch);
