#include "fabric/addresses.h"

#include <string.h>

Addresses *addresses_new(const Snapshot *snap, uint8_t lmc)
{
    Addresses *addresses = g_new(Addresses, 1);
    *addresses = (Addresses){.lid_of_port = g_new0(Lid, snap->n_ports + 1),
                             .port_of_lid = g_new(PortId, LID_FIRST_MULTICAST),
                             .limit = LID_FIRST_MULTICAST,
                             .lmc = lmc};
    memset(addresses->port_of_lid, 0xFF, LID_FIRST_MULTICAST * sizeof(PortId));
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_switches; node++)
        if (node_port(snap, node, 0)->served)
            addresses->limit = MIN(addresses->limit, node->lft_capacity);
    return addresses;
}

void addresses_free(Addresses *addresses)
{
    g_free(addresses->lid_of_port);
    g_free(addresses->port_of_lid);
    g_free(addresses);
}

bool addresses_try(Addresses *addresses, const Snapshot *snap, PortId port, uint32_t base)
{
    uint32_t count = 1U << port_lmc(addresses, snap, port), end = base + count;
    if (base == LID_NONE || base % count || end > addresses->limit)
        return false;
    for (uint32_t lid = base; lid < end; lid++)
        if (addresses->port_of_lid[lid] != NO_ID)
            return false;

    for (uint32_t lid = base; lid < end; lid++)
        addresses->port_of_lid[lid] = port;
    addresses->lid_of_port[port] = (Lid)base;
    addresses->top = MAX(addresses->top, (Lid)(end - 1));
    return true;
}
