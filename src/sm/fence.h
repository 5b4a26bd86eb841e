/* Stands between the request table and the port, and drops every write of a manager that is not
 * known to be master. A master that has been frozen may have been replaced meanwhile, so the fence
 * also keeps a pulse, and shuts itself when that skips. */
#pragma once

#include "base/clock.h"
#include "transport/transport.h"

/* No manager takes over from one that has been silent for less. The fence notices sooner. */
#define LEAST_PATIENCE MILLISECONDS(1500)

typedef enum {
    FENCE_SHUT,
    FENCE_AJAR, /* a first discovery may clear the change bit of switches that have had no master */
    FENCE_OPEN,
} Gate;

/* The pulse runs only for a reason, so that a lone, idle manager sleeps. */
typedef enum { ALERT_SWEEPING = 1, ALERT_WRITES_DUE = 2, ALERT_RIVALS = 4 } Alert;

typedef struct {
    Transport transport; /* for the request table */
    Transport *port;
    Gate gate;
    bool was_passed_ajar;

    unsigned alerts;
    Timer pulse;
    Micros last_pulse, blind_until;
    void (*stalled)(void *data, Micros length);
    void *data;
} Fence;

/* It starts ajar. */
void fence_init(Fence *fence, Transport *port, Clock *clock,
                void (*stalled)(void *data, Micros length), void *data);
void fence_clear(Fence *fence);

void fence_set_alert(Fence *fence, Alert reason, bool holds);
/* If the pulse has skipped, shuts the fence and calls `stalled`. Each write is preceded by this. */
void fence_check_pulse(Fence *fence);
/* A packet that arrives with no pulse running may have waited through a freeze. If that can be so
 * now, shuts an open fence and returns true. */
bool fence_shut_if_blind(Fence *fence);
