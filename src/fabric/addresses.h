/* Which port of a snapshot has which LIDs. */
#pragma once

#include "fabric/snapshot.h"

typedef struct {
    Lid *lid_of_port;      /* the first of its LIDs, or LID_NONE */
    PortId *port_of_lid;   /* for every unicast LID; NO_ID where nobody has it */
    Lid top;               /* the highest in use */
    uint32_t limit;        /* every switch's table holds the LIDs below this */
    size_t n_left_without; /* served end ports for which no LID was left */
    uint8_t lmc;
} Addresses;

Addresses *addresses_new(const Snapshot *snap, uint8_t lmc);
void addresses_free(Addresses *addresses);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, addresses_free)

/* Gives the port the LIDs from base up, if they are aligned, in range and free. */
bool addresses_try(Addresses *addresses, const Snapshot *snap, PortId port, uint32_t base);

static inline uint8_t port_lmc(const Addresses *addresses, const Snapshot *snap, PortId port)
{
    const Port *end = &snap->ports[port];
    return port_on_switch(snap, end) && !end->takes_lmc ? 0 : addresses->lmc;
}

/* NULL for any LID that no port has, multicast ones included. */
static inline const Port *port_with_lid(const Addresses *addresses, const Snapshot *snap, Lid lid)
{
    PortId port = lid <= addresses->top ? addresses->port_of_lid[lid] : NO_ID;
    return port == NO_ID ? NULL : &snap->ports[port];
}

/* The switch port by which packets leave for an end port; NULL for hosts cabled back to back. */
static inline const Port *port_exit(const Snapshot *snap, const Port *end_port)
{
    const Port *exit = port_on_switch(snap, end_port) ? end_port : port_peer(snap, end_port);
    return exit && port_on_switch(snap, exit) ? exit : NULL;
}
