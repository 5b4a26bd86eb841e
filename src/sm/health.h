/* When counters are read and what follows from them: log lines, events and drains. Only the event
 * loop's thread calls it. */
#pragma once

#include "perf/collector.h"
#include "perf/links.h"
#include "sm/scheduler.h"

typedef struct {
    Scheduler *scheduler;
    Collector *collector;
    Timer next_round, patience;
    bool is_halted; /* by the console: no round starts unless a command asks for it */
    GArray *waiters;
    GArray *to_drain; /* of Drain: the ports that passed the limit in this round */
    unsigned n_events_in_round;
    SmState last_state;
    bool has_been_up;
    uint64_t n_repairs, n_role_changes;
} Health;

void health_init(Health *health, Scheduler *scheduler, Transport *transport);
/* Tells whoever still waits. */
void health_clear(Health *health);
/* After the settings have changed. */
void health_configure(Health *health);

/* Whether counters are read by the clock. */
bool health_is_polling(const Health *health);
/* Someone watches over HTTP: without perfmgr's own pace, that keeps the readings fresh. */
void health_note_watcher(Health *health);

typedef enum {
    WANT_ANY,    /* the last timed reading will do */
    WANT_RATES,  /* likewise, but it must have had one before it */
    WANT_RECENT, /* a new one, unless that would keep the fabric busy */
    WANT_NEW,
} Wish;
/* Calls back once there are such readings, or it is clear that none will come soon. The call may
 * come before this returns. */
void health_await(Health *health, Wish wish, Callback *ready, void *data);

/* The caller clears it. */
FabricView health_view(const Health *health);
