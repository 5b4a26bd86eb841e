/* A transport that lets only directed Gets reach the port. It answers each Set itself, as a willing
 * device would, so that every stage of a sweep runs and nothing is written. */
#pragma once

#include "sm/inventory.h"

/* Told of each Set before it is answered. port is the end port that it reaches, or the port that a
 * PortInfo's modifier names. */
typedef void SetListener(void *data, const DevicePort *port, const uint8_t *mad);

typedef struct {
    Transport transport;
    Transport *port;
    const Inventory *inventory; /* for the user to set before the loop runs */
    SetListener *listener;
    void *data;
    GQueue answers;
    Timer answering;
} Rehearsal;

/* Borrows port, and receives from it. */
void rehearsal_init(Rehearsal *rehearsal, Transport *port, Clock *clock, SetListener *listener,
                    void *data);
void rehearsal_clear(Rehearsal *rehearsal);
