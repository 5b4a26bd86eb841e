/* What an operating system can do to a manager, on virtual time: it gets a clock and a transport of
 * its own, so that it can be frozen while the fabric goes on. */
#pragma once

#include "model/model.h"
#include "transport/transport.h"

typedef struct {
    Transport transport;
    Clock *clock;
    bool is_doomed; /* it is being killed, so nothing more leaves it */
    /* Sees each SMP request before it is sent; may be NULL. */
    void (*sending)(void *data, const uint8_t *mad);
    void *data;

    Transport *port;
    bool is_frozen, wakes_to_packets;
    Timer alarm;
    GQueue backlog;
} Process;

/* Consumes port. Freeing the transport frees all of it. */
Process *process_new(Model *model, Transport *port);

/* Takes effect when the manager next returns to its loop. */
void process_freeze(Process *process);
/* What has arrived meanwhile comes either before or after the timers that are overdue. */
void process_thaw(Process *process, bool packets_first);
/* Must come before each call into the manager from outside. */
void process_enter(Process *process);
