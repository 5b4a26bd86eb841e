/* The whole fabric's counters after one round. Never changes once published, so any thread may read
 * it. */
#pragma once

#include "fabric/snapshot.h"
#include "perf/counters.h"

typedef struct {
    Lid lid; /* LID_NONE unless the agent has redirected us */
    uint8_t sl;
    uint32_t qp;
} Redirect;

/* What one agent counts: all ports of a switch, or one port of another node. */
typedef struct {
    Guid guid; /* of the end port */
    CounterOffer offer;
    Redirect redirect;
    uint8_t sums[PORT_COUNTERS_SIZE];
    bool has_given_extended; /* so one refusal does not prove that it has none */
    bool has_failed;         /* in this round, so some tallies are older */
    uint8_t first_port, n_ports;
    PortTally tallies[];
} Meter;

typedef struct {
    GHashTable *meters; /* by GUID */
    uint64_t serial;
    Micros ended_at, duration;
    size_t n_ports_read, n_agents_failed;
    bool has_rates; /* for any port */
} Readings;

Readings *readings_new(void);
Readings *readings_ref(Readings *readings);
void readings_unref(Readings *readings);

/* Adds a copy of old, or a blank meter if that is NULL or no longer fits the node. */
Meter *readings_add(Readings *readings, const Meter *old, const Snapshot *snap,
                    const Port *end_port);
Meter *readings_add_copy(Readings *readings, const Meter *old);

/* These return NULL for what has never been read. readings may be NULL. */
const Meter *readings_meter(const Readings *readings, Guid end_port);
const PortTally *readings_tally(const Readings *readings, const Snapshot *snap, const Port *port);
