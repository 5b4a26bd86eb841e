#include "perf/sparing.h"

static bool is_working_trunk(const Snapshot *snap, const bool *is_idle, const Port *port)
{
    return port_is_trunk(snap, port) && port_carries(port) && !is_idle[port - snap->ports];
}

static bool has_way_round(const Snapshot *snap, const bool *is_idle, const Port *trunk)
{
    g_autofree bool *is_reached = g_new0(bool, snap->n_switches);
    g_autofree NodeId *queue = g_new(NodeId, snap->n_switches);
    NodeId goal = port_peer(snap, trunk)->node;
    size_t n_queued = 1;
    is_reached[queue[0] = trunk->node] = true;
    for (size_t next = 0; next < n_queued && !is_reached[goal]; next++) {
        for_each_port (port, snap, &snap->nodes[queue[next]]) {
            if (port != trunk && is_working_trunk(snap, is_idle, port) &&
                !is_reached[port_peer(snap, port)->node])
                is_reached[queue[n_queued++] = port_peer(snap, port)->node] = true;
        }
    }
    return is_reached[goal];
}

/* One sick switch can spoil all of its links, and the last few could not carry its traffic. */
static bool would_keep_half(const Snapshot *snap, const bool *is_idle, const Port *trunk)
{
    unsigned n_trunks = 0, n_left = 0;
    for_each_port (port, snap, port_node(snap, trunk)) {
        n_trunks += port_is_trunk(snap, port) && port_carries(port);
        n_left += port != trunk && is_working_trunk(snap, is_idle, port);
    }
    return 2 * n_left >= n_trunks;
}

const char *why_link_is_needed(const Snapshot *snap, const bool *is_idle, const Port *port)
{
    if (!port_is_trunk(snap, port))
        return "it is a host's own link";
    if (!has_way_round(snap, is_idle, port))
        return "there is no other way between its switches";
    if (!would_keep_half(snap, is_idle, port) ||
        !would_keep_half(snap, is_idle, port_peer(snap, port)))
        return "a switch would be left with less than half of its trunks";
    return NULL;
}
