/* When to sweep. Every reason that comes up during a sweep is folded into one more. */
#pragma once

#include "base/throttle.h"
#include "sm/sweep.h"

/* The last trap of some kind from some LID, and how often it has come. */
typedef struct {
    uint64_t tid;
    Lid source;
    unsigned count;
} HeardTrap;

typedef struct {
    Subnet *subnet;
    Election *election;
    Hold *hold;
    const Registry *registry;
    Sweep *sweep;

    SweepOrder wanted;
    bool is_wanted;
    bool must_look;       /* for another master, even if sweeping is off */
    GHashTable *trapped;  /* GUIDs of end ports, with TRAPPED_ flags; taken as a sweep starts */
    HeardTrap heard[251]; /* by source LID plus trap number, modulo the size */
    Timer starter, interval, follow_up;
    Throttle pace;
    unsigned n_setbacks;
    GArray *waiting, *being_served; /* of Waiter */

    bool is_up; /* the fabric matches the plan */
    bool port_is_down;
    uint64_t n_sweeps;
    size_t n_rebalanced; /* entries, since the rebalancer last looked */
    SweepReport last, last_change;
    GArray *listeners;
} Scheduler;

void scheduler_init(Scheduler *scheduler, const SweepParts *parts);
/* Tells whoever still waits. The subnet's requests must have been freed. */
void scheduler_clear(Scheduler *scheduler);

/* Has `swept` told of the end of every sweep, last of all. */
void scheduler_listen(Scheduler *scheduler, SweepEnded *swept, void *data);

/* Nothing that discovers starts while sweeping is off, but the wish is kept. */
void scheduler_request(Scheduler *scheduler, SweepOrder order);
void scheduler_trees_changed(Scheduler *scheduler);
/* A trap is only a hint, so the device is read. GUID_NONE stands for one that we cannot place. */
void scheduler_trapped(Scheduler *scheduler, Guid end_port, bool about_a_link);
/* An ElectionListener, whose data is the scheduler. */
void scheduler_take_news(void *data, ElectionNews news, Guid port);
/* After the sweep interval has changed, or sweeping has been turned on or off. */
void scheduler_rearm(Scheduler *scheduler);

/* Calls back, with no sweep running, once all that has been requested so far is done, has failed a
 * few times, or cannot start. `settled` tells which. The call may come before this returns. */
typedef void Settled(void *data, bool settled);
void scheduler_await(Scheduler *scheduler, Settled *settled, void *data);
