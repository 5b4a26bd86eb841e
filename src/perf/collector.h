/* Reads every port's counters, a round at a time. It has its own window of requests, puts one
 * question at a time to each agent, and sends nothing while the subnet manager is at work. Only the
 * event loop's thread calls it. */
#pragma once

#include "perf/readings.h"
#include "plan/plan.h"
#include "transport/requests.h"

/* An answer to a host or a trap can queue behind this many of our answers. */
enum { MOST_COUNTER_REQUESTS = 32 };

typedef struct {
    unsigned window, timeout_ms, retries;
    bool clears; /* counters that are half full; without it nothing is written */
    bool reads_hosts, follows_redirects, asks_offers, forgets_absent;
    uint64_t wait_threshold;
    uint16_t key_index; /* of the default partition, in the manager's own port */
} CollectorSettings;

typedef struct {
    /* The plan in force, or NULL. */
    const Plan *(*plan)(void *data);
    /* While this holds nothing is sent; call collector_resume once it no longer does. */
    bool (*must_yield)(void *data);
    /* A port has been read, and more than its traffic has risen. before is its earlier tally. */
    void (*rose)(void *data, const Snapshot *snap, const Port *port, const Rise *rise,
                 const PortTally *before, const PortTally *after);
    /* A round has ended, and its readings are published. */
    Callback *ended;
    void *data;
} CollectorHooks;

typedef struct Collector Collector;
Collector *collector_new(Transport *transport, Clock *clock, Log *log, const CollectorHooks *hooks);
void collector_free(Collector *collector);
void collector_configure(Collector *collector, const CollectorSettings *settings);

/* Does nothing if a round is running or there is no plan. */
void collector_start(Collector *collector);
bool collector_is_running(const Collector *collector);
void collector_resume(Collector *collector);
/* Takes a response of the performance class, or a request that the kernel has given up on. */
void collector_receive(Collector *collector, const Mad *mad);

/* Borrowed until the loop next turns; NULL before the first round has ended. */
Readings *collector_readings(const Collector *collector);
RequestCounts collector_counts(const Collector *collector);

typedef enum { FORGET_TOTALS = 1, FORGET_REDIRECTS = 2, FORGET_ABSENT = 4 } Forgetting;
/* Takes effect in the next round that starts. */
void collector_forget(Collector *collector, Forgetting what);
