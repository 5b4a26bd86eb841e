/* Which manager is master: the one with the highest priority, then the lowest GUID. */
#pragma once

#include "sm/subnet.h"

typedef struct {
    Guid guid;
    uint8_t priority;
    SmState state;
    bool shares_our_key;
    Lid lid;
    Path path;
} Rival;

typedef struct {
    Subnet *subnet;
    Transport *transport;
    Guid own_guid;
    Lid own_lid;
    uint32_t own_capabilities;
    SmState state;
    GArray *rivals;
    /* Called when the state changes outside a sweep, or the fabric must be taken as new. */
    Callback *changed;
    void *data;

    Micros next_offer_at; /* a standby that does not take the fabric must not keep it unmanaged */
    Guid contested_with;

    Rival polled; /* whom a standby watches */
    unsigned n_missed_polls;
    Timer poller;
    Batch polls;
    Lane poll_lane;
} Election;

void election_init(Election *election, Subnet *subnet, Transport *transport, Callback *changed,
                   void *data);
void election_clear(Election *election);
void election_enter(Election *election, SmState state);

/* After discovery: queues a question for each other manager that is new or bears watching. */
void election_ask(Election *election);

typedef enum {
    VERDICT_CONFIGURE,
    VERDICT_CONFIGURE_AND_WATCH, /* a better manager is starting, and will want a handover */
    VERDICT_WAIT,                /* there is another master, so nothing may be written */
    VERDICT_HAND_OVER,
    VERDICT_STAND_BY,
} Verdict;

/* Once those are answered. May queue a handover. Managers on held equipment do not count. */
Verdict election_decide(Election *election, const Snapshot *snap);

/* Answers a Get or Set of SMInfo. */
void election_receive(Election *election, const Mad *request);
/* After the priority has changed. */
void election_reconsider(Election *election);
