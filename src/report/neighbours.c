#include "report/neighbours.h"

void neighbours_init(Neighbours *neighbours, const Snapshot *snap)
{
    *neighbours = (Neighbours){.n_switches = snap->n_switches,
                               .first = g_new0(uint32_t, snap->n_switches + 1),
                               .list = g_new(NodeId, snap->n_ports + 1)};
    for (NodeId s = 0; s < snap->n_switches; s++) {
        uint32_t *end = &neighbours->first[s + 1];
        *end = neighbours->first[s];
        for_each_port (port, snap, &snap->nodes[s]) {
            if (port_is_trunk(snap, port) &&
                neighbours_link(neighbours, s, port_peer(snap, port)->node) == NO_ID)
                neighbours->list[(*end)++] = port_peer(snap, port)->node;
        }
        neighbours->most = MAX(neighbours->most, *end - neighbours->first[s]);
    }
}

void neighbours_clear(Neighbours *neighbours)
{
    g_free(neighbours->first);
    g_free(neighbours->list);
}

uint32_t neighbours_link(const Neighbours *neighbours, NodeId from, NodeId to)
{
    for_each_link (link, neighbours, from) {
        if (neighbours->list[link] == to)
            return link;
    }
    return NO_ID;
}
